//! The state of a run with all masks on, and how two such states differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::Serialize;
use serde_json::Value;

use super::{
    fields::{self, Fields},
    world::Moment,
};
use crate::plan::NAMESPACE;

/// Objects whose names are drawn at random share a key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" | NAMESPACE => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// When objects of one key were made and deleted, by anyone, in order.
#[derive(Clone, Default)]
pub struct Tally {
    pub made: Vec<Moment>,
    pub deleted: Vec<Moment>,
}

#[derive(Clone, Default)]
pub struct Picture {
    /// The objects of a key are sorted, so equal lists are equal multisets.
    pub objects: BTreeMap<Key, Vec<Fields>>,
    pub tallies: BTreeMap<Key, Tally>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Difference {
    /// As in `Pod web-*`.
    pub object: String,
    /// A field, or in brackets something that is counted.
    pub path: String,
    /// `None` if it is absent.
    pub wanted: Option<String>,
    pub found: Option<String>,
}

impl Difference {
    pub const NUMBER: &str = "(how many)";

    pub fn in_number(key: &Key, what: &str, wanted: usize, found: usize) -> Self {
        let [wanted, found] = [wanted, found].map(|it| Some(it.to_string()));
        Self { object: key.to_string(), path: what.to_owned(), wanted, found }
    }

    /// From one version of an object to another, with no mask.
    pub fn between(object: &str, before: &Value, after: &Value) -> Vec<Self> {
        let [before, after] = [before, after].map(|it| fields::of(it, &str::to_owned));
        Self::of_fields(object, &before, &after)
    }

    fn of_fields(object: &str, wanted: &Fields, found: &Fields) -> Vec<Self> {
        let paths = BTreeSet::from_iter(wanted.keys().chain(found.keys())).into_iter();
        let at = |path: &String| {
            let [wanted, found] = [wanted, found].map(|it| it.get(path).cloned());
            Self { object: object.to_owned(), path: path.clone(), wanted, found }
        };
        paths.map(at).filter(|it| it.wanted != it.found).collect()
    }

    /// The value that was wanted and the one that was found, in words.
    pub fn sides(&self) -> [&str; 2] {
        [&self.wanted, &self.found].map(|it| it.as_deref().unwrap_or("absent"))
    }
}

impl Picture {
    pub fn of(&self, key: &Key) -> &[Fields] {
        self.objects.get(key).map_or(&[], |it| it)
    }

    /// With the higher of each count.
    pub fn with_the_tallies_of(mut self, other: Self) -> Self {
        for (key, theirs) in other.tallies {
            let ours = self.tallies.entry(key).or_default();
            for (ours, theirs) in
                [(&mut ours.made, theirs.made), (&mut ours.deleted, theirs.deleted)]
            {
                if theirs.len() > ours.len() {
                    *ours = theirs;
                }
            }
        }
        self
    }

    /// The keys under which the two differ.
    pub fn unlike<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Key> {
        let keys = self.objects.keys().chain(other.objects.keys());
        keys.filter(|key| self.of(key) != other.of(key)).collect()
    }

    pub fn differences_from(&self, reference: &Self, key: &Key) -> Vec<Difference> {
        let (wanted, mut found) = (reference.of(key), Vec::from_iter(self.of(key)));
        if wanted.len() != found.len() {
            return vec![Difference::in_number(key, Difference::NUMBER, wanted.len(), found.len())];
        }
        let mut unmatched = Vec::new();
        for object in wanted {
            match found.iter().position(|it| *it == object) {
                Some(twin) => drop(found.remove(twin)),
                None => unmatched.push(object),
            }
        }
        let mut differences = Vec::new();
        for (wanted, found) in unmatched.into_iter().zip(found) {
            for difference in Difference::of_fields(&key.to_string(), wanted, found) {
                if !differences.contains(&difference) {
                    differences.push(difference);
                }
            }
        }
        differences
    }
}
