//! What a history is read as: the program's writes, and everybody's revisions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::EventId;

/// What an accepted write did. PUT, every kind of patch and server-side apply look the same here,
/// and a write that the server refused does not appear at all. Nor does a review or a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Created,
    /// That includes taking the last finalizer off an object, which then goes.
    Changed,
    /// The object was like that already.
    Nothing,
    /// The delete or the eviction was accepted. A finalizer may still keep the object for a while.
    Deleted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Author {
    /// The program under test, by the name of its replica.
    Program(String),
    Drill,
    /// One of the cluster's own controllers.
    Cluster,
}

/// One write by the program that the server accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Write<K = Arc<Value>> {
    /// The request, which is what a finding should point at.
    pub request: EventId,
    pub who: String,
    /// The member that it went to, or [`crate::HOST`].
    pub cluster: String,
    pub group: String,
    pub resource: String,
    pub name: String,
    pub uid: String,
    pub effect: Effect,
    /// The object as the write found it, whoever had left it so.
    pub before: Option<K>,
    /// `None` if the write was a delete.
    pub after: Option<K>,
}

impl<K> Write<K> {
    /// The verb for a sentence about a write that did harm.
    pub fn did(&self) -> &'static str {
        if self.effect == Effect::Deleted { "deleted" } else { "changed" }
    }
}

impl Write {
    /// The same write, with its objects as `read` makes them.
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
    /// The write that made it, or for the cluster's own, the event in which it was first seen.
    pub event: EventId,
    pub object: Arc<Value>,
    /// The object was removed, and this is its last state.
    pub gone: bool,
}
