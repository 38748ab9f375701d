//! The writes that the controller has sent, and that its store does not show yet.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
};

/// What a write will do to a Pod in the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Appear,
    Go,
}

// ANCHOR: expectations
struct Expectation {
    pool: String,
    change: Change,
}

/// By the name of the Pod. The handler and the reconciles share it, and run on different threads.
#[derive(Default)]
pub struct Expectations(Mutex<HashMap<String, Expectation>>);

impl Expectations {
    /// Notes that `pool` is waiting for this change to `pod`.
    pub fn expect(&self, pool: &str, pod: &str, change: Change) {
        // TODO: Keep the promise above.
    }

    /// Notes that the store shows this change to `pod`, which may be one that nobody expected.
    pub fn observe(&self, pod: &str, change: Change) {
        // TODO: Keep the promise above.
    }

    /// Whether `pool` is waiting for nothing.
    pub fn are_met(&self, pool: &str) -> bool {
        // TODO: Answer truly.
        true
    }

    fn open(&self) -> MutexGuard<'_, HashMap<String, Expectation>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
// ANCHOR_END: expectations
