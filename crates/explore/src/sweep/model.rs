//! A model says what a controller must achieve for one owner object, and what it must never do.
//!
//! The owner's name is called its key, and the names of its related objects begin with it. A `Lab`
//! is the test environment, and a scripted scene is a part of a test that is written out step by
//! step.

use futures::future::try_join_all;
use lab::{FindingType, Invariant, InvariantId, Lab, Mismatch, Outcome, Progress, name_of};
use serde_json::Value;
use trace::{ObservedObject, history::Author};

use super::{
    locator::ObjectLocator,
    view::{OwnerView, belongs_to},
};
use crate::state::ClusterState;

#[derive(Clone, Copy)]
pub struct Model {
    /// The kind and location of the objects that the controller reconciles.
    pub owner: ObjectLocator,
    /// The other kinds and locations that `wanted` reads.
    pub related: &'static [ObjectLocator],
    /// Whether the objects of a key are in their desired state.
    pub wanted: fn(&OwnerView) -> Progress,
    pub invariants: &'static [OwnerInvariant],
}

/// One change that the controller made to an object.
pub struct Change<'a> {
    pub resource: &'a str,
    pub name: &'a str,
    /// `None` if the object was created.
    pub before: Option<&'a Value>,
    /// `None` if the object was removed.
    pub after: Option<&'a Value>,
}

impl Change<'_> {
    /// The object after the change, if it is of the kind of `locator`.
    pub fn result(&self, locator: ObjectLocator) -> Option<&Value> {
        self.after.filter(|_| self.resource == locator.plural)
    }
}

/// Something that must hold after each change that the controller makes to a key's objects.
#[derive(Clone, Copy)]
pub struct OwnerInvariant {
    finding_type: FindingType,
    violation: fn(&OwnerView, &Change) -> Option<String>,
}

impl OwnerInvariant {
    /// `violation` gets the state just after a change. If the change is forbidden, it returns what
    /// the controller did, as in "deleted m-k3f-copy".
    pub const fn new(
        finding_type: FindingType,
        violation: fn(&OwnerView, &Change) -> Option<String>,
    ) -> Self {
        Self { finding_type, violation }
    }

    /// Enforces the invariant from now on, for the objects to which `key_of` gives a key. The
    /// invariant sees an object only from that object's first change after this call.
    pub(super) fn enforce(
        self,
        lab: &Lab,
        key_of: impl Fn(&Value) -> Option<String> + 'static,
    ) -> InvariantId {
        let mut state = ClusterState::new(lab.namespace());
        lab.enforce(Invariant::on_revisions(self.finding_type, move |revision| {
            let observed = ObservedObject {
                cluster: revision.cluster.clone(),
                group: revision.group.clone(),
                resource: revision.resource.clone(),
                object: Value::clone(&revision.object),
                gone: revision.gone,
            };
            let before = state.observe(revision.event, observed);
            let is_the_controllers = matches!(revision.author, Author::Program(_));
            let key = key_of(&revision.object).filter(|_| is_the_controllers)?;
            let change = Change {
                resource: &revision.resource,
                name: name_of(&revision.object),
                before: before.as_deref(),
                after: (!revision.gone).then_some(&*revision.object),
            };
            let action = (self.violation)(&OwnerView { owner_name: &key, state: &state }, &change)?;
            Some(format!("For {key}, at {{event_time}} your probe {action}."))
        }))
    }

    /// Enforces the invariant for one key, in a scripted scene. Call this before that key's owner
    /// is created.
    pub fn enforce_for(self, lab: &Lab, key: &str) -> InvariantId {
        let key = key.to_owned();
        self.enforce(lab, move |object| belongs_to(object, &key).then(|| key.clone()))
    }
}

impl Model {
    pub const fn with_invariants(self, invariants: &'static [OwnerInvariant]) -> Self {
        Self { invariants, ..self }
    }

    /// Whether the owner named `key` exists, and its objects are in their desired state. Scripted
    /// scenes use this. It reads the API server, so it sees every write that has been answered.
    pub async fn check(&self, lab: &Lab, key: &str) -> Outcome<Progress> {
        self.check_with(lab, key, |view| match view.live(self.owner) {
            Some(_) => (self.wanted)(view),
            None => Err(Mismatch::about(key, format!("{key} had been deleted"))),
        })
        .await
    }

    /// Like [`Model::check`], with any other test of the same objects.
    pub async fn check_with<T>(
        &self,
        lab: &Lab,
        key: &str,
        test: impl FnOnce(&OwnerView) -> T,
    ) -> Outcome<T> {
        let list = async |locator: &ObjectLocator| {
            let objects = locator.list(lab).await?;
            let observed = |object| ObservedObject {
                cluster: locator.cluster().to_owned(),
                group: locator.group.to_owned(),
                resource: locator.plural.to_owned(),
                object,
                gone: false,
            };
            Outcome::Ok(Vec::from_iter(objects.into_iter().map(observed)))
        };
        let lists = try_join_all([&self.owner].into_iter().chain(self.related).map(list)).await?;
        let state = ClusterState::new(lab.namespace()).with_existing(lists.into_iter().flatten());
        Ok(test(&OwnerView { owner_name: key, state: &state }))
    }
}
