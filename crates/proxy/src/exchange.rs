//! Takes one request to the server, and its reply back.

use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt, StreamBody};
use tokio::sync::{mpsc, oneshot};
use trace::{EventId, Reply, Request, Verb, What, text};

use crate::{
    Action, Fault, Interruption, Outage, Refusal,
    faults::locked,
    narrowing::sift,
    redaction::note_confidential,
    request::{ask_for_the_whole, at_version, is_exact, with_short_pages},
    response::{Response, metadata_alone, refusal, respond, status, summarise, whole},
    shared::Shared,
    snapshot,
    watches::{Piece, Watch},
};

/// It runs in a task of its own, so that a write is seen through and recorded even if the client
/// has died meanwhile. Dropping `client` unanswered breaks the connection.
pub struct Exchange {
    pub shared: Arc<Shared>,
    pub server: kube::Client,
    pub id: EventId,
    pub request: Request,
    /// The namespaces whose objects the client may be sent. Empty for all.
    pub sieve: Vec<String>,
    pub client: oneshot::Sender<Response>,
}

impl Exchange {
    pub async fn run(self, mut upstream: http::Request<kube::client::Body>) {
        if let Some(fault) = self.shared.faults.severed() {
            fault.fire(self.id, String::new());
            return fault.lifted().await;
        }
        if let Some(gate) = self.claim(|action| *action == Action::Gate) {
            gate.fire(self.id, format!("parks the {}", self.name()));
            gate.lifted().await;
            self.shared.recorder.record(What::Forwarded { request: self.id });
        }
        if let Some(outage) = self.claim(|action| matches!(action, Action::Unreachable(_))) {
            return self.never_arrives(&outage).await;
        }
        if let Some(fault) = self.claim(|action| matches!(action, Action::Fail(_)))
            && let Action::Fail(Refusal { code, reason, message }) = fault.action()
        {
            fault.fire(self.id, String::new());
            let reply = Reply { injected: true, ..refusal(self.id, *code, message) };
            return self.answer(reply, status(*code, reason, message));
        }
        if self.request.verb == Verb::List
            && is_exact(upstream.uri())
            && self.shared.has_forgotten(&self.request)
        {
            let reply =
                Reply { injected: true, ..refusal(self.id, 410, "too old resource version") };
            return self.answer(reply, status(410, "Expired", "too old resource version"));
        }
        if let Some(fault) = self.claim(|action| matches!(action, Action::ShortPages(_)))
            && let Action::ShortPages(most) = *fault.action()
        {
            *upstream.uri_mut() = with_short_pages(upstream.uri(), most);
        }
        let mut preface = String::new();
        if let Some(fault) = self.claim(|action| matches!(action, Action::OldSnapshot(_)))
            && let Action::OldSnapshot(version) = *fault.action()
        {
            fault.fire(self.id, format!("gives it the old state at version {version}"));
            if self.request.streams_list {
                match snapshot::as_events(&self.server, &mut upstream, version).await {
                    Ok(events) => preface = events,
                    Err(error) => return self.pass_on(&error),
                }
            } else {
                *upstream.uri_mut() = at_version(upstream.uri(), version);
            }
        }

        let wants_metadata =
            self.request.verb.writes() && ask_for_the_whole(upstream.headers_mut());
        let answer = match self.server.send(upstream).await {
            Ok(answer) => answer,
            Err(error) => return self.server_is_away(&error),
        };
        let (head, body) = answer.into_parts();
        if self.request.verb == Verb::Watch && head.status.is_success() {
            return self.stream(&head, &preface, body).await;
        }
        let body = match body.collect_bytes().await {
            Ok(body) if self.sieve.is_empty() => body,
            Ok(body) => sift(body, &self.sieve),
            Err(error) => return self.server_is_away(&error),
        };

        note_confidential(&self.shared.recorder, &self.request, &body);
        let reply = summarise(self.id, &self.request, head.status, &body);
        let ends_list = self.request.verb == Verb::List && reply.succeeded() && !reply.more;
        if ends_list && let Some(hold) = self.shared.faults.find(&Action::HoldList, &self.request) {
            let what = if self.request.continues { "last page" } else { "reply" };
            let objects = text::count(reply.count.unwrap_or_default(), &self.request.resource);
            hold.fire(self.id, format!("holds the {what}: {objects}"));
            hold.lifted().await;
        }
        let response =
            respond(&head, whole(if wants_metadata { metadata_alone(body) } else { body }));
        let on_the_reply = |action: &Action| {
            matches!(action, Action::LoseReply | Action::HoldReply | Action::Sever)
        };
        match self
            .shared
            .faults
            .claim(on_the_reply, &self.request, || self.shared.effect_of(&reply))
        {
            Some(fault) => self.withhold(&fault, reply, response).await,
            None => self.answer(reply, response),
        }
    }

    fn claim(&self, wanted: impl Fn(&Action) -> bool) -> Option<Fault> {
        self.shared.faults.claim(wanted, &self.request, || None)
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

    /// Answers with the failure of a request that the proxy made on the client's behalf.
    fn pass_on(self, error: &anyhow::Error) {
        let Some(kube::Error::Api(refused)) = error.downcast_ref() else {
            return self.server_is_away(error);
        };
        let reply = refusal(self.id, refused.code, &refused.message);
        self.answer(reply, status(refused.code, &refused.reason, &refused.message));
    }

    fn server_is_away(self, error: &dyn std::fmt::Display) {
        let message = format!("the API server does not answer: {error}");
        let reply = refusal(self.id, 502, &message);
        self.answer(reply, status(502, "InternalError", &message));
    }

    async fn stream(
        self,
        head: &http::response::Parts,
        preface: &str,
        mut body: kube::client::Body,
    ) {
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
        let mut watch = Watch::new(self.id, self.request.clone(), faults, recorder, sender);
        watch.sieve.clone_from(&self.sieve);
        let watch = Arc::new(Mutex::new(watch));
        let reply = Reply { request: self.id, status: 200, ..Reply::default() };
        // Whoever sees the reply in the trace must also find the watch among the open ones.
        shared.open_watch(&watch, || {
            self.answer(reply, respond(head, StreamBody::new(stream).boxed()))
        });

        locked(&watch).receive(preface.as_bytes());
        let relay = async {
            let ending = loop {
                match body.frame().await {
                    Some(Ok(frame)) => {
                        locked(&watch).receive(frame.data_ref().map_or(&[], |it| it))
                    }
                    Some(Err(_)) => break Interruption::Cut,
                    None => break Interruption::Close,
                }
            };
            locked(&watch).server_finished(ending);
            std::future::pending().await
        };
        tokio::select! {
            () = relay => {}
            _ = &mut gone => locked(&watch).end(),
        }
    }
}
