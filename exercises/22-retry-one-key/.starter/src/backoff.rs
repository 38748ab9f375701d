//! How long each key waits after a failure.

use std::time::Duration;

use anyhow::Result;
use kube::{api::DynamicObject, runtime::reflector::ObjectRef};
use probe::settings;

/// An object's kind, namespace and name, in the form that `Controller` reports errors with.
pub type Key = ObjectRef<DynamicObject>;

#[allow(dead_code, reason = "it is for the gaps")]
pub struct Backoff {
    min: Duration,
    max: Duration,
}

impl Backoff {
    pub fn from_settings() -> Result<Self> {
        Ok(Self {
            min: settings::millis("LAB_RETRY_MIN_MS", 500)?,
            max: settings::millis("LAB_RETRY_MAX_MS", 16_000)?,
        })
    }

    /// Notes a failure, and says how long this key should wait.
    #[allow(dead_code, reason = "it is for the gaps")]
    pub fn failed(&self, _key: Key) -> Duration {
        // TODO: Passing trouble must cost a key little time, and lasting trouble few attempts.
        self.min
    }

    /// Lets this key's next failure count as its first.
    pub fn forget(&self, _key: &Key) {
        // TODO: Keep the promise above.
    }
}
