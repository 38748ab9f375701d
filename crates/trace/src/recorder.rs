//! The ordered list of events that every part of a test run appends to.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::watch;

use crate::{Event, EventId, EventKind};

/// A handle to a recording. Clones append to the same list.
#[derive(Clone)]
pub struct Recorder {
    started_at: Instant,
    /// How far the clock has been moved forward.
    skipped: Arc<watch::Sender<Duration>>,
    events: Arc<watch::Sender<Vec<Event>>>,
    /// Strings to replace in the output of the program under test.
    secrets: Arc<Mutex<Vec<String>>>,
    secret_objects: Arc<Mutex<Vec<Value>>>,
}

impl Default for Recorder {
    fn default() -> Self {
        let (skipped, events, secrets, secret_objects) = Default::default();
        Self { started_at: Instant::now(), skipped, events, secrets, secret_objects }
    }
}

impl Recorder {
    /// From now on, replaces `secret` with `[token]` in the output of the program under test.
    pub fn redact(&self, secret: &str) {
        locked(&self.secrets).push(secret.to_owned());
    }

    /// Keeps a Secret or a token object outside the events, so that a caller can later redact its
    /// values wherever they appear.
    pub fn add_secret_object(&self, object: Value) {
        locked(&self.secret_objects).push(object);
    }

    pub fn take_secret_objects(&self) -> Vec<Value> {
        std::mem::take(&mut locked(&self.secret_objects))
    }

    fn replace_secrets(&self, text: &mut String) {
        for secret in locked(&self.secrets).iter() {
            *text = text.replace(secret, "[token]");
        }
    }

    pub fn record(&self, mut kind: EventKind) -> EventId {
        match &mut kind {
            EventKind::Log { line, .. } => self.replace_secrets(line),
            EventKind::Mark(mark) => {
                mark.fields.iter_mut().for_each(|field| self.replace_secrets(field))
            }
            _ => {}
        }
        let mut id = 0;
        // The clock is read under the lock, so times never go backwards.
        self.events.send_modify(|events| {
            id = events.len();
            let us = u64::try_from(self.now().as_micros()).unwrap_or(u64::MAX);
            events.push(Event { us, kind });
        });
        id
    }

    /// Creates an empty recording, for a test that runs concurrently with others. Its clock starts
    /// at this one's time, and is moved forward separately.
    pub fn fork(&self) -> Self {
        let skipped = Arc::new(watch::Sender::new(self.skipped()));
        Self { started_at: self.started_at, skipped, ..Self::default() }
    }

    /// Moves the events of a recording from [`Recorder::fork`] to the end of this one. They keep their times.
    pub fn append(&self, other: &Self) {
        let mut more = other.events.send_replace(Vec::new());
        self.events.send_modify(|events| {
            more.iter_mut().for_each(|event| event.kind.renumber(events.len()));
            events.append(&mut more);
        });
    }

    /// The time since the recording began, including all that has been skipped. This is the time
    /// that the program under test experiences.
    pub fn now(&self) -> Duration {
        self.started_at.elapsed() + self.skipped()
    }

    /// Moves the clock forward.
    pub fn skip(&self, time: Duration) {
        self.skipped.send_modify(|skipped| *skipped += time);
    }

    pub fn skipped(&self) -> Duration {
        *self.skipped.borrow()
    }

    /// Returns once `time` has passed on this clock, however much of it is skipped.
    pub async fn sleep(&self, time: Duration) {
        let (end, mut moves) = (self.now().saturating_add(time), self.skipped.subscribe());
        while let Some(left) = end.checked_sub(self.now()) {
            let _ = tokio::time::timeout(left, moves.changed()).await;
        }
    }

    /// The id that the next event will get.
    pub fn next_id(&self) -> EventId {
        self.events.borrow().len()
    }

    /// Passes the events so far to `reader`. It holds a lock meanwhile, so `reader` must not
    /// record.
    pub fn read<T>(&self, reader: impl FnOnce(&[Event]) -> T) -> T {
        reader(&self.events.borrow())
    }

    /// Returns once the event `id` exists.
    pub async fn wait_for(&self, id: EventId) {
        let mut changes = self.events.subscribe();
        // `self` holds the sender, so the channel cannot close.
        let _ = changes.wait_for(|events| events.len() > id).await;
    }
}

/// Locks `mutex` even if it is poisoned. A panic while it was held has already failed the test run,
/// and a second panic would only hide the first.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
