//! Scenes of exercise 27 that delete and recreate Member objects, which represent member clusters.
//! A Fleet is a custom resource in a host cluster. The probe (the learner's controller) copies its
//! template, a ConfigMap, to the member clusters (`east`, `west`) that its placements name. When a
//! Member is deleted, the probe must delete that cluster's copies only if the Member has the
//! cascade annotation.

use k8s_openapi::api::core::v1::{ConfigMap, Event};
use kube::ResourceExt;
use probe::fleet::{CASCADE, Member, WAIT_FOR_CASCADING_DELETE, WAIT_FOR_CASCADING_DELETE_ERROR};
use proxy::Outage;

use super::checks::{self, COPY_KEPT, Guard};
use crate::{
    models::fleets::{self, BOTH, EAST, NOT_SYNCED, TIMER, WEST},
    story::*,
};

const EMPTIED_UNASKED: Rule = Rule::new(
    "emptied-unasked",
    "Its Member did not have the annotation lab.example/cascade. What may still be running on that cluster?",
);
const WROTE_BEFORE_FINALIZER: Rule = Rule::new(
    "wrote-before-finalizer",
    "Had the Member been deleted at {at}, what would have kept it until that copy was dealt with?",
);
const SYNCING_STARVED: Rule = Rule::new(
    "syncing-starved",
    "There is one worker for Fleets, and a delete in west is hanging. Who sent that delete, or waits for it?",
);
const NO_EVENT: Rule = Rule::new(
    "no-event",
    "Somebody's `kubectl delete` is hanging, and `kubectl describe` should tell them why.",
);

pub async fn run(lab: &Lab) -> Outcome {
    lab.scene("west leaves, and asks for no cascade");
    let (plain, orphan) =
        (&fleets::add(lab, BOTH).await?, &checks::add_orphaning(lab, BOTH).await?);
    fleets::settle(lab, NOT_SYNCED, &[plain]).await?;
    checks::never_delete_orphan(lab, orphan);
    let untouched = lab.never_write::<ConfigMap>(EMPTIED_UNASKED, |write| {
        let did = if write.effect == Effect::Deleted { "deleted" } else { "unlabelled" };
        let is_copy = |it: &ConfigMap| it.labels().contains_key(probe::fleet::COPIES);
        (write.cluster == WEST && !write.after.as_ref().is_some_and(is_copy))
            .then(|| format!("At {{at}} your probe {did} {} in west.", write.name))
    });
    lab.delete::<Member>(WEST).await?;
    checks::member_goes(lab, WEST).await?;
    fleets::settle(lab, NOT_SYNCED, &[plain, orphan]).await?;
    lab.stop_enforcing(untouched);

    lab.scene("west joins again, and its finalizer is slow");
    fleets::change_template(lab, plain).await?;
    let early = lab.never_write::<ConfigMap>(WROTE_BEFORE_FINALIZER, |write| {
        (write.cluster == WEST).then(|| {
            format!(
                "At {{at}} your probe wrote {} to west, whose Member had no finalizer.",
                write.name
            )
        })
    });
    let gate =
        lab.gate(requests_for::<Member>().writes().named(WEST), "a finalizer for the Member west");
    lab.join(WEST).await?;
    gate.fired().await?;
    lab.wait_hold_time().await?;
    lab.stop_enforcing(early);
    gate.release();
    fleets::settle(lab, NOT_SYNCED, &[plain, orphan]).await?;

    cascade(lab, plain).await?;
    with_a_write_under_way(lab).await?;
    while_down(lab, plain).await
}

async fn cascade(lab: &Lab, name: &str) -> Outcome {
    lab.scene("west leaves with a cascade, and its deletes hang");
    fleets::plant_stranger(lab, WEST, &lab.random_name("theirs")).await?;
    checks::pin_copy(lab, name, true).await?;
    let deletes = requests_for::<ConfigMap>().and(|request| request.verb.deletes()).on(WEST);
    let (gate, guard) = (lab.gate(deletes.clone(), "a delete to west"), Guard::member(lab, WEST));
    let member = leave_with_cascade(lab, WEST).await?;
    let is_parked = async || done_or(!gate.hits().is_empty(), "Your probe had sent west no delete");
    guard.stays_until(COPY_KEPT, is_parked).await?;
    lab.let_time_pass(TIMER).await?;
    fleets::change_template(lab, name).await?;
    guard
        .stays_until(SYNCING_STARVED, async || fleets::holds_template(lab, EAST, name).await)
        .await?;

    lab.scene("The deletes fail, and then one copy is slow to go");
    let refusal = lab.refuse(deletes, INTERNAL_ERROR, "deletes in west");
    gate.release();
    let is_announced = async |reason, words| has_event(lab, &member, reason, words).await;
    guard
        .stays_until(NO_EVENT, async || is_announced(WAIT_FOR_CASCADING_DELETE_ERROR, "").await)
        .await?;
    refusal.release();
    guard.stays_until(COPY_KEPT, async || checks::is_being_deleted(lab, name).await).await?;
    guard
        .stays_until(NO_EVENT, async || is_announced(WAIT_FOR_CASCADING_DELETE, name).await)
        .await?;
    checks::pin_copy(lab, name, false).await?;
    guard.goes().await
}

async fn with_a_write_under_way(lab: &Lab) -> Outcome {
    lab.scene("east leaves with a cascade, while a new copy is on its way");
    let fleet = fleets::new_fleet(lab, &[EAST]);
    let write = requests_for::<ConfigMap>().writes().on(EAST).named(&fleet.name_any());
    let (gate, guard) = (lab.gate_next(write, "the new copy to east"), Guard::member(lab, EAST));
    lab.create(fleet).await?;
    let parked = gate.fired().await?;
    leave_with_cascade(lab, EAST).await?;
    guard.stays().await?;
    gate.release();
    fleets::eventually(lab, NOT_SYNCED, async || {
        done_or(lab.reply_to(parked).is_some(), "east had not answered")
    })
    .await?;
    guard.goes().await
}

async fn while_down(lab: &Lab, name: &str) -> Outcome {
    lab.scene("west joins once more, goes down, and leaves with a cascade");
    lab.join(WEST).await?;
    fleets::settle(lab, NOT_SYNCED, &[name]).await?;
    let (_outage, guard) = (lab.cut_off(WEST, Outage::Refusing), Guard::member(lab, WEST));
    lab.report_ready(WEST, false).await?;
    let member = leave_with_cascade(lab, WEST).await?;
    guard
        .stays_until(NO_EVENT, async || {
            has_event(lab, &member, WAIT_FOR_CASCADING_DELETE, "").await
        })
        .await?;
    guard.stays().await?;
    lab.edit_saying(WEST, "no cascade after all", |it: &mut Member| it.annotations_mut().clear())
        .await?;
    checks::member_goes(lab, WEST).await
}

async fn leave_with_cascade(lab: &Lab, name: &str) -> Outcome<Member> {
    let ask =
        |member: &mut Member| drop(member.annotations_mut().insert(CASCADE.into(), "true".into()));
    let member = lab.edit_saying(name, "asks for a cascade", ask).await?;
    lab.delete::<Member>(name).await?;
    Ok(member)
}

async fn has_event(lab: &Lab, member: &Member, reason: &str, words: &str) -> Outcome<Progress> {
    let says_so = |event: &Event| {
        event.involved_object.uid == member.uid()
            && event.reason.as_deref() == Some(reason)
            && event.message.as_deref().unwrap_or_default().contains(words)
    };
    let naming = if words.is_empty() { String::new() } else { format!(" that names {words}") };
    let complaint = format!("The Member {} had no {reason} event{naming}", member.name_any());
    done_or(lab.list::<Event>("").await?.iter().any(says_so), complaint)
}
