//! The writes that the controller has sent, and that its store does not show yet.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, runtime::reflector::Store};

/// Whether the server has accepted a delete of this Pod. It may take a while to stop.
pub fn is_leaving(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some()
}

/// What a write will do to a Pod in the store.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Appear,
    Go,
}

struct Expectation {
    pool: String,
    change: Change,
    deadline: Instant,
}

/// The handler and the reconciles share this, and run on different threads.
pub struct Expectations {
    /// By the name of the Pod.
    open: Mutex<HashMap<String, Expectation>>,
    /// The longest that a working watch is taken to lag.
    timeout: Duration,
}

impl Expectations {
    pub fn new(timeout: Duration) -> Self {
        Self { open: Mutex::default(), timeout }
    }

    /// Notes that `pool` is waiting for this change to `pod`.
    pub fn expect(&self, pool: &str, pod: &str, change: Change) {
        let deadline = Instant::now() + self.timeout;
        self.open().insert(pod.to_owned(), Expectation { pool: pool.to_owned(), change, deadline });
    }

    /// Notes that the store shows this change to `pod`, which may be one that nobody expected.
    pub fn observe(&self, pod: &str, change: Change) {
        let mut open = self.open();
        // A Pod that has gone will not appear, so that ends either kind of wait.
        if change == Change::Go || open.get(pod).is_some_and(|it| it.change == change) {
            open.remove(pod);
        }
    }

    /// Observes each expected change that `store` shows.
    pub fn compare_with(&self, store: &Store<Pod>) {
        let staying = store.state_filter(|pod| !is_leaving(pod));
        let names: HashSet<String> = staying.iter().map(|pod| pod.name_any()).collect();
        self.open().retain(|pod, it| match it.change {
            Change::Appear => !names.contains(pod),
            Change::Go => names.contains(pod),
        });
    }

    // ANCHOR: exits
    /// Stops waiting for `pod`, because the write failed.
    pub fn withdraw(&self, pod: &str) {
        self.open().remove(pod);
    }

    /// Whether `pool` is waiting for nothing, once it has given up on what is overdue.
    pub fn are_met(&self, pool: &str) -> bool {
        let mut open = self.open();
        open.retain(|_, it| it.pool != pool || it.deadline > Instant::now());
        open.values().all(|it| it.pool != pool)
    }

    /// How much longer `pool` may have to wait, if it is waiting.
    pub fn time_left(&self, pool: &str) -> Option<Duration> {
        let last = self.open().values().filter(|it| it.pool == pool).map(|it| it.deadline).max()?;
        Some(last.saturating_duration_since(Instant::now()))
    }
    // ANCHOR_END: exits

    fn open(&self) -> MutexGuard<'_, HashMap<String, Expectation>> {
        self.open.lock().expect("nothing panics under this lock")
    }
}
