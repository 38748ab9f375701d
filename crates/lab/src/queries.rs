//! Queries on the trace, which is the list of events recorded so far in a `Lab` (one test run). An
//! [`EventId`] is a position in that list. The *probe* is the program under test.

use std::{ops::Range, time::Duration};

use proxy::Filter;
use trace::{Event, EventId, EventKind, Mark, Reply, Request, Verb, history::History};

use crate::{Lab, server_delay};

impl Lab {
    /// The id that the next event will get.
    pub fn next_event_id(&self) -> EventId {
        self.recorder.next_id()
    }

    /// The time that reports show for `event`, which counts from the start of the probe.
    pub fn time_of(&self, event: EventId) -> Duration {
        self.recorder.read(|events| trace::time_in_scene(events, event))
    }

    /// The time from one event to another, or zero if they came the other way round.
    pub fn between(&self, first: EventId, second: EventId) -> Duration {
        self.timestamp(second).saturating_sub(self.timestamp(first))
    }

    /// Like [`Lab::between`], minus the time that the probe spent waiting for the API server. Use
    /// this to decide whether the probe was late.
    pub fn time_excluding_server(&self, first: EventId, second: EventId) -> Duration {
        let span = self.timestamp(first)..self.timestamp(second);
        self.between(first, second).saturating_sub(self.server_delay(span, Duration::ZERO))
    }

    pub(crate) fn server_delay(&self, span: Range<Duration>, grace: Duration) -> Duration {
        self.recorder.read(|events| server_delay::within(events, span, grace))
    }

    /// The time that has passed since `event`.
    pub fn since(&self, event: EventId) -> Duration {
        self.recorder.now().saturating_sub(self.timestamp(event))
    }

    /// The time of `event` on the recorder's clock.
    pub(crate) fn timestamp(&self, event: EventId) -> Duration {
        self.recorder.read(|events| events[event].at())
    }

    /// The first event from `since` on that passes `test`.
    pub fn find(&self, since: EventId, test: impl Fn(&EventKind) -> bool) -> Option<EventId> {
        self.recorder.read(|events| (since..events.len()).find(|id| test(&events[*id].kind)))
    }

    /// The values that `pick` returns for the events from `since` on, each with its event's id.
    pub fn collect<T>(
        &self,
        since: EventId,
        pick: impl Fn(&EventKind) -> Option<T>,
    ) -> Vec<(EventId, T)> {
        let picked = |events: &[Event], id: EventId| Some((id, pick(&events[id].kind)?));
        self.recorder
            .read(|events| (since..events.len()).filter_map(|id| picked(events, id)).collect())
    }

    /// Calls `visit` on each event from `since` on, and returns the id after the last.
    pub fn follow(&self, since: EventId, mut visit: impl FnMut(&EventKind)) -> EventId {
        self.recorder.read(|events| {
            events[since..].iter().for_each(|event| visit(&event.kind));
            events.len()
        })
    }

    /// The marks (structured lines that the probe printed) with the keyword `word`, from `since`
    /// on.
    pub fn printed_lines(&self, since: EventId, word: &str) -> Vec<(EventId, Mark)> {
        self.collect(since, |event| match event {
            EventKind::Mark(mark) if mark.word == word => Some(mark.clone()),
            _ => None,
        })
    }

    /// The probe's matching requests from `since` on, whether or not they succeeded.
    pub fn requests(&self, since: EventId, filter: &Filter) -> Vec<(EventId, Request)> {
        self.collect(since, |event| match event {
            EventKind::Request(request) if filter.matches(request) => Some(request.clone()),
            _ => None,
        })
    }

    /// The request with this id. Panics if the event is not a request.
    pub fn request(&self, id: EventId) -> Request {
        self.recorder
            .read(|events| trace::request_at(events, id).cloned())
            .expect("it is a request")
    }

    /// The reply to `request`, if there has been one.
    pub fn reply_to(&self, request: EventId) -> Option<(EventId, Reply)> {
        self.recorder.read(|events| {
            (request..events.len()).find_map(|id| match &events[id].kind {
                EventKind::Reply(reply) if reply.request == request => Some((id, reply.clone())),
                _ => None,
            })
        })
    }

    /// The requests for the matching watches that are open now, oldest first.
    pub fn watches_open(&self, filter: Filter) -> Vec<EventId> {
        let is_open = |id: &EventId| {
            let ends =
                |event: &EventKind| matches!(event, EventKind::WatchEnded { watch } if watch == id);
            let accepted = self.reply_to(*id).is_some_and(|(_, reply)| reply.succeeded());
            accepted && self.find(*id, ends).is_none()
        };
        let watches = self.requests(0, &filter.verb(Verb::Watch));
        watches.into_iter().map(|(id, _)| id).filter(is_open).collect()
    }

    /// Calls `visit` with the events so far, and their history. It blocks all recording meanwhile.
    pub fn events_and_history<T>(&self, visit: impl FnOnce(&[Event], &History) -> T) -> T {
        self.history(|history| self.recorder.read(|events| visit(events, history)))
    }

    /// Waits until the event with this id has been recorded.
    pub async fn wait_for_event(&self, id: EventId) {
        self.recorder.wait_for(id).await;
    }

    /// Calls `visit` with the history of the cluster's objects so far.
    pub fn history<T>(&self, visit: impl FnOnce(&History) -> T) -> T {
        visit(self.monitor.borrow_mut().history(&self.recorder))
    }
}
