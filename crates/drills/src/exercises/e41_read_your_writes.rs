//! The drill (test script) for exercise 41: reading your own writes, by resourceVersion.
//!
//! The probe (the learner's controller) keeps the Pods of a Pool, as in exercises 18 and 19, but has
//! no timeout. The script repeats their stale caches. It then makes writes that no watch event will
//! ever show, so that only the version of a list, a bookmark or another Pod's event can end the wait.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use probe::pool::{Pool, PoolSpec};
use proxy::{Action, FaultRule};
use trace::Reply;

use super::{e18_over_creation as e18, e19_expectations_that_wedge as e19};
use crate::{
    models::pools::{self, POOL_STUCK, PoolFixture},
    script::*,
};

pub const DRILL: Drill = Drill { exercise: 41, script: |lab| Box::pin(run(lab)), ..e18::DRILL };

const LIST_IGNORED: FindingType = FindingType::new(
    "list-version-ignored",
    "No Pod in the new list has the version of your last write. What else says how recent the store is?",
);
const BOOKMARK_IGNORED: FindingType = FindingType::new(
    "bookmark-ignored",
    "Your last write was to a Pod outside the selector, so it has no event. What did the watch send \
     in its place, and what triggers a reconcile then?",
);
const OTHER_POOL_BLOCKED: FindingType = FindingType::new(
    "other-pool-blocked",
    "The store had every write for that Pool. Whose write was it waiting for?",
);
const NEVER_WOKEN: FindingType = FindingType::new(
    "never-woken",
    "Another Pool's Pod took the store past your last write. Which Pools does that event reconcile?",
);

pub(super) const SWEEP: Sweep = Sweep {
    model: pools::MODEL,
    workloads: &[pools::CREATED, pools::EMPTIED, pools::SLOW_TO_STOP],
    faults: &[FaultKind::Outage, FaultKind::Race],
    retry_delay: pools::RETRY,
};

async fn run(lab: &Lab) -> Outcome {
    lab.caption_writes_to::<Pod>(|write| {
        Some(format!("version {}", write.after.as_ref()?.resource_version()?))
    });
    let pool = PoolFixture::start(lab).await?;
    Sweep { model: pools::WITH_LATE_REPLACEMENT, ..SWEEP }
        .start_generated_cases(lab, pools::generator());
    e18::scenes(lab, &pool, lab.time_to_react()).await?;
    restart_on_a_stale_server(lab, &pool).await?;
    e19::refusals(lab, &pool).await?;
    gap(lab, &pool).await?;
    e19::older_list(lab, &pool).await?;

    lab.scene("A write is outside the selector, and a bookmark follows");
    if let Some(delete) = delete_outside_the_selector(lab, &pool).await? {
        lab.bookmark::<Pod>(delete.version.parse()?);
    }
    pool.expect_settled(BOOKMARK_IGNORED).await?;

    lab.scene("A write is outside the selector, and another Pool grows");
    delete_outside_the_selector(lab, &pool).await?;
    let other = lab.create(Pool::new(&lab.random_name("p"), PoolSpec { replicas: 1 })).await?;
    lab.eventually(OTHER_POOL_BLOCKED, async || pools::MODEL.check(lab, &other.name_any()).await)
        .await?;
    pool.expect_settled(NEVER_WOKEN).await?;
    SWEEP.run(lab).await
}

/// The new process remembers no write, so only a consistent list keeps it from repeating one.
async fn restart_on_a_stale_server(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.clear_invariants_and_faults();
    lab.scene("A restart, on a stale server");
    let (past, limit) = (lab.sync_watch_cache::<Pod>().await?, pool.create_at_most(1));
    pool.scale_by(1).await?;
    pool.expect_settled(POOL_STUCK).await?;
    lab.kill_probe().await?;
    let for_any_version = requests_for::<Pod>().lists().at_version("0");
    let stale = lab.inject(FaultRule::new(Action::OldSnapshot(past), for_any_version));
    let watch = lab.hold_watch::<Pod>();
    pools::expect_pod_watch(lab, lab.start_probe().await?).await?;
    lab.give_probe_time_to_react().await?;
    stale.release_without_recording();
    watch.release();
    pool.expect_settled(POOL_STUCK).await?;
    lab.stop_enforcing(limit);
    Ok(())
}

async fn gap(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("A Pod is created and deleted within a gap");
    let (since, watch) = (lab.next_event_id(), lab.hold_watch::<Pod>());
    pool.scale_by(1).await?;
    lab.delete::<Pod>(&pool.first_created(since).await?).await?;
    lab.expire_watch::<Pod>(watch).await?;
    lab.eventually_allowing(outages::MAX_BACKOFF, LIST_IGNORED, async || pool.is_correct().await)
        .await
}

/// Takes a Pod out of the Pool while the probe's delete of it is in flight, and asks for another Pod.
/// Returns the reply to the delete, unless the probe has gone on to write a newer version.
async fn delete_outside_the_selector(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome<Option<Reply>> {
    let (delete, chosen) = pool.hold_a_delete().await?;
    let (since, request) = (lab.next_event_id(), delete.hits()[0]);
    let release =
        |pod: &mut Pod| (pod.metadata.labels, pod.metadata.owner_references) = (None, None);
    lab.edit_with_caption(&chosen, "removes its label and owner", release).await?;
    pool.scale_by(1).await?;
    lab.wait_until_idle().await;
    delete.release();
    let reply = lab.wait_for_reply(request).await?;
    if reply.succeeded() {
        lab.caption(request, format!("version {}", reply.version));
    }
    lab.give_probe_time_to_react().await?;
    let has_gone_on = !lab.requests(since, &requests_for::<Pod>().writes()).is_empty();
    Ok((reply.succeeded() && !has_gone_on).then_some(reply))
}
