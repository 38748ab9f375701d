//! A snapshot is the cluster's state with UIDs, times and random names replaced by placeholders, so
//! that two runs of a controller can be compared. This module finds how two snapshots differ.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use explore::{Difference, Moment, NAMESPACE};
use serde::{Deserialize, Serialize};

use super::fields::{self, Fields};

/// Identifies objects across runs. Objects whose names are generated share a key, such as `web-*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// The form in a saved snapshot, where the key of a map must be a string.
impl From<Key> for String {
    fn from(Key { kind, namespace, name }: Key) -> Self {
        [kind, namespace, name].join("/")
    }
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(saved: String) -> Result<Self, Self::Error> {
        let parts = Vec::from_iter(saved.splitn(3, '/').map(String::from));
        let [kind, namespace, name] = parts.try_into().map_err(|_| "a key has three parts")?;
        Ok(Self { kind, namespace, name })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" | NAMESPACE => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

/// When the objects of one key were created and deleted, by anyone, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lifecycle {
    pub created: Vec<Moment>,
    pub deleted: Vec<Moment>,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub created: usize,
    pub deleted: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The objects of each key are sorted, so that their order never makes two snapshots differ.
    pub objects: BTreeMap<Key, Vec<Fields>>,
    pub lifecycles: BTreeMap<Key, Lifecycle>,
}

impl Snapshot {
    pub fn get(&self, key: &Key) -> &[Fields] {
        self.objects.get(key).map_or(&[], Vec::as_slice)
    }

    /// How many objects of `key` have been created and deleted so far.
    pub fn counts(&self, key: &Key) -> Counts {
        let counts =
            |it: &Lifecycle| Counts { created: it.created.len(), deleted: it.deleted.len() };
        self.lifecycles.get(key).map_or(Counts::default(), counts)
    }

    /// This snapshot, with the counts of `other` wherever those are higher.
    pub fn with_max_counts(mut self, other: Self) -> Self {
        for (key, theirs) in other.lifecycles {
            let ours = self.lifecycles.entry(key).or_default();
            for (ours, theirs) in
                [(&mut ours.created, theirs.created), (&mut ours.deleted, theirs.deleted)]
            {
                if theirs.len() > ours.len() {
                    *ours = theirs;
                }
            }
        }
        self
    }

    pub fn differing_keys<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Key> {
        let keys = self.objects.keys().chain(other.objects.keys());
        keys.filter(|key| self.get(key) != other.get(key)).collect()
    }

    pub fn differences_from(&self, wanted: &Self, key: &Key) -> Vec<Difference> {
        let (wanted, mut found) = (wanted.get(key), Vec::from_iter(self.get(key)));
        if wanted.len() != found.len() {
            return vec![Difference::in_count(
                key.to_string(),
                Difference::NUMBER,
                wanted.len(),
                found.len(),
            )];
        }
        let mut unmatched = Vec::new();
        for object in wanted {
            match found.iter().position(|it| *it == object) {
                Some(equal) => drop(found.remove(equal)),
                None => unmatched.push(object),
            }
        }
        let mut differences = Vec::new();
        for (wanted, found) in unmatched.into_iter().zip(found) {
            for difference in fields::differences(&key.to_string(), wanted, found) {
                if !differences.contains(&difference) {
                    differences.push(difference);
                }
            }
        }
        differences
    }
}
