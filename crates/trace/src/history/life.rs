//! The versions of one object, and the writes that claim them.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Author, Revision};
use crate::EventId;

/// One resource of one cluster. Only within it can resourceVersions be compared.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Store {
    pub cluster: String,
    pub group: String,
    pub resource: String,
}

#[derive(Clone)]
pub struct Claim {
    pub write: EventId,
    pub author: Author,
    pub creates: bool,
    pub deletes: bool,
    pub forwarded: EventId,
}

impl Claim {
    /// Takes the place of a weaker claim.
    fn contest(self, held: &mut Option<Self>) {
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

pub struct Life {
    store: Store,
    versions: BTreeMap<u64, Version>,
    /// The write after which the object was no more.
    end: Option<Claim>,
}

pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    // Many deletes return a Status, which names the object in its details.
    let about = &object[if object["kind"] == "Status" { "details" } else { "metadata" }];
    about[field].as_str().unwrap_or_default()
}

pub fn version_of(object: &Value) -> Option<u64> {
    text(object, "resourceVersion").parse().ok()
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Whether the write that returned `object` removed it. The server then stores no new version, so
/// an update that takes off the last finalizer is answered with the version that it found.
pub fn was_removed(object: &Value, by_a_delete: bool) -> bool {
    let has_finalizer = |part: &str| object[part]["finalizers"][0].is_string();
    let grace = object["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or_default();
    // A Namespace has finalizers in its spec as well.
    let lingers = has_finalizer("metadata") || has_finalizer("spec") || grace > 0;
    (by_a_delete || is_marked(object)) && !lingers
}

impl Life {
    pub fn within(store: &Store) -> Self {
        Self { store: store.clone(), versions: BTreeMap::new(), end: None }
    }

    pub fn add(&mut self, event: EventId, object: &Arc<Value>, gone: bool, claim: Option<Claim>) {
        let Some(number) = version_of(object) else { return };
        // A delete that leaves the object there has made a version only if it has marked it.
        let claim = claim.filter(|it| !it.deletes || self.is_first_marked(number, object));
        let new = || Version { object: object.clone(), first_seen: event, gone, claim: None };
        let version = self.versions.entry(number).or_insert_with(new);
        if let Some(claim) = claim {
            claim.contest(&mut version.claim);
        }
    }

    pub fn end(&mut self, claim: Claim) {
        claim.contest(&mut self.end);
    }

    pub fn is_named(&self, store: &Store, namespace: &str, name: &str) -> bool {
        let has_the_name = |Version { object, .. }: &Version| {
            text(object, "name") == name && text(object, "namespace") == namespace
        };
        self.store == *store && self.versions.values().next().is_some_and(has_the_name)
    }

    /// Whether the events before `event` show the object.
    pub fn began_before(&self, event: EventId) -> bool {
        self.versions.values().any(|it| it.first_seen < event)
    }

    /// Whether the events before `event` show that the object was removed.
    pub fn ended_before(&self, event: EventId) -> bool {
        self.versions.values().any(|it| it.gone && it.first_seen < event)
    }

    pub fn first_version(&self) -> Option<u64> {
        self.versions.keys().next().copied()
    }

    pub fn first_where(&self, test: impl Fn(&Value) -> bool) -> Option<Arc<Value>> {
        self.versions.values().map(|it| &it.object).find(|it| test(it)).cloned()
    }

    fn is_first_marked(&self, number: u64, object: &Value) -> bool {
        is_marked(object) && !self.versions.range(..number).any(|(_, it)| is_marked(&it.object))
    }

    pub fn maker(&self, number: u64) -> Option<&Claim> {
        let version = self.versions.get(&number)?;
        // One delete of a Pod first marks it, in a version that no reply shows, and then removes it.
        let marks = || self.is_first_marked(number, &version.object);
        let end = || self.end.as_ref().filter(|end| version.gone || (end.deletes && marks()));
        version.claim.as_ref().or_else(end)
    }

    /// What `write` found, if it was answered with the version `number`.
    pub fn before(&self, write: EventId, number: u64) -> Option<Arc<Value>> {
        let by_others = |number| self.maker(number).is_none_or(|claim| claim.write != write);
        let mut earlier = self.versions.range(..=number);
        let (_, found) = earlier.rfind(|(number, it)| !it.gone && by_others(**number))?;
        Some(found.object.clone())
    }

    pub fn revisions(&self) -> impl Iterator<Item = Revision> {
        self.versions.iter().map(|(number, Version { object, first_seen, gone, .. })| {
            let (Store { cluster, group, resource }, maker) =
                (self.store.clone(), self.maker(*number));
            Revision {
                cluster,
                group,
                resource,
                version: *number,
                author: maker.map_or(Author::Cluster, |claim| claim.author.clone()),
                event: maker.map_or(*first_seen, |claim| claim.write),
                object: object.clone(),
                gone: *gone,
            }
        })
    }
}
