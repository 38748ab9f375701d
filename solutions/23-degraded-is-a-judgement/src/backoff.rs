//! How long each key waits after a failure, as in chapter 22.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use anyhow::Result;
use kube::{api::DynamicObject, runtime::reflector::ObjectRef};
use probe::settings;

/// An object's kind, namespace and name, in the form that `Controller` reports errors with.
pub type Key = ObjectRef<DynamicObject>;

pub struct Backoff {
    min: Duration,
    max: Duration,
    /// The last delay of each key that has failed since it last succeeded.
    delays: Mutex<HashMap<Key, Duration>>,
}

impl Backoff {
    pub fn from_settings() -> Result<Self> {
        Ok(Self {
            min: settings::millis("LAB_RETRY_MIN_MS", 500)?,
            max: settings::millis("LAB_RETRY_MAX_MS", 4_000)?,
            delays: Mutex::default(),
        })
    }

    /// Notes a failure, and says how long this key should wait.
    pub fn failed(&self, key: Key) -> Duration {
        let mut delays = self.delays.lock().unwrap();
        let delay = delays.get(&key).map_or(self.min, |last| (*last * 2).min(self.max));
        delays.insert(key, delay);
        delay
    }

    /// Lets this key's next failure count as its first.
    pub fn forget(&self, key: &Key) {
        self.delays.lock().unwrap().remove(key);
    }
}
