//! Forwards one request to the API server and returns its reply, applying the injected faults at
//! each stage on the way. Everything that happens is recorded in the trace (the record of the test
//! run). A fault *fires* when it acts on a request, and is *lifted* when the test ends it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http_body_util::{BodyExt, StreamBody};
use tokio::sync::{mpsc, oneshot};
use trace::{CLOUD, EventId, EventKind, Reply, Request, Verb, locked, text};

use crate::{
    Action, FaultHandle, Interruption, Outage, Refusal,
    namespaces::filter_list,
    redaction::note_secrets,
    request::ask_for_full_object,
    response::{Response, error_response, full_body, metadata_only, respond, summarise},
    rest,
    shared::Shared,
    snapshot, uri,
    watches::{Chunk, Watch},
};

/// One request in progress. It runs in its own task, so that a write is completed and recorded even
/// if the client dies meanwhile. Dropping `client` without sending a response breaks the
/// connection.
pub struct Exchange {
    pub shared: Arc<Shared>,
    pub server: kube::Client,
    pub id: EventId,
    pub request: Request,
    /// The namespaces whose objects the client may see. Empty means all.
    pub visible_namespaces: Vec<String>,
    pub client: oneshot::Sender<Response>,
}

impl Exchange {
    pub async fn run(self, mut upstream: http::Request<kube::client::Body>) {
        if let Some(fault) = self.shared.faults.active_disconnect() {
            fault.fire(self.id, String::new());
            return fault.lifted().await;
        }
        if let Some(hold) = self.triggered_fault(|action| *action == Action::HoldRequest) {
            hold.fire(self.id, format!("holds the {}", self.describe()));
            hold.lifted().await;
            self.shared.recorder.record(EventKind::Forwarded { request: self.id });
        }
        if let Some(outage) =
            self.triggered_fault(|action| matches!(action, Action::Unreachable(_)))
        {
            return self.simulate_outage(&outage).await;
        }
        if let Some(fault) = self.triggered_fault(|action| matches!(action, Action::Fail(_)))
            && let Action::Fail(refusal) = fault.action()
        {
            fault.fire(self.id, String::new());
            return self.reject(refusal, true);
        }
        if self.request.verb == Verb::List
            && uri::wants_exact_version(upstream.uri())
            && self.shared.is_expired(&self.request)
        {
            return self.reject(&Refusal::EXPIRED, true);
        }
        let in_progress = self.shared.in_progress.clone();
        let initial_events = match self.rewrite_list(&mut upstream).await {
            Ok(events) => events,
            Err(error) => return self.report_upstream_error(error),
        };

        let wants_metadata =
            self.request.verb.writes() && ask_for_full_object(upstream.headers_mut());
        let timeout = uri::timeout(upstream.uri()).unwrap_or(Duration::MAX);
        let answer = match self.server.send(upstream).await {
            Ok(answer) => answer,
            Err(error) => return self.report_upstream_error(error.into()),
        };
        let (head, body) = answer.into_parts();
        if self.request.verb == Verb::Watch && head.status.is_success() {
            drop(in_progress);
            return self.relay_watch(&head, &initial_events, body, timeout).await;
        }
        let body = match body.collect_bytes().await {
            Ok(body) if self.visible_namespaces.is_empty() => body,
            Ok(body) => filter_list(body, &self.visible_namespaces),
            Err(error) => return self.report_upstream_error(error.into()),
        };

        note_secrets(&self.shared.recorder, &self.request, &body);
        let translated = (self.request.cluster == CLOUD).then(|| rest::translate_reply(&body));
        let reply =
            summarise(self.id, &self.request, head.status, translated.as_deref().unwrap_or(&body));
        drop(in_progress);
        let ends_list = self.request.verb == Verb::List && reply.succeeded() && !reply.more;
        if ends_list && let Some(hold) = self.shared.faults.find(&Action::HoldList, &self.request) {
            let what = if self.request.continues { "last page" } else { "reply" };
            let objects = text::count(reply.count.unwrap_or_default(), &self.request.resource);
            hold.fire(self.id, format!("holds the {what}: {objects}"));
            hold.lifted().await;
        }
        let response =
            respond(&head, full_body(if wants_metadata { metadata_only(body) } else { body }));
        let acts_on_reply = |action: &Action| {
            matches!(action, Action::LoseReply | Action::HoldReply | Action::Disconnect)
        };
        match self
            .shared
            .faults
            .triggered_fault(acts_on_reply, &self.request, || self.shared.effect_of(&reply))
        {
            Some(fault) => self.lose_or_hold_reply(&fault, reply, response).await,
            None => self.answer(reply, response),
        }
    }

    /// Applies the faults that change what a list asks for. Returns the events to send before the
    /// server's own, which exist only for a streaming list from an old snapshot.
    async fn rewrite_list(
        &self,
        upstream: &mut http::Request<kube::client::Body>,
    ) -> anyhow::Result<String> {
        if let Some(fault) = self.triggered_fault(|action| matches!(action, Action::ShortPages(_)))
            && let Action::ShortPages(limit) = *fault.action()
        {
            *upstream.uri_mut() = uri::cap_page_size(upstream.uri(), limit)?;
        }
        if let Some(fault) = self.triggered_fault(|action| matches!(action, Action::OldSnapshot(_)))
            && let Action::OldSnapshot(version) = *fault.action()
        {
            fault.fire(self.id, format!("returns the old state at version {version}"));
            if self.request.streams_list {
                return snapshot::as_events(&self.server, upstream, version).await;
            }
            *upstream.uri_mut() = uri::at_version(upstream.uri(), version)?;
        }
        Ok(String::new())
    }

    fn triggered_fault(&self, wanted: impl Fn(&Action) -> bool) -> Option<FaultHandle> {
        self.shared.faults.triggered_fault(wanted, &self.request, || None)
    }

    fn describe(&self) -> String {
        let Request { verb, resource, name, .. } = &self.request;
        format!("{verb} of {}", if name.is_empty() { resource } else { name })
    }

    async fn simulate_outage(self, outage: &FaultHandle) {
        if *outage.action() == Action::Unreachable(Outage::Hanging) {
            outage.fire(self.id, format!("leaves the {} unanswered", self.describe()));
            return outage.lifted().await;
        }
        outage.fire(self.id, String::new());
        let reply = Reply {
            request: self.id,
            message: "the connection breaks".into(),
            injected: true,
            ..Reply::default()
        };
        self.shared.recorder.record(EventKind::Reply(reply));
    }

    /// Loses or holds a reply. The server has already acted, so the reply is recorded now, whatever
    /// the client gets.
    async fn lose_or_hold_reply(self, fault: &FaultHandle, reply: Reply, response: Response) {
        let lost = *fault.action() == Action::LoseReply;
        let outcome = if reply.succeeded() { "succeeded" } else { "was refused" };
        self.shared.recorder.record(EventKind::Reply(Reply { lost, ..reply }));
        let verb = if lost { "drops" } else { "holds" };
        fault.fire(self.id, format!("{verb} the reply: the {} {outcome}", self.describe()));
        if !lost {
            fault.lifted().await;
            let _ = self.client.send(response);
        }
    }

    fn answer(self, reply: Reply, response: Response) {
        // If the client of a read has gone, the reply has no effect and is not recorded.
        if self.request.verb.writes() || !self.client.is_closed() {
            self.shared.recorder.record(EventKind::Reply(reply));
            let _ = self.client.send(response);
        }
    }

    /// Answers with an error `Status`. `injected` says whether a fault caused the error.
    fn reject(self, refusal: &Refusal, injected: bool) {
        let (request, message) = (self.id, refusal.message.to_string());
        let reply = Reply { request, status: refusal.code, message, injected, ..Reply::default() };
        self.answer(reply, error_response(refusal));
    }

    /// Answers with the server's own error if there is one, and otherwise with a 502.
    fn report_upstream_error(self, error: anyhow::Error) {
        let (code, reason, message) = match error.downcast_ref() {
            Some(kube::Error::Api(it)) => (it.code, it.reason.clone(), it.message.clone()),
            _ => (502, "InternalError".into(), format!("the API server does not answer: {error}")),
        };
        self.reject(&Refusal { code, reason: reason.into(), message: message.into() }, false);
    }

    /// Relays a watch to the client, beginning with `initial_events`, until either side ends it.
    /// The server does not follow the run's clock, so the proxy applies the client's `timeout` too.
    async fn relay_watch(
        self,
        head: &http::response::Parts,
        initial_events: &str,
        mut body: kube::client::Body,
        timeout: Duration,
    ) {
        let shared = self.shared.clone();
        let (sender, chunks) = mpsc::unbounded_channel();
        // The response body owns `body_guard`, so `body_dropped` resolves when the stream ends or
        // the client disconnects.
        let (body_guard, mut body_dropped) = oneshot::channel::<()>();
        let stream =
            futures::stream::unfold((chunks, body_guard), async |(mut chunks, body_guard)| {
                let chunk: Chunk = chunks.recv().await?;
                if chunk.is_err() {
                    // Let hyper flush before the connection breaks. It flushes only when the body
                    // has nothing ready.
                    tokio::task::yield_now().await;
                }
                Some((chunk.map(hyper::body::Frame::data), (chunks, body_guard)))
            });

        let (faults, recorder) = (shared.faults.clone(), shared.recorder.clone());
        let mut watch = Watch::new(self.id, self.request.clone(), faults, recorder, sender);
        watch.visible_namespaces.clone_from(&self.visible_namespaces);
        let watch = Arc::new(Mutex::new(watch));
        let reply = Reply { request: self.id, status: 200, ..Reply::default() };
        // Register the watch and record the reply together, so that a test which sees the reply can
        // act on the watch.
        shared.open_watch(&watch, || {
            self.answer(reply, respond(head, StreamBody::new(stream).boxed()))
        });

        locked(&watch).receive(initial_events.as_bytes());
        let forward = async {
            loop {
                match body.frame().await {
                    Some(Ok(frame)) => {
                        locked(&watch).receive(frame.data_ref().map_or(&[], |it| it))
                    }
                    Some(Err(_)) => return Interruption::Cut,
                    None => return Interruption::Close,
                }
            }
        };
        let relay = async {
            let ending = tokio::select! {
                biased;
                ending = forward => ending,
                () = shared.recorder.sleep(timeout) => Interruption::Close,
            };
            locked(&watch).server_finished(ending);
            std::future::pending().await
        };
        tokio::select! {
            () = relay => {}
            _ = &mut body_dropped => locked(&watch).end(),
        }
    }
}
