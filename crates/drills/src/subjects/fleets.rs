//! Fleets on the host, and their copies in the members.

use std::time::Duration;

use cluster::MEMBERS;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::fleet::{COPIES, Fleet, FleetSpec, Member, Placement, PropagatedVersion, State};
use proxy::Filter;
use serde_json::{Value, json};

use crate::story::*;

pub const EAST: &str = MEMBERS[0];
pub const WEST: &str = MEMBERS[1];
pub const BOTH: &[&str] = &MEMBERS;

/// The same for every drill, so that a finished controller can run in each.
pub const GRANTS: &[Grant] = &[
    Grant::within_namespace("lab.example", "fleets"),
    Grant::within_namespace("lab.example", "members"),
    Grant::within_namespace("lab.example", "propagatedversions"),
    Grant::within_namespace("", "secrets"),
    Grant::within_namespace("", "events"),
    Grant::within_namespace("events.k8s.io", "events"),
    Grant::CONFIG_MAPS.in_members(),
];
pub const MARKS: &[&str] = &["READY", "RECONCILE"];

/// No delay or retry of the usual settings is longer than this.
pub const TIMER: Duration = Duration::from_millis(500);
/// A pass is a dozen requests to three servers, one after another, and may follow a timer.
const A_PASS: Duration = Duration::from_secs(5);

pub const NOT_SYNCED: Rule = Rule::new(
    "not-synced",
    "No fault was in the way. What did the last pass over this Fleet do, and what would wake it for another?",
).asks_what_triggers_reconcile();
const REWROTE_UNCHANGED: Rule = Rule::new(
    "rewrote-unchanged",
    "Its template, its overrides and the copy itself were as your probe had recorded them. What did it compare before it wrote?",
)
.when_repeated("In all it sent {n} such writes.");
const TOUCHED_A_STRANGER: Rule = Rule::new(
    "touched-a-stranger",
    "A name does not make an object yours. What does, and where was that checked?",
);

/// Short timers, and a deadline so long that a probe which waits for it has waited for ever.
pub fn usual_settings(lab: &Lab) {
    lab.set_env("LAB_AVAILABLE_DELAY_MS", 150);
    lab.set_env("LAB_UNAVAILABLE_DELAY_MS", 300);
    lab.set_env("LAB_COPY_DELAY_MS", 150);
    lab.set_timer("LAB_RETRY_MS", TIMER);
    lab.set_env("LAB_MEMBER_TIMEOUT_MS", 120_000);
}

/// Shows in the timeline what each write did.
pub fn show_in_timeline(lab: &Lab) {
    lab.gloss::<Member>(finalizer_news);
    lab.gloss::<ConfigMap>(|write| (write.effect == Effect::Nothing).then(|| "no change".into()));
    lab.gloss::<Fleet>(|write| {
        finalizer_news(write).or(Some(in_words(&states(write.after.as_ref()?))))
    });
}

fn finalizer_news<K: Subject>(write: &Write<K>) -> Option<String> {
    let [before, after] =
        [write.before.as_ref()?, write.after.as_ref()?].map(|it| it.finalizers().len());
    (before != after).then(|| if before < after { "finalizer on" } else { "finalizer off" }.into())
}

fn states(fleet: &Fleet) -> Vec<(String, State)> {
    fleet.reports().into_iter().map(|(member, report)| (member, report.state)).collect()
}

fn in_words(states: &[(String, State)]) -> String {
    let each: Vec<_> = states.iter().map(|(member, state)| format!("{member} {state:?}")).collect();
    if each.is_empty() { "no member".into() } else { each.join(", ") }
}

pub fn placement(by: &str, members: &[&str]) -> Placement {
    Placement { by: by.to_owned(), members: members.iter().map(ToString::to_string).collect() }
}

/// A Fleet that is not in the cluster yet.
pub fn new_fleet(lab: &Lab, members: &[&str]) -> Fleet {
    let template = json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": { "value": lab.random_name("v") } });
    let placements = vec![placement("scheduler", members)];
    Fleet::new(&lab.random_name("f"), FleetSpec { template, placements, overrides: Vec::new() })
}

/// Creates a Fleet, and returns its name.
pub async fn add(lab: &Lab, members: &[&str]) -> Outcome<String> {
    Ok(lab.create(new_fleet(lab, members)).await?.name_any())
}

/// Puts a new value in the template, and returns it.
pub async fn change_template(lab: &Lab, name: &str) -> Outcome<String> {
    let value = lab.random_name("v");
    let change = |fleet: &mut Fleet| fleet.spec.template["data"]["value"] = json!(value);
    lab.edit_saying(name, "a new template", change).await?;
    Ok(value)
}

/// Changes a copy behind the controller's back.
pub async fn tamper(lab: &Lab, member: &str, name: &str) -> Outcome {
    let value = lab.random_name("drift");
    let change = |copy: &mut ConfigMap| {
        copy.data.get_or_insert_default().insert("value".into(), value.clone());
    };
    lab.member(member).edit(name, change).await.map(drop)
}

/// Takes a name in a member for an object that the probe must leave alone.
pub async fn plant_stranger(lab: &Lab, member: &str, name: &str) -> Outcome {
    let stranger = ConfigMap { metadata: meta(name, &[]), ..ConfigMap::default() };
    let uid = lab.member(member).create(stranger).await?.uid().unwrap_or_default();
    lab.never_write::<ConfigMap>(TOUCHED_A_STRANGER, move |write| {
        let did = write.past_tense_verb();
        let Write { name, cluster, .. } = write;
        (write.uid == uid && write.effect != Effect::Nothing).then(|| {
            format!("At {{at}} your probe {did} {name} in {cluster}, which it had not made.")
        })
    });
    Ok(())
}

/// Forbids every write to these copies, each given by its Fleet and its member, even a write that
/// changes nothing.
pub fn never_rewrite(lab: &Lab, copies: &[(&str, &'static str)]) -> InvariantId {
    let copies: Vec<_> = copies.iter().map(|(name, member)| (name.to_string(), *member)).collect();
    lab.never_write::<ConfigMap>(REWROTE_UNCHANGED, move |write| {
        let is_it =
            |(name, member): &&(String, &str)| write.name == *name && write.cluster == *member;
        copies.iter().find(is_it).map(|(name, member)| {
            format!("At {{at}} your probe wrote {name} to {member}, which had it already.")
        })
    })
}

/// The object of this name in a member, if it has the label of a copy.
pub async fn copy_in(lab: &Lab, member: &str, name: &str) -> Outcome<Option<ConfigMap>> {
    let found = lab.member(member).get::<ConfigMap>(name).await?;
    Ok(found.filter(|copy| copy.labels().contains_key(COPIES)))
}

pub async fn has_no_copy(lab: &Lab, member: &str, name: &str) -> Outcome<Progress> {
    let gone = copy_in(lab, member, name).await?.is_none();
    done_or(gone, Mismatch::about(name, format!("The copy of {name} was still in {member}")))
}

/// Whether a member's copy has just this data.
pub async fn holds(lab: &Lab, member: &str, name: &str, wanted: &Value) -> Outcome<Progress> {
    Ok(compare(member, name, copy_in(lab, member, name).await?.as_ref(), wanted))
}

fn compare(member: &str, name: &str, copy: Option<&ConfigMap>, wanted: &Value) -> Progress {
    match copy.map(|copy| json!(copy.data)) {
        None => Err(Mismatch::about(
            name,
            format!("In {member} there was no {name} with the label {COPIES}"),
        )),
        Some(data) => has_data(&format!("The copy of {name} in {member}"), &data, wanted)
            .map_err(|it| Mismatch::about(name, it.message)),
    }
}

async fn stored(lab: &Lab, name: &str) -> Outcome<Fleet> {
    Ok(lab.get(name).await?.ok_or_else(|| anyhow::anyhow!("the Fleet {name} has vanished"))?)
}

/// Whether a member's copy has the data of the template.
pub async fn holds_template(lab: &Lab, member: &str, name: &str) -> Outcome<Progress> {
    holds(lab, member, name, &stored(lab, name).await?.spec.template["data"]).await
}

/// Whether the status describes the latest generation, and says just this.
pub async fn reports(lab: &Lab, name: &str, wanted: &[(&str, State)]) -> Outcome<Progress> {
    Ok(says(&stored(lab, name).await?, wanted))
}

fn says(fleet: &Fleet, wanted: &[(&str, State)]) -> Progress {
    let wanted: Vec<_> =
        wanted.iter().map(|(member, state)| (member.to_string(), *state)).collect();
    let (name, said, wanted) = (fleet.name_any(), in_words(&states(fleet)), in_words(&wanted));
    let observed = fleet.status.as_ref().and_then(|status| status.observed_generation);
    if said != wanted {
        Err(Mismatch::about(
            &name,
            format!("The status of {name} said \"{said}\", and not \"{wanted}\""),
        ))
    } else {
        has_field(&name, "status.observedGeneration", observed, fleet.metadata.generation)
    }
}

/// Whether a Fleet with no overrides is copied to just these members, reported and recorded.
async fn is_synced(lab: &Lab, name: &str, members: &[&str]) -> Outcome<Progress> {
    let (fleet, mut versions) = (stored(lab, name).await?, Vec::new());
    for member in members {
        let copy = copy_in(lab, member, name).await?;
        if let Err(complaint) = compare(member, name, copy.as_ref(), &fleet.spec.template["data"]) {
            return Ok(Err(complaint));
        }
        versions.push((*member, copy.and_then(|copy| copy.resource_version())));
    }
    let synced: Vec<_> = members.iter().map(|member| (*member, State::Synced)).collect();
    if let Err(complaint) = says(&fleet, &synced) {
        return Ok(Err(complaint));
    }
    let record = lab.get::<PropagatedVersion>(name).await?.map(|it| it.spec).unwrap_or_default();
    versions.retain(|(member, version)| {
        record.members.get(*member).map(|it| &it.copy) != version.as_ref()
    });
    Ok(versions.first().map_or(Ok(()), |(member, _)| {
        Err(Mismatch::about(
            name,
            format!("The PropagatedVersion {name} lacked the version of the copy in {member}"),
        ))
    }))
}

/// Waits until each of these Fleets, which have no overrides, is synced to just these members.
pub async fn settle(lab: &Lab, rule: Rule, names: &[&str], members: &[&str]) -> Outcome {
    for name in names {
        eventually(lab, rule, async || is_synced(lab, name, members).await).await?;
    }
    Ok(())
}

/// An "eventually" that allows for a delay, and then for a whole pass.
pub async fn eventually(
    lab: &Lab,
    rule: Rule,
    check: impl AsyncFnMut() -> Outcome<Progress>,
) -> Outcome {
    lab.eventually_after(A_PASS, rule, check).await
}

/// Starts the probe with no fault in play, and waits until these Fleets are synced. Its pace is
/// the time to its first write: the rest is a chain of requests, which measures the machine.
pub async fn measure_reaction_time(lab: &Lab, names: &[&str], members: &[&str]) -> Outcome {
    let started = lab.start_probe().await?;
    let has_written = async || {
        let writes = lab.requests(started, &Filter::all().writes());
        done_or(!writes.is_empty(), "Your probe had written nothing")
    };
    lab.measure_reaction_time(started, NOT_SYNCED, has_written).await?;
    settle(lab, NOT_SYNCED, names, members).await
}
