//! The objects that one test run of a controller has had in its clusters, with every version of
//! each. An `EventId` is a position in the trace, the ordered record of the run.

use std::{collections::HashMap, sync::Arc};

use lab::{name_of, version_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trace::{EventId, ObservedObject};

/// The event at which a run observes the objects that existed before it began.
const BEFORE_THE_RUN: EventId = 0;

/// A point in a run: the server's resourceVersion, and the position in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub version: u64,
    pub event: EventId,
}

/// One object, identified by its UID, from its creation on.
#[derive(Clone)]
pub struct TrackedObject {
    /// The name of the cluster that holds the object. The main cluster is [`trace::HOST`].
    pub cluster: String,
    pub group: String,
    pub resource: String,
    /// Empty if the object is cluster-scoped.
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The latest version.
    pub object: Arc<Value>,
    earlier_versions: Vec<Arc<Value>>,
    pub created: Moment,
    /// When the object got its `deletionTimestamp`, or was removed without one.
    pub deleted: Option<Moment>,
    /// When the object left the server's storage.
    pub removed: Option<Moment>,
}

impl TrackedObject {
    pub fn existed_before_the_run(&self) -> bool {
        self.created.event == BEFORE_THE_RUN
    }

    pub fn kind(&self) -> &str {
        text(&self.object["kind"])
    }

    pub fn resource_version(&self) -> u64 {
        resource_version(&self.object)
    }

    /// All its versions, oldest first.
    pub fn versions(&self) -> impl Iterator<Item = &Value> {
        self.earlier_versions.iter().chain([&self.object]).map(|version| &**version)
    }

    pub fn owner_uids(&self) -> impl Iterator<Item = &str> {
        let references = self.object["metadata"]["ownerReferences"].as_array();
        references.into_iter().flatten().map(|reference| text(&reference["uid"]))
    }

    /// When the object became Terminating. `None` if it was removed at once, or has not been
    /// deleted.
    pub fn began_terminating(&self) -> Option<Moment> {
        self.deleted.filter(|_| self.deleted != self.removed)
    }
}

#[derive(Clone, Default)]
pub struct ClusterState {
    /// The run's own namespace.
    pub namespace: String,
    /// In the order in which they were first observed.
    objects: Vec<TrackedObject>,
    index_by_uid: HashMap<String, usize>,
}

impl ClusterState {
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..Self::default() }
    }

    /// Adds objects that existed before the run.
    pub fn with_existing(mut self, objects: impl IntoIterator<Item = ObservedObject>) -> Self {
        for observed in objects {
            self.observe(BEFORE_THE_RUN, observed);
        }
        self
    }

    /// Records the next version of an object, and returns the version before it.
    pub fn observe(&mut self, event: EventId, observed: ObservedObject) -> Option<Arc<Value>> {
        let ObservedObject { cluster, group, resource, object, gone, .. } = observed;
        let now = Moment { version: resource_version(&object), event };
        let (deleted, removed) =
            ((gone || is_terminating(&object)).then_some(now), gone.then_some(now));
        let uid = text(&object["metadata"]["uid"]).to_owned();
        if let Some(&index) = self.index_by_uid.get(&uid) {
            let tracked = &mut self.objects[index];
            let before = std::mem::replace(&mut tracked.object, object.into());
            tracked.earlier_versions.push(before.clone());
            (tracked.deleted, tracked.removed) = (tracked.deleted.or(deleted), removed);
            return Some(before);
        }
        self.index_by_uid.insert(uid.clone(), self.objects.len());
        self.objects.push(TrackedObject {
            cluster,
            group,
            resource,
            namespace: text(&object["metadata"]["namespace"]).to_owned(),
            name: name_of(&object).to_owned(),
            uid,
            object: object.into(),
            earlier_versions: Vec::new(),
            created: now,
            deleted,
            removed,
        });
        None
    }

    pub fn get(&self, uid: &str) -> Option<&TrackedObject> {
        self.index_by_uid.get(uid).map(|index| &self.objects[*index])
    }

    /// Every object, removed or not, in the order of creation.
    pub fn all(&self) -> Vec<&TrackedObject> {
        let mut all = Vec::from_iter(&self.objects);
        all.sort_by_key(|tracked| tracked.created);
        all
    }

    /// The objects that have not been removed, in the order of creation.
    pub fn existing(&self) -> impl Iterator<Item = &TrackedObject> {
        self.all().into_iter().filter(|tracked| tracked.removed.is_none())
    }

    /// The objects of one resource, removed or not, in the order in which they were observed.
    pub fn of_resource(&self, group: &str, plural: &str) -> impl Iterator<Item = &TrackedObject> {
        self.objects.iter().filter(move |it| it.resource == plural && it.group == group)
    }

    /// Whether the garbage collector has work left.
    pub fn has_orphans(&self) -> bool {
        let is_removed = |uid| self.get(uid).is_some_and(|owner| owner.removed.is_some());
        self.objects.iter().any(|it| it.deleted.is_none() && it.owner_uids().any(is_removed))
    }
}

/// The resourceVersion as a number. An aggregated API may give none, and then it is 0.
pub(crate) fn resource_version(object: &Value) -> u64 {
    version_of(object).parse().unwrap_or(0)
}

/// A string field of an object. Kubernetes omits empty strings, so an absent one is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_owned_by(object: &Value, owner: &Value) -> bool {
    let mut references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.any(|reference| reference["uid"] == owner["metadata"]["uid"])
}
