//! Detects a hot loop in the probe (the program under test) by counting its requests in the
//! recorded events, before the loop overloads the API server. The *drill* is the test script.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use trace::{Event, EventId, EventKind, Request, Verb, request_at};

/// The sliding window in which repeats of a request are counted.
pub const WINDOW: Duration = Duration::from_secs(10);
/// How often the same request may be sent within [`WINDOW`].
const MAX_REPEATS: usize = 500;
/// Each write by the test script raises [`MAX_REPEATS`] by this much.
const REPEATS_PER_SCRIPT_WRITE: usize = 5;
/// How many objects the probe may create. The count restarts whenever a probe process starts.
const MAX_CREATED: usize = 100;
/// Each write by the test script raises [`MAX_CREATED`] by this much.
const CREATED_PER_SCRIPT_WRITE: usize = 2;
/// This many repeats of one request may be the beginning of a hot loop.
const SUSPICIOUS_REPEATS: usize = 10;
/// The suspicion ends when the request has not been repeated for this long.
pub const SUSPICION_TIME: Duration = Duration::from_millis(60);

pub struct HotLoop {
    /// The request that went over a limit.
    pub request: EventId,
    pub message: String,
}

#[derive(Default)]
pub struct HotLoopDetector {
    events_read: EventId,
    script_writes: usize,
    created: usize,
    /// The times at which each distinct request was sent, within the window.
    sent: HashMap<String, VecDeque<Duration>>,
    pub last_suspicious_request: Option<Duration>,
    pub detected: Option<HotLoop>,
}

impl HotLoopDetector {
    /// Ignores the events before `up_to`, which another detector has already counted.
    pub fn skip_to(&mut self, up_to: EventId) {
        self.events_read = up_to;
    }

    /// Counts the events that were added since the last call.
    pub fn catch_up(&mut self, events: &[Event]) {
        let first = std::mem::replace(&mut self.events_read, events.len());
        // Kubernetes Events do not count, because a correct probe may send one in every reconcile.
        let counts = |request: &Request| !request.is_about_events();
        for (id, event) in (first..).zip(&events[first..]) {
            let excess = match &event.kind {
                EventKind::Request(request) if counts(request) => {
                    self.count_request(request, event.at())
                }
                EventKind::Reply(reply)
                    if reply.status == 201
                        && request_at(events, reply.request).is_some_and(counts) =>
                {
                    self.created += 1;
                    (self.created > MAX_CREATED + CREATED_PER_SCRIPT_WRITE * self.script_writes)
                        .then(|| {
                            format!(
                                "By {{event_time}} your probe had created {} objects.",
                                self.created
                            )
                        })
                }
                EventKind::DrillWrite(_) => {
                    self.script_writes += 1;
                    None
                }
                EventKind::Started { .. } => {
                    self.created = 0;
                    self.sent.clear();
                    self.last_suspicious_request = None;
                    None
                }
                _ => None,
            };
            if self.detected.is_none() {
                let request =
                    if let EventKind::Reply(reply) = &event.kind { reply.request } else { id };
                self.detected = excess.map(|message| HotLoop { request, message });
            }
        }
    }

    /// Counts one request, and returns a message if it has been repeated too often.
    fn count_request(&mut self, request: &Request, at: Duration) -> Option<String> {
        let Request { verb, resource, subresource, name, selector, cluster, .. } = request;
        // Creates count as the same request whatever their names, which a loop may generate.
        let name = if *verb == Verb::Create && subresource.is_empty() { "" } else { name };
        let times = self
            .sent
            .entry(format!("{verb} {resource} {subresource} {name} {selector} {cluster}"))
            .or_default();
        times.push_back(at);
        while times.front().is_some_and(|first| *first + WINDOW < at) {
            times.pop_front();
        }
        if times.len() >= SUSPICIOUS_REPEATS {
            self.last_suspicious_request = Some(at);
        }
        (times.len() > MAX_REPEATS + REPEATS_PER_SCRIPT_WRITE * self.script_writes).then(|| {
            let (request, count) = (format!("{verb} {resource} {name}"), times.len());
            let took = trace::text::ms(at - times[0]);
            format!(
                "By {{event_time}} your probe had sent {} {count} times in {took}.",
                request.trim_end()
            )
        })
    }
}
