//! An index of every version of each Kubernetes object that appears in a trace (the record of one
//! test run), with the event at which it first appeared.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::{
    Event, EventId, EventKind,
    history::{Collection, collection_of, metadata_field, version_of, was_removed},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Copy)]
pub struct Version<'a> {
    /// The resourceVersion.
    pub number: u64,
    pub object: &'a Value,
    /// The object was removed, and this is its last state.
    pub gone: bool,
    pub first_seen: EventId,
}

#[derive(Default)]
pub struct Versions<'a> {
    by_object: HashMap<Collection, BTreeMap<ObjectKey<'a>, BTreeMap<u64, Version<'a>>>>,
    keys_by_version: HashMap<(Collection, u64), ObjectKey<'a>>,
}

pub fn key_of(object: &Value) -> ObjectKey<'_> {
    ObjectKey {
        namespace: metadata_field(object, "namespace"),
        name: metadata_field(object, "name"),
    }
}

/// The version that the event `id` shows to exist, if it shows one.
pub fn shown_by(events: &[Event], id: EventId) -> Option<(Collection, Version<'_>)> {
    let (source, object, gone) = match &events[id].kind {
        event @ EventKind::Observed(seen) => (event, &seen.object, seen.gone),
        EventKind::Reply(reply) => {
            let (source, object) = (&events.get(reply.request)?.kind, reply.object.as_ref()?);
            if matches!(source, EventKind::Request(request) if request.dry_run) {
                return None;
            }
            let deletes = source.verb()?.deletes();
            // The reply to a removal does not have the version at which it happened. Only the
            // test's own watch has that.
            (source, Some(object).filter(|it| !was_removed(it, deletes))?, false)
        }
        _ => return None,
    };
    let version = Version { number: version_of(object)?, object, gone, first_seen: id };
    Some((collection_of(source)?, version))
}

impl<'a> Versions<'a> {
    pub fn add(&mut self, collection: Collection, version: Version<'a>) {
        let key = key_of(version.object);
        let versions =
            self.by_object.entry(collection.clone()).or_default().entry(key).or_default();
        versions.entry(version.number).or_insert(version);
        self.keys_by_version.insert((collection, version.number), key);
    }

    pub fn keys(&self, collection: &Collection) -> impl Iterator<Item = ObjectKey<'a>> {
        self.by_object.get(collection).into_iter().flat_map(|by_object| by_object.keys().copied())
    }

    /// The object that has a version with this resourceVersion.
    pub fn key_with_version(&self, collection: &Collection, number: u64) -> Option<ObjectKey<'a>> {
        self.keys_by_version.get(&(collection.clone(), number)).copied()
    }

    /// The latest version of an object that passes `test`.
    pub fn latest(
        &self,
        collection: &Collection,
        key: ObjectKey<'a>,
        test: impl Fn(&Version) -> bool,
    ) -> Option<Version<'a>> {
        self.by_object.get(collection)?.get(&key)?.values().rfind(|it| test(it)).copied()
    }
}
