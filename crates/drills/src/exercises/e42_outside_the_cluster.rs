//! The drill (test script) for exercise 42: a resource outside the cluster.
//!
//! The probe (the learner's controller) keeps one disk in the lab's cloud for each Volume. The script
//! hides the outcome of a create, and then edits or deletes the Volume. No disk may be duplicated or
//! leaked. It also delays a deletion, and changes disks behind the probe's back.

use std::time::Duration;

use anyhow::Context;
use lab::name_of;
use probe::cloud::{Volume, VolumeSpec};
use proxy::Filter;
use serde_json::json;
use trace::{CLOUD, Verb};

use crate::{
    models::volumes::{self, DISK, DISK_LEAKED, MODEL, RETRY},
    scenes::timeouts,
    script::*,
};

pub const DRILL: Drill = Drill {
    has_cloud: true,
    grants: &[Grant::within_namespace("lab.example", "volumes")],
    ..Drill::new(42, |lab| Box::pin(run(lab)))
};

const VOLUME_STUCK: FindingType = FindingType::new(
    "volume-stuck",
    "No fault was active by then. Unless a second disk explains this, what did the last reconcile find, and what triggers the next?",
);
const DRIFT_NOT_REPAIRED: FindingType = FindingType::new(
    "drift-not-repaired",
    "The cloud has no watch. When does your probe look at the disk again, and what does it make of the answer?",
);

const POLL: Duration = Duration::from_millis(400);
const CREATE: &str = "the create of a disk";

pub(super) const SWEEP: Sweep = Sweep {
    model: MODEL,
    workloads: volumes::WORKLOADS,
    faults: &[FaultKind::Outage, FaultKind::LoseReply, FaultKind::Race],
    retry_delay: RETRY,
};

async fn run(lab: &Lab) -> Outcome {
    volumes::configure(lab);
    volumes::enforce_lifetimes(lab);
    let first = &new_volume(lab, "A Volume is created, with no fault").await?;
    start_probe_and_time_it(lab, VOLUME_STUCK, async || MODEL.check(lab, first).await).await?;
    SWEEP.start_generated_cases(lab, volumes::generator());
    resize(lab, first).await?;
    expect(lab, first, VOLUME_STUCK).await?;

    let lost = lab.lose_next_reply(creates(), CREATE);
    let name = &new_volume(lab, "The create succeeds, and its reply is lost").await?;
    lost.fired().await?;
    expect(lab, name, VOLUME_STUCK).await?;

    let reply = lab.hold_reply(creates(), 0, CREATE);
    let name =
        &new_volume(lab, "The probe dies before the reply, and the Volume is resized").await?;
    restart_at(lab, name, &reply, resize(lab, name)).await?;

    let reply = lab.hold_reply(creates(), 0, CREATE);
    let name =
        &new_volume(lab, "The probe dies before the reply, and the Volume is deleted").await?;
    restart_at(lab, name, &reply, lab.delete::<Volume>(name)).await?;

    let request = lab.hold_next_request(creates(), CREATE);
    let name = &new_volume(lab, "The create arrives after the Volume is deleted").await?;
    let late = restart_at(lab, name, &request, lab.delete::<Volume>(name)).await?;
    request.release();
    lab.wait_for_reply(late).await?;
    expect(lab, name, DISK_LEAKED).await?;

    drift(lab).await?;
    slow_deletion(lab, first).await?;
    SWEEP.run(lab).await
}

async fn drift(lab: &Lab) -> Outcome {
    lab.kill_probe().await?;
    lab.set_env_millis("LAB_POLL_MS", POLL);
    let name = &new_volume(lab, "Someone resizes the disk, and then deletes it").await?;
    lab.start_probe().await?;
    expect(lab, name, VOLUME_STUCK).await?;
    // From now on the list shows this disk, and it will still show it after its deletion.
    lab.move_clock([Duration::from_secs(61)]).await?;
    lab.cloud().edit(DISK.plural, &disk_of(lab, name).await?, &json!({ "gigabytes": 3 }))?;
    expect(lab, name, DRIFT_NOT_REPAIRED).await?;
    lab.cloud().remove(DISK.plural, &disk_of(lab, name).await?)?;
    expect(lab, name, DRIFT_NOT_REPAIRED).await?;

    lab.scene("The disk is deleted while the Volume watch is held");
    // The lost reply causes a retry, which reads the stale Volume.
    let (watch, lost) = (lab.hold_watch::<Volume>(), lab.lose_next_reply(creates(), CREATE));
    lab.cloud().remove(DISK.plural, &disk_of(lab, name).await?)?;
    lab.let_time_pass(POLL * 3 + lab.time_to_react()).await?;
    watch.release();
    lost.fired().await?;
    expect(lab, name, DRIFT_NOT_REPAIRED).await?;

    lab.scene("The probe dies while it replaces the disk, and the Volume is deleted");
    let reply = lab.hold_reply(creates(), 0, CREATE);
    lab.cloud().remove(DISK.plural, &disk_of(lab, name).await?)?;
    lab.set_env_millis("LAB_POLL_MS", Duration::from_hours(1));
    restart_at(lab, name, &reply, lab.delete::<Volume>(name)).await?;
    Ok(())
}

async fn slow_deletion(lab: &Lab, name: &str) -> Outcome {
    lab.scene("The cloud is slow to delete a disk");
    let held = lab.cloud().hold_deletions().await;
    lab.delete::<Volume>(name).await?;
    timeouts::let_an_hour_pass(lab).await?;
    drop(held);
    timeouts::expect_recovery(lab, VOLUME_STUCK, async || {
        MODEL.check_with(lab, name, MODEL.wanted).await
    })
    .await?;
    // The watch may be backing off after that hour.
    lab.kill_probe().await?;
    lab.start_probe().await.map(drop)
}

fn creates() -> Filter {
    Filter::all().on(CLOUD).verb(Verb::Create)
}

/// Begins a scene with a new Volume, and returns its name.
async fn new_volume(lab: &Lab, scene: &str) -> Outcome<String> {
    lab.scene(scene);
    let name = lab.random_name("v");
    MODEL.invariants.iter().for_each(|invariant| _ = invariant.enforce_for(lab, &name));
    lab.create(Volume::new(&name, VolumeSpec { gigabytes: 10 })).await?;
    Ok(name)
}

async fn resize(lab: &Lab, name: &str) -> Outcome {
    lab.edit_with_caption(name, "20 gigabytes", |it: &mut Volume| it.spec.gigabytes = 20)
        .await
        .map(drop)
}

/// Kills the probe when `fault` fires, makes a `change` to the Volume while it is down, and waits for
/// the desired state. Returns the request that met the fault. A sweep does not reach the code that
/// recovers, so here its first request of each sort to the cloud is refused.
async fn restart_at(
    lab: &Lab,
    name: &str,
    fault: &InjectedFault<'_>,
    change: impl Future<Output = Outcome>,
) -> Outcome<trace::EventId> {
    let request = fault.fired().await?;
    lab.kill_probe().await?;
    change.await?;
    let refusals = [Verb::Create, Verb::Get, Verb::Patch, Verb::Delete]
        .map(|verb| lab.refuse_next(Filter::all().on(CLOUD).verb(verb), INTERNAL_ERROR, ""));
    lab.start_probe().await?;
    expect(lab, name, VOLUME_STUCK).await?;
    refusals.into_iter().for_each(|refusal| _ = refusal.release_without_recording());
    Ok(request)
}

async fn disk_of(lab: &Lab, name: &str) -> Outcome<String> {
    let id = |view: &OwnerView| Some(name_of(volumes::disks(view).first()?).to_owned());
    Ok(MODEL.check_with(lab, name, id).await?.context("the disk has disappeared")?)
}

/// Waits for the desired state of a Volume, which may have been deleted.
async fn expect(lab: &Lab, name: &str, finding_type: FindingType) -> Outcome {
    let check = async || MODEL.check_with(lab, name, MODEL.wanted).await;
    lab.eventually_allowing(POLL + RETRY * 6, finding_type, check).await?;
    lab.wait_until_idle().await;
    Ok(())
}
