//! Tracks the writes whose consequences are still on their way: the server has not answered, or its
//! watches have not sent the change. Time must not be skipped meanwhile.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use serde_json::Value;
use trace::{Event, EventId, EventKind};

use crate::version_of;

/// How long to wait for a change to appear. The run does not watch every resource that it writes.
const MAX_WATCH_LAG: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct WritesInFlight {
    events_read: EventId,
    /// The test script's own writes. The proxy knows of the program's.
    unanswered: HashSet<EventId>,
    /// The latest version of each object, by UID, that the run's own watches have seen.
    observed: HashMap<String, u64>,
    answered: Vec<(Version, Instant)>,
}

struct Version {
    uid: String,
    number: u64,
}

impl Version {
    fn of(object: &Value) -> Option<Self> {
        let uid = object["metadata"]["uid"].as_str()?.to_owned();
        Some(Self { uid, number: version_of(object).parse().ok()? })
    }
}

impl WritesInFlight {
    /// Reads the new events, and returns whether any write is in flight.
    pub fn any(&mut self, events: &[Event]) -> bool {
        let first = std::mem::replace(&mut self.events_read, events.len());
        for (id, event) in (first..).zip(&events[first..]) {
            match &event.kind {
                EventKind::DrillWrite(_) => _ = self.unanswered.insert(id),
                EventKind::Reply(reply) => {
                    self.unanswered.remove(&reply.request);
                    let written = reply.object.as_ref().and_then(Version::of);
                    self.answered.extend(written.map(|version| (version, Instant::now())));
                }
                EventKind::Observed(it) => {
                    self.observed.extend(Version::of(&it.object).map(|it| (it.uid, it.number)));
                }
                _ => {}
            }
        }
        self.answered.retain(|(Version { uid, number }, at)| {
            self.observed.get(uid) < Some(number) && at.elapsed() < MAX_WATCH_LAG
        });
        !self.unanswered.is_empty() || !self.answered.is_empty()
    }
}
