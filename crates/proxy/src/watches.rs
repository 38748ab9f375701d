//! Relays one watch from the API server to the client, through a queue of whole events on which
//! injected faults can act.
//!
//! No method here blocks or awaits. So when a test's call returns, its effect on every watch is
//! complete, and is recorded in the trace (the record of the test run).

use std::{collections::VecDeque, io, sync::Arc};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use trace::{EventId, EventKind, Recorder, Request, text};

use crate::{
    Action, FaultHandle, Interruption, Refusal,
    faults::Faults,
    frames::{Frame, Framer},
    response::status_object,
};

/// The next bytes for the client. An error breaks the connection.
pub type Chunk = io::Result<Bytes>;

struct Queued {
    frame: Frame,
    /// Whether the event is part of a streaming list's initial state.
    initial: bool,
}

pub struct Watch {
    id: EventId,
    request: Request,
    faults: Arc<Faults>,
    recorder: Recorder,
    /// The namespaces whose objects the client may see. Empty means all.
    pub visible_namespaces: Vec<String>,
    framer: Framer,
    queue: VecDeque<Queued>,
    /// How many of the queued events the trace already shows as held.
    recorded_as_held: usize,
    /// Whether the server is still sending the initial state of a streaming list.
    listing: bool,
    /// How the server ended the stream, once it has.
    ending: Option<Interruption>,
    /// Whether a fault has silenced the watch: it stays open, and delivers nothing more.
    silent: bool,
    /// `None` once the watch is over.
    client: Option<UnboundedSender<Chunk>>,
}

impl Watch {
    pub fn new(
        id: EventId,
        request: Request,
        faults: Arc<Faults>,
        recorder: Recorder,
        client: UnboundedSender<Chunk>,
    ) -> Self {
        Self {
            id,
            listing: request.streams_list,
            request,
            faults,
            recorder,
            visible_namespaces: Vec::new(),
            framer: Framer::default(),
            queue: VecDeque::new(),
            recorded_as_held: 0,
            ending: None,
            silent: false,
            client: Some(client),
        }
    }

    pub fn is_over(&self) -> bool {
        self.client.is_none()
    }

    pub fn id(&self) -> EventId {
        self.id
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Returns whether the interruption had any effect.
    pub fn interrupt(&mut self, how: &Interruption) -> bool {
        if self.is_over() || (self.silent && !matches!(how, Interruption::Cut)) {
            return false;
        }
        match how {
            Interruption::Close => self.end(),
            Interruption::Silence => self.silent = true,
            Interruption::Cut => {
                self.send(Err(io::ErrorKind::ConnectionReset.into()));
                self.end();
            }
            Interruption::CutMidEvent => {
                let Some(Queued { frame, .. }) = self.queue.pop_front() else { return false };
                self.send(Ok(frame.bytes.slice(..frame.bytes.len() / 2)));
                self.send(Err(io::ErrorKind::ConnectionReset.into()));
                self.end();
            }
            Interruption::Expire => {
                self.deliver(event("ERROR", &status_object(&Refusal::EXPIRED)));
                self.end();
            }
        }
        true
    }

    /// Queues a bookmark if the watch can accept one now, and returns whether it did.
    pub fn bookmark(&mut self, api_version: &str, kind: &str, version: u64) -> bool {
        if self.is_over() || self.silent || self.listing || !self.request.bookmarks {
            return false;
        }
        let metadata = json!({ "resourceVersion": version.to_string() });
        let object = json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata });
        self.queue.push_back(Queued { frame: event("BOOKMARK", &object), initial: false });
        self.flush();
        true
    }

    /// Takes `chunk` from the server, queues the events that it completes, and delivers those that
    /// no fault holds.
    pub fn receive(&mut self, chunk: &[u8]) {
        for frame in self.framer.push(chunk) {
            let is_filtered = !self.visible_namespaces.is_empty() && !frame.namespace.is_empty();
            if is_filtered && !self.visible_namespaces.contains(&frame.namespace) {
                continue;
            }
            let initial = self.listing;
            self.listing &= !frame.ends_list;
            self.queue.push_back(Queued { frame, initial });
        }
        self.flush();
    }

    /// Notes that the server ended the stream. The client sees the end only after any held events.
    pub fn server_finished(&mut self, how: Interruption) {
        self.ending = Some(how);
        self.flush();
    }

    pub fn end(&mut self) {
        if self.client.take().is_some() {
            self.recorder.record(EventKind::WatchEnded { watch: self.id });
        }
    }

    /// Delivers events from the front of the queue until one is held.
    pub fn flush(&mut self) {
        if self.silent {
            return self.queue.clear();
        }
        while !self.is_over() && !self.queue.is_empty() {
            if let Some(fault) = self.hold_on_front() {
                return self.record_held(&fault);
            }
            self.interrupt_at_front();
            if self.silent || self.is_over() {
                return self.queue.clear();
            }
            if let Some(Queued { frame, .. }) = self.queue.pop_front() {
                self.recorded_as_held = self.recorded_as_held.saturating_sub(1);
                self.deliver(frame);
            }
        }
        if let Some(how) = self.ending.take() {
            self.interrupt(&how);
        }
    }

    /// If the next event is a change, applies the [`Action::Interrupt`] fault that it triggers, if
    /// any.
    fn interrupt_at_front(&mut self) {
        let Some(Queued { frame, initial: false }) = self.queue.front() else { return };
        let interrupts = |action: &Action| matches!(action, Action::Interrupt(_));
        if frame.kind != "BOOKMARK"
            && let Some(fault) = self.faults.triggered_fault(interrupts, &self.request, || None)
            && let Action::Interrupt(how) = fault.action()
        {
            let noun = text::singular(&self.request.resource);
            let change = format!("{} {noun} {}", frame.kind, frame.name);
            fault.fire(self.id, format!("interrupts the watch before {change}"));
            self.interrupt(how);
        }
    }

    /// The fault that holds the next event, if any.
    fn hold_on_front(&self) -> Option<FaultHandle> {
        if !self.queue.front()?.initial {
            return self.faults.find(&Action::HoldWatch, &self.request);
        }
        // `HoldList` holds the last object of the list. An object is known not to be the last only
        // once another has arrived.
        let another_follows = |next: &Queued| next.initial && !next.frame.ends_list;
        let hold = self.faults.find(&Action::HoldList, &self.request);
        hold.filter(|_| !self.queue.get(1).is_some_and(another_follows))
    }

    /// Records that `fault` is holding the queued events, unless that is already recorded.
    fn record_held(&mut self, fault: &FaultHandle) {
        let holds_list = *fault.action() == Action::HoldList;
        // A held list is recorded only once the server has sent all of it.
        if holds_list && self.listing {
            return;
        }
        for Queued { frame, initial } in self.queue.iter().skip(self.recorded_as_held) {
            let resource = &self.request.resource;
            if holds_list && frame.ends_list {
                fault.fire(self.id, format!("holds the end of the list of {resource}"));
            } else if !holds_list && !initial && frame.kind != "BOOKMARK" {
                let noun = text::singular(resource);
                fault.fire(self.id, format!("holds back {} {noun} {}", frame.kind, frame.name));
            }
        }
        let covered = self.queue.iter().filter(|queued| queued.initial || !holds_list);
        self.recorded_as_held = covered.count();
    }

    /// Sends an event to the client. It is recorded first, so that it precedes the client's
    /// reaction in the trace.
    fn deliver(&mut self, frame: Frame) {
        let Frame { bytes, kind, name, version, .. } = frame;
        self.recorder.record(EventKind::Delivered { watch: self.id, kind, name, version });
        self.send(Ok(bytes));
    }

    fn send(&mut self, chunk: Chunk) {
        if self.client.as_ref().is_some_and(|client| client.send(chunk).is_err()) {
            self.end();
        }
    }
}

fn event(kind: &str, object: &Value) -> Frame {
    Frame::new(format!("{}\n", json!({ "type": kind, "object": object })).into())
}

#[cfg(test)]
mod properties;
