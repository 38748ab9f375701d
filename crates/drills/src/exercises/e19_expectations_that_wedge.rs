//! The drill (test script) for exercise 19: waiting for events that never come.
//!
//! A Pool is a custom resource that asks for a number of Pods, which the probe (the learner's
//! controller) creates and deletes. It tracks *expectations*: writes whose watch events it still
//! awaits. The script causes each outcome that no event follows (a 404, a refusal, a Pod that is
//! created and deleted while the watch is down). The probe must not wait forever (`wedged` in the
//! finding codes), and must still pass the scenes of exercise 18.
//!
//! `lab` is the test run, and each `FindingType` is a failure that it can report, with a hint.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use proxy::Refusal;

use super::e18_over_creation;
use crate::{
    models::pools::{self, POOL_STUCK, PoolFixture},
    script::*,
};

pub const DRILL: Drill =
    Drill { exercise: 19, script: |lab| Box::pin(run(lab)), ..e18_over_creation::DRILL };

const WEDGED_BY_404: FindingType = FindingType::new(
    "wedged-by-404",
    "Find the Pod that the drill deleted. Which event for that Pod is your probe waiting for, and \
     when was that event sent?",
);
const WEDGED_BY_REFUSAL: FindingType = FindingType::new(
    "wedged-by-refusal",
    "One write was refused, and the next would have been accepted. Which event does a refused \
     write cause?",
);
const WEDGED_BY_GAP: FindingType = FindingType::new(
    "wedged-by-gap",
    "A Pod was created and deleted within the gap, so no event or list will ever show it. What \
     ends the wait for that Pod, and what triggers a reconcile then?",
);

const OVER_QUOTA: Refusal = Refusal::new(403, "Forbidden", "exceeded quota");
/// An expectation timeout (`LAB_EXPECT_MS`) that never expires during the test.
const LONG_TIMEOUT: Duration = Duration::from_secs(300);
/// An expectation timeout that does expire. It is longer than kube's pause before a relist.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// Reruns each workload (a series of user actions) with a fault at each of the probe's requests in
/// turn, and checks the result against the model (the desired state and the invariants).
pub(super) const SWEEP: Sweep = Sweep {
    model: pools::MODEL,
    workloads: &[pools::CREATED, pools::EMPTIED, pools::STRAY_POD],
    faults: &[FaultKind::Outage, FaultKind::Race],
    retry_delay: pools::RETRY,
};

pub(super) fn configure(lab: &Lab) {
    lab.set_env_millis("LAB_EXPECT_MS", LONG_TIMEOUT);
}

async fn run(lab: &Lab) -> Outcome {
    configure(lab);
    let pool = PoolFixture::start(lab).await?;
    Sweep { model: pools::WITH_LATE_REPLACEMENT, ..SWEEP }
        .start_generated_cases(lab, pools::generator_with_adoption());
    not_found_then_event(lab, &pool).await?;
    let recoveries = [
        event_then_not_found(lab, &pool).await?,
        refusals(lab, &pool).await?,
        pod_missed_by_watch(lab, &pool).await?,
    ];

    // Hold the watch on Pods for longer than the slowest recovery. A probe that recovered only
    // because a fixed timeout expired then creates too many Pods.
    let hold = recoveries.into_iter().fold(lab.time_to_react(), Duration::max);
    restart(lab, LONG_TIMEOUT).await?;
    older_list(lab, &pool).await?;
    e18_over_creation::scenes(lab, &pool, hold).await?;
    SWEEP.run(lab).await
}

async fn not_found_then_event(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("A Pod is deleted while the Pool shrinks by one");
    let limits = [pool.create_at_most(0), pool.delete_at_most(0)];
    let watch = lab.hold_watch::<Pod>();
    let (delete, chosen) = pool.hold_a_delete().await?;
    lab.delete::<Pod>(&chosen).await?;
    delete.release();
    lab.give_probe_time_to_react().await?;
    watch.release();
    pool.expect_settled(POOL_STUCK).await?;
    limits.into_iter().for_each(|limit| lab.stop_enforcing(limit));
    Ok(())
}

/// Pauses a reconcile at its adoption of a stray (ownerless) Pod, and deletes the other Pods
/// meanwhile. The reconcile then deletes a Pod whose DELETED event has already arrived. Returns how
/// long the probe took to recover, as `refusals` and `pod_missed_by_watch` do.
async fn event_then_not_found(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome<Duration> {
    lab.scene("The event arrives before the delete is sent");
    let (since, old, stray) = (lab.next_event_id(), pool.pods().await?, pool.new_stray());
    let writes = requests_for::<Pod>().writes().named(&stray.name_any());
    let adoption =
        lab.hold_next_request(writes, &format!("a write that adopts {}", stray.name_any()));
    lab.create(stray).await?;
    let request = adoption.fired().await?;
    for pod in old {
        lab.delete::<Pod>(&pod.name_any()).await?;
    }
    pool.expect_pod_event(since, "DELETED").await?;
    lab.give_probe_time_to_react().await?;
    let released = adoption.release();
    lab.wait_for_reply(request).await?;
    lab.wait_until_idle().await;

    pool.scale_by(2).await?;
    pool.expect_settled(WEDGED_BY_404).await?;
    Ok(lab.since(released))
}

pub(super) async fn refusals(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome<Duration> {
    lab.scene("A create is refused, and then a delete");
    // The first create succeeds and its event is held, so the probe must keep that expectation when
    // the second create fails.
    let (limit, watch) = (pool.create_at_most(2), lab.hold_watch::<Pod>());
    let refusal = lab.refuse_after(pool.creates().await?, 1, OVER_QUOTA, "a second create");
    pool.scale_by(2).await?;
    // A probe may wait for each Pod's event before it creates the next.
    best_effort::wait_for(lab, || !refusal.hits().is_empty()).await?;
    lab.give_probe_time_to_react().await?;
    let released = watch.release();
    pool.expect_settled(WEDGED_BY_REFUSAL).await?;
    let after_create = lab.since(released);
    lab.stop_enforcing(limit);

    let refusal = lab.refuse_next(pool.deletes(), INTERNAL_ERROR, "a delete of a Pod");
    pool.scale_by(-2).await?;
    let refused = refusal.fired().await?;
    pool.expect_settled(WEDGED_BY_REFUSAL).await?;
    Ok(after_create.max(lab.since(refused)))
}

async fn pod_missed_by_watch(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome<Duration> {
    restart(lab, SHORT_TIMEOUT).await?;
    lab.scene("A Pod is created and deleted within a gap");
    let (since, watch) = (lab.next_event_id(), lab.hold_watch::<Pod>());
    pool.scale_by(1).await?;
    lab.delete::<Pod>(&pool.first_created(since).await?).await?;
    lab.expire_watch::<Pod>(watch).await?;
    lab.eventually_allowing(SHORT_TIMEOUT, WEDGED_BY_GAP, async || pool.is_correct().await).await?;
    let took = lab.since(since);
    pool.expect_settled(WEDGED_BY_GAP).await?;
    Ok(took)
}

/// Delivers a list that was taken before one of the probe's creates. The list lacks that Pod, so
/// the probe must keep waiting for it.
pub(super) async fn older_list(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("A Pod is created while a new list is held");
    let list = lab.hold_list::<Pod>();
    lab.expire_watch::<Pod>(lab.hold_watch::<Pod>()).await?;
    list.fired().await?;
    let (limit, watch) = (pool.create_at_most(1), lab.hold_watch::<Pod>());
    pool.scale_by(1).await?;
    lab.wait_until_idle().await;
    list.release();
    lab.give_probe_time_to_react().await?;
    watch.release();
    pool.expect_settled(POOL_STUCK).await?;
    lab.stop_enforcing(limit);
    Ok(())
}

async fn restart(lab: &Lab, timeout: Duration) -> Outcome {
    lab.kill_probe().await?;
    lab.scene(&format!("A restart, with LAB_EXPECT_MS={}", timeout.as_millis()));
    lab.set_env_millis("LAB_EXPECT_MS", timeout);
    let started = lab.start_probe().await?;
    pools::expect_pod_watch(lab, started).await
}
