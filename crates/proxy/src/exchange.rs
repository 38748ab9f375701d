//! Takes one request to the server, and its reply back.

use std::{
    io,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use trace::{EventId, Reply, Request, Verb, What, text};

use crate::{
    Action, Fault, Outage, Refusal,
    faults::locked,
    request::{for_the_trace, with_short_pages},
    server::Shared,
    watches::{Piece, Watch},
};

pub type Response = http::Response<BoxBody<Bytes, io::Error>>;

/// It runs in a task of its own, so that a write is seen through and recorded even if the client
/// has died meanwhile. Dropping `client` unanswered breaks the connection.
pub struct Exchange {
    pub shared: Arc<Shared>,
    pub server: kube::Client,
    pub id: EventId,
    pub request: Request,
    pub client: oneshot::Sender<Response>,
}

impl Exchange {
    pub async fn run(self, mut upstream: http::Request<kube::client::Body>) {
        if let Some(gate) = self.claim(|action| *action == Action::Gate) {
            gate.fire(self.id, format!("parks the {}", self.name()));
            gate.lifted().await;
        }
        if let Some(outage) = self.claim(|action| matches!(action, Action::Unreachable(_))) {
            return self.never_arrives(&outage).await;
        }
        if let Some(fault) = self.claim(|action| matches!(action, Action::Fail(_)))
            && let Action::Fail(Refusal { code, reason, message }) = *fault.action()
        {
            fault.fire(self.id, String::new());
            let reply = Reply { injected: true, ..refusal(self.id, code, message) };
            return self.answer(reply, status(code, reason, message));
        }
        if let Some(fault) = self.claim(|action| matches!(action, Action::ShortPages(_)))
            && let Action::ShortPages(most) = *fault.action()
        {
            *upstream.uri_mut() = with_short_pages(upstream.uri(), most);
        }

        let answer = match self.server.send(upstream).await {
            Ok(answer) => answer,
            Err(error) => return self.server_is_away(&error),
        };
        let (head, body) = answer.into_parts();
        if self.request.verb == Verb::Watch && head.status.is_success() {
            return self.stream(&head, body).await;
        }
        let body = match body.collect_bytes().await {
            Ok(body) => body,
            Err(error) => return self.server_is_away(&error),
        };

        let reply = summarise(self.id, &self.request, head.status, &body);
        let ends_list = self.request.verb == Verb::List && reply.succeeded() && !reply.more;
        if ends_list && let Some(hold) = self.shared.faults.find(&Action::HoldList, &self.request) {
            let what = if self.request.continues { "last page" } else { "reply" };
            let objects = text::count(reply.count.unwrap_or_default(), &self.request.resource);
            hold.fire(self.id, format!("holds the {what}: {objects}"));
            hold.lifted().await;
        }
        let response = respond(&head, whole(body));
        match self.claim(|action| matches!(action, Action::LoseReply | Action::HoldReply)) {
            Some(fault) => self.withhold(&fault, reply, response).await,
            None => self.answer(reply, response),
        }
    }

    fn claim(&self, wanted: impl Fn(&Action) -> bool) -> Option<Fault> {
        self.shared.faults.claim(wanted, &self.request)
    }

    fn name(&self) -> String {
        let Request { verb, resource, name, .. } = &self.request;
        format!("{verb} of {}", if name.is_empty() { resource } else { name })
    }

    async fn never_arrives(self, outage: &Fault) {
        if *outage.action() == Action::Unreachable(Outage::Hanging) {
            outage.fire(self.id, format!("leaves the {} unanswered", self.name()));
            return outage.lifted().await;
        }
        outage.fire(self.id, String::new());
        let reply = Reply { injected: true, ..refusal(self.id, 0, "the connection breaks") };
        self.shared.recorder.record(What::Reply(reply));
    }

    /// The server has acted, so the trace has the reply at once, whatever the client gets.
    async fn withhold(self, fault: &Fault, reply: Reply, response: Response) {
        let lost = *fault.action() == Action::LoseReply;
        let outcome = if reply.succeeded() { "succeeded" } else { "was refused" };
        self.shared.recorder.record(What::Reply(Reply { lost, ..reply }));
        let does = if lost { "destroys" } else { "holds" };
        fault.fire(self.id, format!("{does} the reply: the {} {outcome}", self.name()));
        if !lost {
            fault.lifted().await;
            let _ = self.client.send(response);
        }
    }

    fn answer(self, reply: Reply, response: Response) {
        // A read that nobody waits for any more has no effect to record.
        if self.request.verb.writes() || !self.client.is_closed() {
            self.shared.recorder.record(What::Reply(reply));
            let _ = self.client.send(response);
        }
    }

    fn server_is_away(self, error: &kube::Error) {
        let message = format!("the API server does not answer: {error}");
        let reply = refusal(self.id, 502, &message);
        self.answer(reply, status(502, "InternalError", &message));
    }

    async fn stream(self, head: &http::response::Parts, mut body: kube::client::Body) {
        let shared = self.shared.clone();
        let (sender, pieces) = mpsc::unbounded_channel();
        // The client's connection owns `present`, so `gone` resolves when either side has ended.
        let (present, mut gone) = oneshot::channel::<()>();
        let stream = futures::stream::unfold((pieces, present), async |(mut pieces, present)| {
            let piece: Piece = pieces.recv().await?;
            if piece.is_err() {
                // hyper writes out what it has buffered only when the body has nothing ready.
                tokio::task::yield_now().await;
            }
            Some((piece.map(hyper::body::Frame::data), (pieces, present)))
        });

        let (faults, recorder) = (shared.faults.clone(), shared.recorder.clone());
        let watch = Watch::new(self.id, self.request.clone(), faults, recorder, sender);
        let watch = Arc::new(Mutex::new(watch));
        let reply = Reply { request: self.id, status: 200, ..Reply::default() };
        // Whoever sees the reply in the trace must also find the watch among the open ones.
        shared.open_watch(&watch, || {
            self.answer(reply, respond(head, StreamBody::new(stream).boxed()))
        });

        let relay = async {
            while let Some(Ok(frame)) = body.frame().await {
                locked(&watch).receive(frame.data_ref().map_or(&[], |chunk| chunk));
            }
            locked(&watch).server_finished();
            std::future::pending().await
        };
        tokio::select! {
            () = relay => {}
            _ = &mut gone => locked(&watch).end(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    metadata: Metadata,
    items: Option<Vec<IgnoredAny>>,
    /// A table, which is what kubectl asks for.
    rows: Option<Vec<IgnoredAny>>,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

fn summarise(id: EventId, request: &Request, status: StatusCode, body: &[u8]) -> Reply {
    let mut reply = Reply { request: id, status: status.as_u16(), ..Reply::default() };
    if request.verb == Verb::Other {
        return reply;
    }
    let outline: Outline = serde_json::from_slice(body).unwrap_or_default();
    reply.version = outline.metadata.resource_version;
    if !status.is_success() {
        reply.message = outline.message;
    } else if request.verb == Verb::List {
        reply.count = Some(outline.items.or(outline.rows).unwrap_or_default().len());
        reply.more = !outline.metadata.r#continue.is_empty();
    } else if request.verb.writes() {
        reply.object = for_the_trace(request, serde_json::from_slice(body).unwrap_or_default());
    }
    reply
}

fn refusal(request: EventId, status: u16, message: &str) -> Reply {
    Reply { request, status, message: message.to_owned(), ..Reply::default() }
}

fn whole(body: Bytes) -> BoxBody<Bytes, io::Error> {
    Full::new(body).map_err(|never| match never {}).boxed()
}

fn respond(head: &http::response::Parts, body: BoxBody<Bytes, io::Error>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = head.status;
    *response.headers_mut() = head.headers.clone();
    for hop in [header::CONNECTION, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        response.headers_mut().remove(hop);
    }
    response
}

/// A refusal in the form that the API server gives its own.
pub fn status(code: u16, reason: &str, message: &str) -> Response {
    let mut response =
        Response::new(whole(status_object(code, reason, message).to_string().into()));
    *response.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
    let json = http::HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, json);
    response
}

pub fn status_object(code: u16, reason: &str, message: &str) -> serde_json::Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    })
}
