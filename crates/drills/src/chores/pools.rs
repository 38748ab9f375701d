//! Owners that ask for a number of Pods.

use lab::name_of;
use probe::pool::PODS;
use serde_json::{Value, json};

use super::rivals;
use crate::{
    story::*,
    sweep::{Chore, Deed, Key, Part, Race, is_leaving, is_owned_by, laws::Change},
};

pub const POOL: Part = Part::ours("Pool", "pools");

/// The Pods of `owner` that are not being deleted.
fn pods<'a>(key: &'a Key, owner: &Value) -> Vec<&'a Value> {
    let mut pods = key.all(Part::POD);
    pods.retain(|pod| is_owned_by(pod, owner) && !is_leaving(pod));
    pods
}

/// Whether `owner` has as many Pods as it asks for, each with `label`.
pub fn has_its_pods(key: &Key, owner: &Value, label: &str) -> Progress {
    let mut pods = pods(key, owner);
    pods.retain(|pod| pod["metadata"]["labels"][label] == name_of(owner));
    has_field(
        name_of(owner),
        "the number of its Pods",
        pods.len(),
        owner["spec"]["replicas"].clone(),
    )
}

pub fn is_right(key: &Key) -> Progress {
    let Some(pool) = key.get(POOL).filter(|it| !is_leaving(it)) else { return Ok(()) };
    if let Some(stray) =
        key.all(Part::POD).iter().find(|it| it["metadata"]["ownerReferences"].is_null())
    {
        return Err(format!("{} had no owner", name_of(stray)).into());
    }
    has_its_pods(key, pool, PODS)?;
    // The field may be left out when it is 0, but the status may not.
    let said = pool["status"].as_object().map(|it| it.get("replicas").cloned().unwrap_or(json!(0)));
    has_field(key.name, "status.replicas", said, pool["spec"]["replicas"].clone())
}

/// The offence of making a Pod that no size of its `owner` has asked for.
pub fn over_creates(key: &Key, change: &Change, owner: Part) -> Option<String> {
    let pod = change.left(Part::POD).filter(|_| change.before.is_none())?;
    let (had, sizes) = count(key, pod, owner)?;
    let most = sizes.into_iter().max()?;
    (had > most)
        .then(|| format!("created {}, which made {had} Pods where {most} were wanted", change.name))
}

/// The offence of deleting a Pod that every size of its `owner` has needed.
pub fn over_deletes(key: &Key, change: &Change, owner: Part) -> Option<String> {
    let pod = change.before.filter(|it| change.resource == Part::POD.plural && !is_leaving(it))?;
    let (had, sizes) = count(key, pod, owner).filter(|_| change.after.is_none_or(is_leaving))?;
    let least = sizes.into_iter().min()?;
    (had < least).then(|| {
        format!("deleted {}, which left {had} of the {least} that were wanted", change.name)
    })
}

fn count(key: &Key, pod: &Value, part: Part) -> Option<(u64, Vec<u64>)> {
    let owner = key.get(part).filter(|owner| is_owned_by(pod, owner) && !is_leaving(owner))?;
    let sizes =
        key.life_of(part, owner).into_iter().filter_map(|it| it["spec"]["replicas"].as_u64());
    Some((pods(key, owner).len() as u64, sizes.collect()))
}

pub fn scale(key: &Key, owner: Part, change: i64) -> Vec<Deed> {
    vec![owner.edit(key.name, &format!("replicas {change:+}"), move |it| {
        it["spec"]["replicas"] =
            json!(it["spec"]["replicas"].as_i64().unwrap_or_default() + change);
    })]
}

pub fn delete_pods(key: &Key) -> Vec<Deed> {
    key.all(Part::POD).iter().map(|pod| Part::POD.delete(name_of(pod))).collect()
}

pub fn create<const REPLICAS: u16>(key: &Key) -> Vec<Deed> {
    vec![POOL.create(key.name, json!({ "spec": { "replicas": REPLICAS } }))]
}

const GROWS_AGAIN: Race =
    Race { title: "the Pool grows", on: "", stage: |key| scale(key, POOL, 1) };

pub const NEW: Chore =
    Chore { title: "a Pool of two is created", stages: &[create::<2>], races: &[GROWS_AGAIN] };
pub const EMPTY: Chore =
    Chore { title: "a Pool of none is created", stages: &[create::<0>], races: &[] };
pub const EMPTIED: Chore = Chore {
    title: "the Pool shrinks to nothing",
    stages: &[create::<2>, |key| scale(key, POOL, -2)],
    races: &[GROWS_AGAIN],
};
pub const PODS_DELETED: Chore =
    Chore { title: "all its Pods are deleted", stages: &[create::<2>, delete_pods], races: &[] };
pub const SLOW_TO_STOP: Chore = Chore {
    title: "the Pool shrinks, and its Pods are slow to stop",
    stages: &[
        create::<3>,
        |key| {
            key.all(Part::POD)
                .iter()
                .map(|pod| rivals::add_finalizer(Part::POD, name_of(pod), "drain"))
                .collect()
        },
        |key| scale(key, POOL, -2),
    ],
    races: &[],
};
pub const REPLACED: Chore = Chore {
    title: "the Pool is replaced by one of the same name",
    stages: &[create::<2>, |key| {
        [POOL.delete(key.name)]
            .into_iter()
            .chain(delete_pods(key))
            .chain(create::<1>(key))
            .collect()
    }],
    races: &[],
};
pub const STRAY: Chore = Chore {
    title: "a stray Pod appears",
    stages: &[create::<1>, |key| {
        let spec = json!({ "schedulerName": "nobody", "containers": [{ "name": "idle", "image": "never-pulled" }] });
        let pod = json!({ "metadata": { "labels": { PODS: key.name }, "annotations": { probe::pool::COST: "100" } }, "spec": spec });
        vec![Part::POD.create(&format!("{}-stray", key.name), pod)]
    }],
    races: &[],
};
