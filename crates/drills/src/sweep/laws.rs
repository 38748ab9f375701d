//! What must hold throughout a sweep, and the laws that many subjects share.

use std::{cell::RefCell, rc::Rc};

use lab::name_of;
use serde_json::Value;
use trace::history::Author;

use super::{
    Key, Part, text,
    world::{World, belongs_to},
};
use crate::story::*;

/// The finalizers and conditions of others begin so.
pub const OTHERS: &str = "other.example/";
/// A ConfigMap with this key in its data is a stranger's.
pub const THEIRS: &str = "theirs";

/// One change that the probe made.
pub struct Change<'a> {
    pub resource: &'a str,
    pub name: &'a str,
    pub before: Option<&'a Value>,
    /// `None` if the object went.
    pub after: Option<&'a Value>,
}

impl Change<'_> {
    /// The object as this left it, if it is of the kind of `part`.
    pub fn left(&self, part: Part) -> Option<&Value> {
        self.after.filter(|_| self.resource == part.plural)
    }
}

/// A rule, and a sentence for each change that breaks it. The key has the world just after.
#[derive(Clone, Copy)]
pub struct Law(pub Rule, pub fn(&Key, &Change) -> Option<String>);

pub(super) fn enact(lab: &Lab, laws: &[Law], keys: &Rc<RefCell<Vec<String>>>) {
    for &Law(rule, offence) in laws {
        let (mut world, keys) = (World::new(lab.namespace()), keys.clone());
        lab.enforce(Invariant::on_revisions(rule, move |it| {
            let before = world.add(&it.cluster, &it.resource, it.object.clone(), it.gone);
            let keys = keys.borrow();
            let key = keys.iter().find(|key| belongs_to(&it.object, key))?;
            let (before, after) = (before.as_deref(), (!it.gone).then_some(&*it.object));
            let change =
                Change { resource: &it.resource, name: name_of(&it.object), before, after };
            let harm = matches!(it.author, Author::Program(_))
                .then(|| offence(&world.key(key), &change))??;
            Some(format!("For {key}, at {{at}} your probe {harm}."))
        }));
    }
}

pub const NO_ENTRY_TWICE: Law = Law(
    Rule::new(
        "entry-twice",
        "Both writes were made from a version that lacked the entry. What could have told the server so?",
    ),
    |_, change| {
        let all = entries(change.after);
        let (twice, _) =
            all.iter().find(|(name, _)| all.iter().filter(|it| it.0 == *name).count() > 1)?;
        Some(format!("left {} with {twice} twice", change.name))
    },
);

/// The finalizers, and the conditions by their types.
fn entries(object: Option<&Value>) -> Vec<(&str, &Value)> {
    let list = |part: &str, field: &str| {
        object.and_then(|it| it[part][field].as_array()).into_iter().flatten()
    };
    let conditions = list("status", "conditions").map(|it| (text(&it["type"]), it));
    list("metadata", "finalizers").map(|it| (text(it), it)).chain(conditions).collect()
}

/// The offence of adding, changing or removing an entry of [`OTHERS`].
pub fn harms_an_entry(_: &Key, change: &Change) -> Option<String> {
    let (before, after) = (entries(change.before), entries(change.after));
    let differs = |entry: &&(&str, &Value)| {
        entry.0.starts_with(OTHERS) && before.contains(entry) != after.contains(entry)
    };
    let (entry, _) = before.iter().chain(&after).find(differs)?;
    let has = |entries: &[(&str, &Value)]| entries.iter().any(|it| it.0 == *entry);
    let did = match (has(&before), has(&after)) {
        (true, true) => "changed",
        (true, false) => "removed",
        (false, _) => "brought back",
    };
    Some(format!("{did} {entry}, which is not its own, on {}", change.name))
}

/// The offence of changing or deleting a ConfigMap that is [`THEIRS`].
pub fn harms_a_stranger(_: &Key, change: &Change) -> Option<String> {
    let did = if change.after.is_some() { "changed" } else { "deleted" };
    change.before?["data"][THEIRS]
        .is_string()
        .then(|| format!("{did} {}, which was a stranger's", change.name))
}

/// The offence of letting an `owner` go while its `child` exists, unless that is a stranger's.
pub fn strands(key: &Key, change: &Change, owner: Part, child: Part) -> Option<String> {
    let has_gone =
        change.resource == owner.plural && change.after.is_none() && change.name == key.name;
    let left = key.get(child).filter(|it| has_gone && it["data"][THEIRS].is_null())?;
    Some(format!("let {} go, while {} still existed", change.name, name_of(left)))
}
