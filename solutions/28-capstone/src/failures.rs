//! How long each Site has been failing, and so how long it should wait.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::Result;
use probe::settings;

pub struct Failures {
    min: Duration,
    max: Duration,
    inertia: Duration,
    /// For each Site that has failed since it last succeeded, when it first did.
    since: Mutex<HashMap<String, Instant>>,
}

impl Failures {
    pub fn from_settings() -> Result<Self> {
        Ok(Self {
            min: settings::millis("LAB_RETRY_MIN_MS", 500)?,
            max: settings::millis("LAB_RETRY_MAX_MS", 4_000)?,
            inertia: settings::millis("LAB_DEGRADED_AFTER_MS", 20_000)?,
            since: Mutex::default(),
        })
    }

    /// Notes a failure. Waiting as long again as the trouble has lasted doubles the delay.
    pub fn delay(&self, site: &str) -> Duration {
        self.lasted(site).clamp(self.min, self.max)
    }

    /// Notes a failure, and says whether they have gone on for long enough to call a person.
    pub fn are_lasting(&self, site: &str) -> bool {
        self.lasted(site) >= self.inertia
    }

    pub fn forget(&self, site: &str) {
        self.since.lock().unwrap().remove(site);
    }

    fn lasted(&self, site: &str) -> Duration {
        self.since.lock().unwrap().entry(site.to_owned()).or_insert_with(Instant::now).elapsed()
    }
}
