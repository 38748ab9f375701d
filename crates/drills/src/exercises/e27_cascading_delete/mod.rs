//! The checker's script for exercise 27.
//!
//! A Fleet is a custom resource in a host cluster. The probe (the learner's controller) copies its
//! template, a ConfigMap, to the member clusters (`east`, `west`) that its placements name. The
//! script deletes Fleets and member clusters while a member is down, a delete is slow, or a create
//! is in flight. The probe's finalizers must leave no copy behind, unless the Fleet asks to orphan
//! its copies.

mod checks;
mod leaving;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::fleet::{Fleet, PropagatedVersion};
use proxy::Outage;

use crate::{
    models::fleets::{self, BOTH, EAST, NOT_SYNCED, WEST},
    story::*,
};
use checks::{COPY_KEPT, Guard};

pub const DRILL: Drill = Drill {
    grants: fleets::GRANTS,
    topology: Topology::Fleet,
    marks: fleets::MARKS,
    ..Drill::new(27, |lab| Box::pin(run(lab)))
};

const RECORD_KEPT: Rule = Rule::new(
    "record-kept",
    "Once the finalizer is off, nothing will wake your controller for that name again.",
);

const SWEEP: Sweep = Sweep {
    model: fleets::MODEL,
    workloads: fleets::DELETING,
    faults: &[FaultKind::Outage, FaultKind::Race],
    retry_delay: fleets::TIMER,
};

async fn run(lab: &Lab) -> Outcome {
    fleets::usual_settings(lab);
    fleets::show_in_timeline(lab);
    lab.set_env("LAB_WORKERS", 1);
    lab.set_env("LAB_DELETION_WORKERS", 1);

    lab.scene("A Fleet comes and goes");
    lab.join(EAST).await?;
    lab.join(WEST).await?;
    let first = &fleets::add(lab, BOTH).await?;
    fleets::measure_reaction_time(lab, &[first]).await?;
    lab.delete::<Fleet>(first).await?;
    Guard::fleet(lab, first).goes().await?;

    while_east_is_down(lab).await?;
    copies_that_stay(lab).await?;
    killed_in_mid_create(lab).await?;
    leaving::run(lab).await?;

    lab.clear_invariants_and_faults();
    lab.scene("An orphaning Fleet is deleted, whose copy in east has gone");
    lab.join(EAST).await?;
    let name = &checks::add_orphaning(lab, &[EAST]).await?;
    lab.kill_probe().await?;
    lab.member(EAST).delete::<ConfigMap>(name).await?;
    lab.delete::<Fleet>(name).await?;
    lab.start_probe().await?;
    Guard::fleet(lab, name).goes().await?;
    SWEEP.run(lab).await
}

async fn while_east_is_down(lab: &Lab) -> Outcome {
    lab.scene("One Fleet is in both members, and another in west alone");
    let (wide, narrow) = (&fleets::add(lab, BOTH).await?, &fleets::add(lab, &[WEST]).await?);
    fleets::settle(lab, NOT_SYNCED, &[wide]).await?;
    fleets::settle(lab, NOT_SYNCED, &[narrow]).await?;
    lab.wait_until_idle().await;

    lab.scene("A Fleet is deleted while east is down");
    let (outage, guard) = (lab.cut_off(EAST, Outage::Refusing), Guard::fleet(lab, wide));
    lab.report_ready(EAST, false).await?;
    lab.delete::<Fleet>(wide).await?;
    guard.stays_until(COPY_KEPT, async || fleets::has_no_copy(lab, WEST, wide).await).await?;
    guard.stays().await?;

    lab.scene("A Fleet that was never in east is deleted too");
    lab.delete::<Fleet>(narrow).await?;
    Guard::fleet(lab, narrow).goes().await?;
    lab.kill_probe().await?;

    lab.scene("east is back, and its list of copies is slow");
    outage.release();
    lab.report_ready(EAST, true).await?;
    let list = lab.hold_list_in::<ConfigMap>(EAST);
    lab.start_probe().await?;
    guard.stays().await?;
    list.release();
    guard.goes().await?;
    if lab.get::<PropagatedVersion>(wide).await?.is_some() {
        let message = format!("The Fleet {wide} was gone, and its PropagatedVersion was not.");
        return Err(lab.fail(RECORD_KEPT, message, &[]));
    }
    Ok(())
}

async fn copies_that_stay(lab: &Lab) -> Outcome {
    lab.scene("A Fleet orphans its copies");
    let name = &checks::add_orphaning(lab, BOTH).await?;
    checks::never_delete_orphan(lab, name);
    lab.delete::<Fleet>(name).await?;
    Guard::fleet(lab, name).goes().await?;

    lab.scene("In east the name is somebody else's, and in west the copy is slow to go");
    let fleet = fleets::new_fleet(lab, BOTH);
    let (name, guard) = (&fleet.name_any(), Guard::fleet(lab, &fleet.name_any()));
    fleets::plant_stranger(lab, EAST, name).await?;
    lab.create(fleet).await?;
    fleets::eventually(lab, NOT_SYNCED, async || fleets::holds_template(lab, WEST, name).await)
        .await?;
    checks::pin_copy(lab, name, true).await?;
    lab.delete::<Fleet>(name).await?;
    guard.stays_until(COPY_KEPT, async || checks::is_being_deleted(lab, name).await).await?;
    guard.stays().await?;
    checks::pin_copy(lab, name, false).await?;
    guard.goes().await
}

async fn killed_in_mid_create(lab: &Lab) -> Outcome {
    lab.scene("The probe is killed before it hears that a copy was made");
    let fleet = fleets::new_fleet(lab, &[EAST]);
    let name = &fleet.name_any();
    let write = requests_for::<ConfigMap>().writes().on(EAST).named(name);
    let reply = lab.hold_reply(write, 0, &format!("a write of {name} to east"));
    lab.create(fleet).await?;
    reply.fired().await?;
    lab.kill_probe().await?;
    reply.release_quietly();
    lab.edit_saying(name, "no placements", |fleet: &mut Fleet| fleet.spec.placements.clear())
        .await?;
    lab.delete::<Fleet>(name).await?;
    lab.start_probe().await?;
    Guard::fleet(lab, name).goes().await
}
