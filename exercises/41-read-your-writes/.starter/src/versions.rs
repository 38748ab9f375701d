//! The version of each Pool's last write to a Pod, and the version that the store of Pods has reached.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
};

use k8s_openapi::api::core::v1::Pod;

// ANCHOR: version
/// A resourceVersion of Pods. It is a decimal number of any size, so a longer one is greater, and two
/// of the same length compare as text. The default is less than any real version.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    // The derived order compares the fields from first to last.
    length: usize,
    digits: String,
}
// ANCHOR_END: version

impl Version {
    pub fn new(digits: &str) -> Self {
        Self { length: digits.len(), digits: digits.to_owned() }
    }

    pub fn of(pod: &Pod) -> Self {
        Self::new(pod.metadata.resource_version.as_deref().unwrap_or_default())
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.digits
    }
}

// ANCHOR: versions
#[derive(Default)]
struct State {
    /// The store shows every change up to this version.
    store: Version,
    /// By the name of the Pool.
    last_writes: HashMap<String, Version>,
}

/// The event handler and the reconciles share this, and run on different threads.
#[derive(Default)]
pub struct Versions(Mutex<State>);

impl Versions {
    /// Records that a write for `pool` made this version.
    pub fn wrote(&self, pool: &str, version: Version) {
        // TODO: Implement this method, as its doc comment describes.
    }

    /// Records that the store has reached this version. Returns the Pools whose wait this has ended.
    pub fn advance(&self, version: Version) -> Vec<String> {
        // TODO: Implement this method, as its doc comment describes.
        Vec::new()
    }

    /// Returns whether the store shows every write for `pool`.
    pub fn has_caught_up(&self, pool: &str) -> bool {
        // TODO: Implement this method, as its doc comment describes.
        true
    }

    fn open(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics while it holds this lock")
    }
}
// ANCHOR_END: versions
