//! The drill (test script) for exercise 18: creating too many Pods from a stale cache.
//!
//! A Pool is a custom resource that asks for a number of Pods, which the probe (the learner's
//! controller) creates and deletes. The script holds the watch on Pods, so that the probe's own
//! creates and deletes are missing from its cache, and then triggers another reconcile. The probe
//! must not create or delete too many Pods.
//!
//! `lab` is the test run, and a *scene* is a titled phase of it. `POOL_STUCK` is the failure that
//! it reports if the probe stops acting.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use probe::pool::Pool;

use crate::{
    models::{
        inputs::FALSE_STATUS,
        pools::{self, POOL_STUCK, PoolFixture},
    },
    script::*,
};

pub const DRILL: Drill = Drill {
    grants: &[Grant::PODS, Grant::within_namespace("lab.example", "pools")],
    ..Drill::new(18, |lab| Box::pin(run(lab)))
};

/// Just under the five minutes after which the ReplicaSet controller gives up on an event.
const LONGEST_LAG: Duration = Duration::from_mins(4);

const COUNTED_OLD_PODS: FindingType = FindingType::new(
    FALSE_STATUS.code,
    "The two Pools have the same name. Which field of an owner reference tells them apart?",
);

/// Reruns each workload (a series of user actions) with another change during each of the probe's
/// writes in turn, and checks the result against the model (the desired state and the invariants).
pub(super) const SWEEP: Sweep = Sweep {
    model: pools::MODEL,
    workloads: &[
        pools::CREATED,
        pools::CREATED_EMPTY,
        pools::EMPTIED,
        pools::PODS_DELETED,
        pools::SLOW_TO_STOP,
        pools::RECREATED,
    ],
    faults: &[FaultKind::Race],
    retry_delay: Duration::ZERO,
};

async fn run(lab: &Lab) -> Outcome {
    let pool = PoolFixture::start(lab).await?;
    // A replaced Pool loses its Pods, so a delete could get a 404. That is the subject of
    // chapter 19.
    Sweep { model: pools::WITH_LATE_REPLACEMENT, workloads: &[pools::EMPTIED], ..SWEEP }
        .start_generated_cases(lab, pools::generator());
    scenes(lab, &pool, lab.time_to_react()).await?;
    replace_unseen(lab, pool).await?;
    SWEEP.run(lab).await?;
    SWEEP.check_owner_deletion(lab, &[ObjectLocator::POD]).await
}

/// Runs the scenes (titled parts of the test) that exercise 19 also uses. `hold` is how long the
/// watch stays held before the second reconcile is triggered.
pub(super) async fn scenes(lab: &Lab, pool: &PoolFixture<'_>, hold: Duration) -> Outcome {
    event_before_reply(lab, pool).await?;
    grow_unseen(lab, pool, hold).await?;
    grow_half_seen(lab, pool).await?;
    shrink_unseen(lab, pool).await
}

/// Delivers the watch event for a write before the write's reply. This scene comes first because
/// the same race can also happen by chance in any later scene.
async fn event_before_reply(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("Each event arrives before the reply to its write");
    let steps = [(1, pool.creates().await?, "ADDED"), (-1, pool.deletes(), "DELETED")];
    for (change, writes, event) in steps {
        let (since, reply) = (lab.next_event_id(), lab.hold_reply(writes, 0, "a write to a Pod"));
        pool.scale_by(change).await?;
        let mismatch = "The Pool had been scaled, but your probe had not created or deleted a Pod";
        lab.eventually(POOL_STUCK, async || succeed_if(!reply.hits().is_empty(), mismatch)).await?;
        if lab.wait_for_reply(reply.hits()[0]).await?.succeeded() {
            pool.expect_pod_event(since, event).await?;
        }
        lab.wait_until_idle().await;
        reply.release();
        pool.expect_settled(POOL_STUCK).await?;
    }
    // Scale once more, to detect a probe that is still waiting for one of those events.
    pool.scale_by(-1).await?;
    pool.expect_settled(POOL_STUCK).await
}

async fn grow_unseen(lab: &Lab, pool: &PoolFixture<'_>, hold: Duration) -> Outcome {
    lab.scene("The Pool grows while the Pod watch is held");
    let (since, limit) = (lab.next_event_id(), pool.create_at_most(3));
    let watch = lab.hold_watch::<Pod>();
    pool.scale_by(2).await?;
    pool.first_created(since).await?;
    // Trigger the reconcile only after any sleep or short timeout in the probe has ended.
    lab.let_time_pass(hold).await?;
    if lab.can_move_clock("what its timeouts do when a watch is delayed for minutes") {
        lab.jump_clock(LONGEST_LAG).await?;
    }
    pool.scale_by(1).await?;
    lab.give_probe_time_to_react().await?;
    watch.release();
    pool.expect_settled(POOL_STUCK).await?;
    lab.stop_enforcing(limit);
    Ok(())
}

async fn grow_half_seen(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("One new Pod's event arrives, and the other's is held");
    let (since, limit) = (lab.next_event_id(), pool.create_at_most(3));
    let mismatch =
        "The Pool needed two more Pods, but your probe had not sent a create for each".to_owned();
    let second = lab.hold_request_after(1, pool.creates().await?, POOL_STUCK, mismatch);
    pool.scale_by(2).await?;
    second.fired().await?;
    // Cause a second event for the first Pod, to catch a probe that merely counts events.
    pool.raise_cost(&pool.first_created(since).await?).await?;
    let watch = lab.hold_watch::<Pod>();
    // Scale before releasing, so that the reconcile after the release uses the new size.
    pool.scale_by(1).await?;
    for edited in lab.list::<Pool>("").await? {
        lab.wait_until_delivered(&edited).await?;
    }
    lab.wait_until_idle().await;
    second.release();
    lab.give_probe_time_to_react().await?;
    watch.release();
    pool.expect_settled(POOL_STUCK).await?;
    lab.stop_enforcing(limit);
    Ok(())
}

async fn shrink_unseen(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("The Pool shrinks while the Pod watch is held");
    pool.set_pod_finalizers(true).await?;
    pool.scale_by(-1).await?;
    pool.expect_settled(POOL_STUCK).await?;

    let limits = [pool.create_at_most(0), pool.delete_at_most(1)];
    let (delete, chosen) = pool.hold_a_delete().await?;
    // The Terminating Pod now disappears. The probe must not take that event for the result of the
    // held delete.
    pool.set_pod_finalizers(false).await?;
    // Deleting the same Pod twice is harmless, so make the next reconcile prefer another.
    pool.raise_cost(&chosen).await?;
    let watch = lab.hold_watch::<Pod>();
    delete.release();
    lab.give_probe_time_to_react().await?;
    watch.release();
    pool.expect_settled(POOL_STUCK).await?;
    limits.into_iter().for_each(|limit| lab.stop_enforcing(limit));
    Ok(())
}

/// The old Pool's Pods stay in the probe's cache, with the new Pool's name in their owner references.
async fn replace_unseen(lab: &Lab, pool: PoolFixture<'_>) -> Outcome {
    lab.clear_invariants_and_faults();
    lab.scene("The Pool is replaced while the Pod watch is held");
    let (since, watch) = (lab.next_event_id(), lab.hold_watch::<Pod>());
    let pool = pool.replace().await?;
    let sent_a_pod = || !lab.writes::<Pod>(since).is_empty();
    best_effort::wait_for(lab, || sent_a_pod() || !lab.writes::<Pool>(since).is_empty()).await?;
    lab.give_probe_time_to_react().await?;
    let has_counted = |write: &Write<Pool>| {
        write.after.as_ref().and_then(|it| it.status.as_ref()).is_some_and(|it| it.replicas > 0)
    };
    let counted = lab.writes::<Pool>(since).into_iter().find(has_counted);
    if let Some(write) = counted.filter(|_| !sent_a_pod()) {
        let message = format!(
            "Your probe reported Pods for the new {}, which had none. Your probe's store held the Pods of the old Pool.",
            write.name
        );
        return Err(lab.fail(COUNTED_OLD_PODS, message, &[write.request]));
    }
    watch.release();
    pool.expect_settled(POOL_STUCK).await
}
