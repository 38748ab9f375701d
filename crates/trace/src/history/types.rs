//! What a [`super::History`] of a test run reports: the writes of the program under test, and the
//! versions of objects by any author.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::EventId;

/// The effect of a write that the server accepted. Updates, all types of patch and server-side
/// apply are not distinguished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Created,
    /// This includes removing the last finalizer of a terminating object, which deletes it.
    Changed,
    /// The write was a no-op.
    Nothing,
    /// The delete or the eviction was accepted. A finalizer may still keep the object for a while.
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    /// The program under test, by the name of its replica.
    Program(String),
    /// The test script.
    Drill,
    /// One of the cluster's own controllers.
    Cluster,
}

/// One write by the program that the server accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Write<K = Arc<Value>> {
    /// The event at which the write was sent.
    pub request: EventId,
    /// The name of the program's replica.
    pub who: String,
    /// The name of the member cluster in a multi-cluster run, or [`crate::HOST`] for the main
    /// cluster.
    pub cluster: String,
    pub group: String,
    pub resource: String,
    pub name: String,
    pub uid: String,
    pub effect: Effect,
    /// The object just before the write.
    pub before: Option<K>,
    /// `None` if the write was a delete.
    pub after: Option<K>,
}

impl<K> Write<K> {
    /// The verb for an error message about this write.
    pub fn past_tense_verb(&self) -> &'static str {
        if self.effect == Effect::Deleted { "deleted" } else { "changed" }
    }
}

impl Write {
    /// The same write, with its objects converted by `read`.
    pub fn read_as<K>(&self, read: impl Fn(&Value) -> Option<K>) -> Write<K> {
        let Self { request, who, cluster, group, resource, name, uid, effect, before, after } =
            self.clone();
        let [before, after] = [before, after].map(|object| read(&*object?));
        Write { request, who, cluster, group, resource, name, uid, effect, before, after }
    }
}

/// One version of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub cluster: String,
    pub group: String,
    pub resource: String,
    pub version: u64,
    pub author: Author,
    /// The write that made this version. For a controller's write, the event in which the version
    /// was first seen.
    pub event: EventId,
    pub object: Arc<Value>,
    /// The object was removed, and this is its last state.
    pub gone: bool,
}
