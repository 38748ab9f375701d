//! The drill (test script) for exercise 41: reading your own writes, by resourceVersion.
//!
//! The probe (the learner's controller) keeps the Pods of a Pool, as in exercises 18 and 19, but has
//! no timeout. The script repeats their stale caches. It then makes writes that no watch event will
//! ever show, so that only the version of a list, a bookmark or another Pod's event can end the wait.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use probe::pool::{PODS, Pool, PoolSpec};
use proxy::{Action, FaultRule};

use super::{e18_over_creation as e18, e19_expectations_that_wedge as e19};
use crate::{
    models::pools::{self, POOL_STUCK, PoolFixture},
    scenes::timeouts,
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

    lab.scene("More Pools are created");
    let new_pair = async || tokio::try_join!(new_pool(lab, POOL_STUCK), new_pool(lab, POOL_STUCK));
    let [first, second] = [new_pair().await?, new_pair().await?].map(<[String; 2]>::from);

    lab.scene("A new Pool follows two writes outside the selector");
    delete_outside_the_selector(lab, &first).await?;
    new_pool(lab, OTHER_POOL_BLOCKED).await?;
    expect_correct(lab, &first, NEVER_WOKEN).await?;

    lab.scene("A bookmark follows two writes outside the selector");
    if let Some(version) = delete_outside_the_selector(lab, &second).await? {
        lab.bookmark::<Pod>(version);
    }
    expect_correct(lab, &second, BOOKMARK_IGNORED).await?;

    an_hour_behind(lab, &pool).await?;
    SWEEP.run(lab).await
}

/// The probe remembers no write by then, so only a consistent list keeps it from repeating one.
async fn restart_on_a_stale_server(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.scene("A restart and a relist, on a stale server");
    let (past, limit) = (lab.sync_watch_cache::<Pod>().await?, pool.create_at_most(1));
    pool.scale_by(1).await?;
    pool.expect_settled(POOL_STUCK).await?;
    lab.kill_probe().await?;
    let for_any_version = requests_for::<Pod>().lists().at_version("0");
    let stale = lab.inject(FaultRule::new(Action::OldSnapshot(past), for_any_version));
    let watch = lab.hold_watch::<Pod>();
    pools::expect_pod_watch(lab, lab.start_probe().await?).await?;
    lab.give_probe_time_to_react().await?;
    let expired = lab.expire_watch::<Pod>(watch).await?;
    let watch = lab.hold_watch::<Pod>();
    let has_listed = || !lab.requests(expired, &requests_for::<Pod>().lists()).is_empty();
    lab.wait_at_most(outages::MAX_BACKOFF, has_listed).await?;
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

/// Takes the only Pod out of each of these Pools while the watch is held, and makes the probe delete
/// them. Only the second Pool grows again, so the first writes no Pod whose event could wake it.
/// Returns the version of the last delete, unless a newer write has followed.
async fn delete_outside_the_selector(lab: &Lab, pools: &[String; 2]) -> Outcome<Option<u64>> {
    let (since, watch) = (lab.next_event_id(), lab.hold_watch::<Pod>());
    for name in pools {
        for pod in lab.list::<Pod>(&format!("{PODS}={name}")).await? {
            let release =
                |it: &mut Pod| (it.metadata.labels, it.metadata.owner_references) = (None, None);
            lab.edit_with_caption(&pod.name_any(), "removes its label and owner", release).await?;
        }
    }
    for (name, replicas) in [(&pools[0], 0), (&pools[1], 0), (&pools[1], 1)] {
        let caption = format!("replicas {replicas}");
        lab.edit_with_caption(name, &caption, |it: &mut Pool| it.spec.replicas = replicas).await?;
        lab.give_probe_time_to_react().await?;
    }
    watch.release();
    lab.wait_until_idle().await;
    let mut latest = None;
    for (request, sent) in lab.requests(since, &requests_for::<Pod>().writes()) {
        if !sent.verb.deletes() {
            return Ok(None);
        }
        if let Ok(version) = lab.wait_for_reply(request).await?.version.parse::<u64>() {
            lab.caption(request, format!("version {version}"));
            latest = latest.max(Some(version));
        }
    }
    Ok(latest)
}

/// No timeout is long enough, because neither a watch nor a new list gets through.
async fn an_hour_behind(lab: &Lab, pool: &PoolFixture<'_>) -> Outcome {
    lab.clear_invariants_and_faults();
    lab.scene("The store of Pods stays behind for an hour");
    let (since, held) = (lab.next_event_id(), [lab.hold_watch::<Pod>(), lab.hold_list::<Pod>()]);
    pool.create_at_most(2);
    pool.scale_by(1).await?;
    pool.first_created(since).await?;
    timeouts::let_an_hour_pass(lab).await?;
    pool.scale_by(1).await?;
    // The watch of Pools may be backing off, so let its event arrive.
    lab.move_clock([Duration::from_secs(15); 4]).await?;
    held.into_iter().for_each(|fault| _ = fault.release());
    timeouts::expect_recovery(lab, POOL_STUCK, async || pool.is_correct().await).await
}

/// Creates a Pool, waits for its one Pod, and returns its name.
async fn new_pool(lab: &Lab, finding_type: FindingType) -> Outcome<String> {
    let name = [lab.random_name("p")];
    lab.create(Pool::new(&name[0], PoolSpec { replicas: 1 })).await?;
    expect_correct(lab, &name, finding_type).await?;
    Ok(name[0].clone())
}

async fn expect_correct(lab: &Lab, pools: &[String], finding_type: FindingType) -> Outcome {
    for name in pools {
        let check = async || pools::MODEL.check(lab, name).await;
        lab.eventually_allowing(pools::RETRY, finding_type, check).await?;
    }
    lab.wait_until_idle().await;
    Ok(())
}
