//! Counts a probe's requests, to notice a hot loop before it has stalled the server.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use trace::{Event, EventId, Request, Verb, What, request_at};

pub const WINDOW: Duration = Duration::from_secs(10);
/// Of one and the same request within the window. Each change by the script allows a few more.
const MOST_REPEATS: usize = 500;
const REPEATS_FOR_A_CHANGE: usize = 5;
/// Of new objects in one start. Each change by the script allows a few more.
const MOST_CREATED: usize = 100;
const CREATED_FOR_A_CHANGE: usize = 2;
/// So many repeats, the last of them this recent, may be the beginning of a loop.
pub const SUSPECT: (usize, Duration) = (10, Duration::from_millis(60));

#[derive(Default)]
pub struct Meter {
    read: EventId,
    changes: usize,
    created: usize,
    /// When each request was sent, by what it asks for.
    sent: HashMap<String, VecDeque<Duration>>,
    pub last_suspect: Option<Duration>,
    pub flood: Option<(EventId, String)>,
}

impl Meter {
    /// For the events of a trial, which had a meter of its own.
    pub fn pass_over(&mut self, up_to: EventId) {
        self.read = up_to;
    }

    pub fn catch_up(&mut self, events: &[Event]) {
        let first = std::mem::replace(&mut self.read, events.len());
        // A correct probe may send an Event in each reconcile.
        let counts = |request: &Request| !request.is_about_events();
        for (id, event) in (first..).zip(&events[first..]) {
            let flood = match &event.what {
                What::Request(request) if counts(request) => self.send(request, event.at()),
                What::Reply(reply)
                    if reply.status == 201
                        && request_at(events, reply.request).is_some_and(counts) =>
                {
                    self.created += 1;
                    (self.created > MOST_CREATED + CREATED_FOR_A_CHANGE * self.changes).then(|| {
                        format!("By {{at}} your probe had created {} objects.", self.created)
                    })
                }
                What::Change(_) => {
                    self.changes += 1;
                    None
                }
                What::Started { .. } => {
                    *self = Self {
                        read: self.read,
                        changes: self.changes,
                        flood: self.flood.take(),
                        ..Self::default()
                    };
                    None
                }
                _ => None,
            };
            if self.flood.is_none() {
                let about = if let What::Reply(reply) = &event.what { reply.request } else { id };
                self.flood = flood.map(|message| (about, message));
            }
        }
    }

    fn send(&mut self, request: &Request, at: Duration) -> Option<String> {
        let Request { verb, resource, subresource, name, selector, cluster, .. } = request;
        let name = if *verb == Verb::Create && subresource.is_empty() { "" } else { name };
        let times = self
            .sent
            .entry(format!("{verb} {resource} {subresource} {name} {selector} {cluster}"))
            .or_default();
        times.push_back(at);
        while times.front().is_some_and(|first| *first + WINDOW < at) {
            times.pop_front();
        }
        if times.len() >= SUSPECT.0 {
            self.last_suspect = Some(at);
        }
        (times.len() > MOST_REPEATS + REPEATS_FOR_A_CHANGE * self.changes).then(|| {
            let (what, took) =
                (format!("{verb} {resource} {name}"), trace::text::ms(at - times[0]));
            format!(
                "By {{at}} your probe had sent {} {} times in {took}.",
                what.trim_end(),
                times.len()
            )
        })
    }
}
