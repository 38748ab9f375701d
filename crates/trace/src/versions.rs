//! Every version of each object that one trial shows, and from which event on it existed.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::{
    Event, EventId, What,
    history::{Store, store_of, text, version_of, was_removed},
};

/// A namespace and a name.
pub type Name<'a> = (&'a str, &'a str);

#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub number: u64,
    pub object: &'a Value,
    pub gone: bool,
    pub since: EventId,
}

#[derive(Default)]
pub struct Versions<'a> {
    lives: HashMap<Store, BTreeMap<Name<'a>, BTreeMap<u64, Version<'a>>>>,
    names: HashMap<(Store, u64), Name<'a>>,
}

pub fn name_of(object: &Value) -> Name<'_> {
    (text(object, "namespace"), text(object, "name"))
}

/// The version that the event `id` shows to exist, if it shows one.
pub fn shown_by(events: &[Event], id: EventId) -> Option<(Store, Version<'_>)> {
    let (about, object, gone) = match &events[id].what {
        what @ What::Seen(seen) => (what, &seen.object, seen.gone),
        What::Reply(reply) => {
            let (about, object) = (&events.get(reply.request)?.what, reply.object.as_ref()?);
            let deletes = match about {
                What::Request(request) if !request.dry_run => request.verb.deletes(),
                What::Change(change) => change.verb.deletes(),
                _ => return None,
            };
            // Only the lab's own watch tells the version at which an object went.
            (about, Some(object).filter(|it| !was_removed(it, deletes))?, false)
        }
        _ => return None,
    };
    Some((store_of(about)?, Version { number: version_of(object)?, object, gone, since: id }))
}

impl<'a> Versions<'a> {
    pub fn add(&mut self, store: Store, version: Version<'a>) {
        let name = name_of(version.object);
        let life = self.lives.entry(store.clone()).or_default().entry(name).or_default();
        life.entry(version.number).or_insert(version);
        self.names.insert((store, version.number), name);
    }

    pub fn names(&self, store: &Store) -> impl Iterator<Item = Name<'a>> {
        self.lives.get(store).into_iter().flat_map(|lives| lives.keys().copied())
    }

    /// The object whose change has this number.
    pub fn changed_at(&self, store: &Store, number: u64) -> Option<Name<'a>> {
        self.names.get(&(store.clone(), number)).copied()
    }

    /// The latest version of an object that passes `test`.
    pub fn latest(
        &self,
        store: &Store,
        name: Name<'a>,
        test: impl Fn(&Version) -> bool,
    ) -> Option<Version<'a>> {
        self.lives.get(store)?.get(&name)?.values().rfind(|it| test(it)).copied()
    }
}
