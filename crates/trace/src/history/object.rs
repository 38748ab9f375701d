//! The known versions of one Kubernetes object during a test run, and which write made each of
//! them. An `EventId` is a position in the run's recorded events, and the *drill* is the test
//! script.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Author, Revision};
use crate::EventId;

/// One resource type in one cluster. resourceVersions can be compared only within a collection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Collection {
    pub cluster: String,
    pub group: String,
    pub resource: String,
}

/// A write that may have made a version, because the server replied to it with that version.
#[derive(Clone)]
pub struct Claim {
    pub write: EventId,
    pub author: Author,
    pub creates: bool,
    pub deletes: bool,
    /// The event at which the write was sent on to the server.
    pub forwarded: EventId,
}

impl Claim {
    /// Replaces `held` if this claim is stronger. A create wins, then a write by the test script,
    /// and then the earlier write.
    fn replace_if_stronger(self, held: &mut Option<Self>) {
        let rank = |it: &Self| (!it.creates, it.author != Author::Drill, it.forwarded);
        if held.as_ref().is_none_or(|held| rank(&self) < rank(held)) {
            *held = Some(self);
        }
    }
}

struct Version {
    object: Arc<Value>,
    first_seen: EventId,
    gone: bool,
    claim: Option<Claim>,
}

/// The versions of the object with one UID, by resourceVersion.
pub struct ObjectHistory {
    collection: Collection,
    versions: BTreeMap<u64, Version>,
    /// The write that removed the object.
    removal: Option<Claim>,
}

/// A string field of the object's metadata, or an empty string if it has none.
pub fn metadata_field<'a>(object: &'a Value, field: &str) -> &'a str {
    // Many deletes return a Status, which names the object in its details.
    let metadata = &object[if object["kind"] == "Status" { "details" } else { "metadata" }];
    metadata[field].as_str().unwrap_or_default()
}

pub fn version_of(object: &Value) -> Option<u64> {
    metadata_field(object, "resourceVersion").parse().ok()
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Whether the write that returned `object` removed it. The server stores no new version in that
/// case, so an update that removes the last finalizer gets the previous version in its reply.
pub fn was_removed(object: &Value, by_a_delete: bool) -> bool {
    let has_finalizer = |part: &str| object[part]["finalizers"][0].is_string();
    let grace = object["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or_default();
    // A Namespace has finalizers in its spec as well.
    let remains = has_finalizer("metadata") || has_finalizer("spec") || grace > 0;
    (by_a_delete || is_terminating(object)) && !remains
}

impl ObjectHistory {
    pub fn new(collection: &Collection) -> Self {
        Self { collection: collection.clone(), versions: BTreeMap::new(), removal: None }
    }

    pub fn add(&mut self, event: EventId, object: &Arc<Value>, gone: bool, claim: Option<Claim>) {
        let Some(number) = version_of(object) else { return };
        // A delete that leaves the object in place made this version only if it set the
        // deletionTimestamp.
        let claim = claim.filter(|it| !it.deletes || self.is_first_terminating(number, object));
        let new = || Version { object: object.clone(), first_seen: event, gone, claim: None };
        let version = self.versions.entry(number).or_insert_with(new);
        if let Some(claim) = claim {
            claim.replace_if_stronger(&mut version.claim);
        }
    }

    pub fn add_removal(&mut self, claim: Claim) {
        claim.replace_if_stronger(&mut self.removal);
    }

    pub fn is_named(&self, collection: &Collection, namespace: &str, name: &str) -> bool {
        let has_the_name = |Version { object, .. }: &Version| {
            metadata_field(object, "name") == name
                && metadata_field(object, "namespace") == namespace
        };
        self.collection == *collection && self.versions.values().next().is_some_and(has_the_name)
    }

    /// Whether the events before `event` show the object.
    pub fn seen_before(&self, event: EventId) -> bool {
        self.versions.values().any(|it| it.first_seen < event)
    }

    /// Whether the events before `event` show that the object was removed.
    pub fn removed_before(&self, event: EventId) -> bool {
        self.versions.values().any(|it| it.gone && it.first_seen < event)
    }

    pub fn first_version(&self) -> Option<u64> {
        self.versions.keys().next().copied()
    }

    pub fn first_where(&self, test: impl Fn(&Value) -> bool) -> Option<Arc<Value>> {
        self.versions.values().map(|it| &it.object).find(|it| test(it)).cloned()
    }

    fn is_first_terminating(&self, number: u64, object: &Value) -> bool {
        is_terminating(object)
            && !self.versions.range(..number).any(|(_, it)| is_terminating(&it.object))
    }

    /// The write that made the version `number`. `None` if a controller in the cluster made it.
    pub fn writer_of(&self, number: u64) -> Option<&Claim> {
        let version = self.versions.get(&number)?;
        // A single delete of a Pod first sets its deletionTimestamp, in a version that no reply
        // shows, and then removes it.
        let began_termination = || self.is_first_terminating(number, &version.object);
        let removal = || {
            self.removal
                .as_ref()
                .filter(|removal| version.gone || (removal.deletes && began_termination()))
        };
        version.claim.as_ref().or_else(removal)
    }

    /// The object just before `write`, whose reply had the version `number`.
    pub fn before(&self, write: EventId, number: u64) -> Option<Arc<Value>> {
        let by_others = |number| self.writer_of(number).is_none_or(|claim| claim.write != write);
        let mut earlier = self.versions.range(..=number);
        let (_, found) = earlier.rfind(|(number, it)| !it.gone && by_others(**number))?;
        Some(found.object.clone())
    }

    pub fn revisions(&self) -> impl Iterator<Item = Revision> {
        self.versions.iter().map(|(number, Version { object, first_seen, gone, .. })| {
            let Collection { cluster, group, resource } = self.collection.clone();
            let writer = self.writer_of(*number);
            Revision {
                cluster,
                group,
                resource,
                version: *number,
                author: writer.map_or(Author::Cluster, |claim| claim.author.clone()),
                event: writer.map_or(*first_seen, |claim| claim.write),
                object: object.clone(),
                gone: *gone,
            }
        })
    }
}
