//! Every object that the lab's own watches have seen in a run, in its latest state.

use std::{collections::HashMap, sync::Arc};

use lab::{RUN_LABEL, name_of, version_of};
use serde_json::Value;
use trace::{EventId, ObservedObject};

/// Whether kind's own Pods and controllers live in `namespace`.
pub fn is_kinds_own(namespace: &str) -> bool {
    namespace.starts_with("kube-") || namespace == "local-path-storage"
}

/// The event at which a run sees the objects that were there before it.
const BEFORE_THE_RUN: EventId = 0;

/// When something happened: by the server's count, and in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub version: u64,
    pub event: EventId,
}

#[derive(Clone)]
pub struct Life {
    pub group: String,
    pub resource: String,
    pub object: Arc<Value>,
    pub born: Moment,
    /// When it was marked for deletion, or removed with no mark.
    pub doomed: Option<Moment>,
    pub gone: Option<Moment>,
}

impl Life {
    /// Whether it was in the cluster before the run began.
    pub fn existed(&self) -> bool {
        self.born.event == BEFORE_THE_RUN
    }

    pub fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        name_of(&self.object)
    }

    pub fn version(&self) -> u64 {
        version_of(&self.object).parse().unwrap_or_default()
    }

    /// A field of the metadata, or the empty string.
    pub fn text(&self, field: &str) -> &str {
        self.object["metadata"][field].as_str().unwrap_or_default()
    }

    pub fn owners(&self) -> impl Iterator<Item = &str> {
        let references = self.object["metadata"]["ownerReferences"].as_array();
        references.into_iter().flatten().filter_map(|it| it["uid"].as_str())
    }
}

#[derive(Clone, Default)]
pub struct World {
    /// The run's own.
    pub namespace: String,
    by_uid: HashMap<String, Life>,
}

impl World {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..Self::default() }
    }

    pub fn with_existing(mut self, objects: &[ObservedObject]) -> Self {
        objects.iter().for_each(|seen| _ = self.see(BEFORE_THE_RUN, seen));
        self
    }

    /// Whether `object` would be there with any program and any scenario.
    pub fn is_furniture(object: &Value) -> bool {
        let owner = &object["metadata"]["ownerReferences"][0];
        let is_a_runs = |name: &Value| name.as_str().is_some_and(|it| it.starts_with("lab-"));
        let named = (object["kind"].as_str().unwrap_or_default(), name_of(object));
        matches!(named, ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
            || (owner["kind"] == "Namespace" && is_a_runs(&owner["name"]))
            || object["metadata"]["labels"][RUN_LABEL].is_string()
    }

    /// Takes in one version of an object, and returns the one before.
    pub fn see(&mut self, event: EventId, seen: &ObservedObject) -> Option<Arc<Value>> {
        let now = Moment { version: version_of(&seen.object).parse().unwrap_or_default(), event };
        let uid = seen.object["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
        let is_doomed = seen.gone || seen.object["metadata"]["deletionTimestamp"].is_string();
        let before = self.by_uid.get(&uid);
        let life = Life {
            group: seen.group.clone(),
            resource: seen.resource.clone(),
            object: seen.object.clone().into(),
            born: before.map_or(now, |it| it.born),
            doomed: before.and_then(|it| it.doomed).or(is_doomed.then_some(now)),
            gone: seen.gone.then_some(now),
        };
        self.by_uid.insert(uid, life).map(|before| before.object)
    }

    pub fn get(&self, uid: &str) -> Option<&Life> {
        self.by_uid.get(uid)
    }

    /// Those that are gone too, oldest first.
    pub fn lives(&self) -> Vec<&Life> {
        let mut lives: Vec<&Life> = self.by_uid.values().collect();
        lives.sort_by_key(|it| it.born);
        lives
    }

    pub fn living(&self) -> impl Iterator<Item = &Life> {
        self.lives().into_iter().filter(|it| it.gone.is_none())
    }

    /// Whether the garbage collector has work left.
    pub fn has_orphans(&self) -> bool {
        let is_gone = |uid| self.get(uid).is_some_and(|owner| owner.gone.is_some());
        self.living().any(|it| it.doomed.is_none() && it.owners().any(is_gone))
    }

    /// Whether it was made for an owner that had already gone. No cache can rule that out, and
    /// the garbage collector is there to put it right.
    pub fn was_born_an_orphan(&self, life: &Life) -> bool {
        let owners = life.owners().filter_map(|uid| self.get(uid));
        owners.filter(|owner| owner.born < life.born).any(|owner| {
            owner.gone.is_some_and(|gone| gone < life.born) || self.was_born_an_orphan(owner)
        })
    }
}
