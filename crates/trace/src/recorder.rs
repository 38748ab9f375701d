//! The one ordered list that every part of a run appends to.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::watch;

use crate::{Event, EventId, What};

/// A handle on a recording. Clones append to the same one.
#[derive(Clone)]
pub struct Recorder {
    began: Instant,
    events: Arc<watch::Sender<Vec<Event>>>,
    secrets: Arc<Mutex<Vec<String>>>,
    confidential: Arc<Mutex<Vec<Value>>>,
}

impl Default for Recorder {
    fn default() -> Self {
        let (events, secrets, confidential) = Default::default();
        Self { began: Instant::now(), events, secrets, confidential }
    }
}

impl Recorder {
    /// From now on, strikes `secret` out of whatever a probe prints.
    pub fn conceal(&self, secret: &str) {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner).push(secret.to_owned());
    }

    /// Keeps a Secret or a token beside the events, so that its values can be redacted from
    /// wherever else they turn up.
    pub fn note_confidential(&self, object: Value) {
        self.confidential.lock().unwrap_or_else(PoisonError::into_inner).push(object);
    }

    pub fn take_confidential(&self) -> Vec<Value> {
        std::mem::take(&mut self.confidential.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn strike_out(&self, text: &mut String) {
        for secret in self.secrets.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            *text = text.replace(secret, "[token]");
        }
    }

    pub fn record(&self, mut what: What) -> EventId {
        match &mut what {
            What::Log { line, .. } => self.strike_out(line),
            What::Mark(mark) => mark.fields.iter_mut().for_each(|field| self.strike_out(field)),
            _ => {}
        }
        let mut id = 0;
        // The clock is read under the lock, so times never go backwards.
        self.events.send_modify(|events| {
            id = events.len();
            let us = u64::try_from(self.now().as_micros()).unwrap_or(u64::MAX);
            events.push(Event { us, what });
        });
        id
    }

    /// An empty recording on the same clock, for a trial that runs beside others.
    pub fn aside(&self) -> Self {
        Self { began: self.began, ..Self::default() }
    }

    /// Adds the events of one that was made [`aside`](Self::aside). They keep their times.
    pub fn append(&self, other: &Self) {
        let mut more = other.read(<[_]>::to_vec);
        self.events.send_modify(|events| {
            more.iter_mut().for_each(|event| event.what.renumber(events.len()));
            events.append(&mut more);
        });
    }

    /// The time since the recording began.
    pub fn now(&self) -> Duration {
        self.began.elapsed()
    }

    /// The id that the next event will get.
    pub fn next_id(&self) -> EventId {
        self.events.borrow().len()
    }

    /// Looks at the events so far. Recording waits meanwhile, so `look` must not record.
    pub fn read<T>(&self, look: impl FnOnce(&[Event]) -> T) -> T {
        look(&self.events.borrow())
    }

    /// Returns once the event `id` exists.
    pub async fn wait_for(&self, id: EventId) {
        let mut changes = self.events.subscribe();
        // The sender is ours, so the channel cannot close.
        let _ = changes.wait_for(|events| events.len() > id).await;
    }
}
