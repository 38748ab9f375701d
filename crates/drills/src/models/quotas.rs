//! The model and the workloads for Quotas. A Quota is a custom resource with a number of CPUs. The
//! probe (the learner's controller) grants them to Runners, in the Quota's status.

use std::{collections::BTreeMap, time::Duration};

use lab::name_of;
use probe::quota::Quota;
use serde_json::{Value, json};

use crate::{
    models::{edges, inputs::FALSE_STATUS, owners::custom_resource},
    script::*,
};

const QUOTA_EXCEEDED: FindingType = FindingType::new(
    "quota-exceeded",
    "The webhook had allowed those Runners, or had not been asked. What does your controller assume about a stored Runner?",
);
const GRANT_REVOKED: FindingType = FindingType::new(
    "grant-revoked",
    "That Runner was already at work. Which grants did your reconcile start from, and were they the latest?",
);
const PARTLY_GRANTED: FindingType =
    FindingType::new(FALSE_STATUS.code, "A Runner cannot use a part of what it asks for.");

pub const QUOTA: ObjectLocator = custom_resource("Quota", "quotas");
pub const RUNNER: ObjectLocator = custom_resource("Runner", "runners");
pub const RETRY: Duration = Duration::from_millis(200);

pub const MODEL: Model = Model {
    owner: QUOTA,
    related: &[RUNNER],
    wanted,
    invariants: &[
        OwnerInvariant::new(QUOTA_EXCEEDED, |_, change| {
            let quota = change.result(QUOTA)?;
            let (total, limit) = (granted(Some(quota)).values().sum::<u64>(), cpus(quota));
            let (name, _) = raised(change).find(|_| total > limit)?;
            Some(format!(
                "granted CPUs to {name}, which made {total} in all, but the Quota has {limit}"
            ))
        }),
        OwnerInvariant::new(GRANT_REVOKED, |view, change| {
            let after = granted(Some(change.result(QUOTA)?));
            let is_revoked = |(name, old): &(&str, u64)| {
                let mut versions = view.versions_named(RUNNER, name).into_iter();
                after.get(name) < Some(old)
                    && view.has_always_existed(RUNNER, name)
                    && versions.all(|it| cpus(it) >= *old && !is_terminating(it))
            };
            let (name, old) = granted(change.before).into_iter().find(is_revoked)?;
            Some(format!("took back CPUs from {name}, which still wanted its {old}"))
        }),
        OwnerInvariant::new(PARTLY_GRANTED, |view, change| {
            let was_asked = |name, grant| {
                view.versions_named(RUNNER, name).into_iter().any(|it| cpus(it) == grant)
            };
            let (name, grant) = raised(change).find(|(name, grant)| !was_asked(name, *grant))?;
            Some(format!("granted {grant} to {name}, which had not asked for that number"))
        }),
    ],
};

fn cpus(object: &Value) -> u64 {
    object["spec"]["cpus"].as_u64().unwrap_or_default()
}

fn granted(quota: Option<&Value>) -> BTreeMap<&str, u64> {
    let entries = quota.and_then(|it| it["status"]["granted"].as_object()).into_iter().flatten();
    entries.map(|(name, cpus)| (name.as_str(), cpus.as_u64().unwrap_or_default())).collect()
}

/// The grants that a change has added or increased.
fn raised<'a>(change: &'a Change) -> impl Iterator<Item = (&'a str, u64)> {
    let before = granted(change.before);
    let after = granted(change.result(QUOTA)).into_iter();
    after.filter(move |(name, grant)| *grant > before.get(name).copied().unwrap_or(0))
}

/// No Runner has more than it asks for, and none is waiting for CPUs that are free.
fn wanted(view: &OwnerView) -> Progress {
    let Some(quota) = view.live(QUOTA) else { return Ok(()) };
    let (mut grants, name) = (granted(Some(quota)), view.owner_name);
    let free = cpus(quota).saturating_sub(grants.values().sum());
    for runner in view.all(RUNNER).into_iter().filter(|it| it["spec"]["quota"] == name) {
        let (grant, asked) = (grants.remove(name_of(runner)), cpus(runner));
        if asked <= grant.unwrap_or(0) + free {
            has_field(name, &format!("status.granted.{}", name_of(runner)), grant, asked)?;
        }
    }
    grants.pop_first().map_or(Ok(()), |(other, grant)| {
        has_field(name, &format!("status.granted.{other}"), grant, Value::Null)
    })
}

pub fn configure(lab: &Lab) {
    lab.set_env_millis("LAB_RETRY_MS", RETRY);
    lab.caption_writes_to::<Quota>(|write| {
        let quota = write.after.as_ref()?;
        Some(format!(
            "grants {} of {} CPUs",
            quota.granted().values().sum::<u32>(),
            quota.spec.cpus
        ))
    });
}

fn runner(view: &OwnerView, letter: char) -> String {
    format!("{}-{letter}", view.owner_name)
}

fn create_quota(view: &OwnerView) -> Vec<Operation> {
    vec![QUOTA.create(view.owner_name, json!({ "spec": { "cpus": 4 } }))]
}

fn add<const LETTER: char, const CPUS: u32>(view: &OwnerView) -> Vec<Operation> {
    let spec = json!({ "quota": view.owner_name, "cpus": CPUS });
    vec![RUNNER.create(&runner(view, LETTER), json!({ "spec": spec }))]
}

fn remove<const LETTER: char>(view: &OwnerView) -> Vec<Operation> {
    vec![RUNNER.delete(&runner(view, LETTER))]
}

fn set_cpus(locator: ObjectLocator, name: &str, cpus: u32) -> Vec<Operation> {
    vec![locator.edit(name, &format!("{cpus} CPUs"), move |it| it["spec"]["cpus"] = cpus.into())]
}

const ARRIVES: ConcurrentChange = ConcurrentChange::new("a Runner asks for 2 CPUs", add::<'a', 2>);

pub const WORKLOADS: &[Workload] = &[
    Workload::new("a Runner asks for 3 of 4 CPUs", &[create_quota, add::<'m', 3>])
        .racing(&[ARRIVES]),
    Workload::new(
        "a Runner is deleted, and one is waiting",
        &[create_quota, add::<'m', 3>, add::<'n', 3>, remove::<'m'>],
    )
    .racing(&[ARRIVES]),
];

pub fn generator() -> Generator {
    let resize = |cpus| move |view: &OwnerView| set_cpus(RUNNER, &runner(view, 'm'), cpus);
    let limit = |cpus| move |view: &OwnerView| set_cpus(QUOTA, view.owner_name, cpus);
    let creations = vec![
        Edit::new("a Quota of 4 gets a Runner of 2", create_quota).then(add::<'m', 2>),
        Edit::new("a Runner is created before its Quota", add::<'m', 2>).then(create_quota),
    ];
    let edits = vec![
        Edit::new("a Runner of 2 is added", add::<'n', 2>),
        Edit::new("Runners of 9 and then 1 are added", add::<'b', 9>).then(add::<'x', 1>),
        Edit::new("a Runner grows to 3, then to 9", resize(3)).then(resize(9)),
        Edit::new("a Runner of 3 is added, and the first shrinks to 1", add::<'c', 3>)
            .then(resize(1)),
        Edit::new("a Runner of 5 is added, and the Quota grows to 12", add::<'d', 5>)
            .then(limit(12)),
        Edit::new("the Quota shrinks to 1", limit(1)),
        Edit::new("the first Runner is deleted", remove::<'m'>),
        edges::annotated(QUOTA),
    ];
    Generator::new(creations, edits)
}
