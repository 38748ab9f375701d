//! Tests a Pool controller. It exits with 0 if the controller keeps its contract.

mod cluster;

use anyhow::{Context, Result, ensure};
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams},
};
use probe::{harness::Harness, pool::Pool};

use cluster::Cluster;

#[tokio::main]
async fn main() -> Result<()> {
    let (cluster, harness) = (&Cluster::connect().await?, &mut Harness::connect());
    let pool = &cluster.scale("web", 3).await?;
    expect_size(pool, 3, cluster, harness).await.context("a new Pool")?;
    cluster.scale("web", 1).await?;
    expect_size(pool, 1, cluster, harness).await.context("scaled down")?;

    replaces_a_pod(pool, cluster, harness).await.context("a deleted Pod")?;
    spares_other_pods(pool, cluster, harness).await.context("someone else's Pod")?;
    retries(pool, cluster, harness).await.context("a refused write")?;
    allows_for_lag(pool, cluster, harness).await.context("a delayed watch")?;
    survives_a_restart(pool, cluster, harness).await.context("a restart")
}

// ANCHOR: expect
async fn expect_size(
    pool: &Pool,
    size: u16,
    cluster: &Cluster,
    harness: &mut Harness,
) -> Result<()> {
    harness.settle().await;
    let pods = cluster.pods_of(pool).await?;
    ensure!(pods.len() == usize::from(size), "wanted {size} Pods, and found {pods:?}");
    let status = cluster.pools.get(&pool.name_any()).await?.status;
    ensure!(status.as_ref().is_some_and(|it| it.replicas == size), "the status is {status:?}");
    Ok(())
}
// ANCHOR_END: expect

async fn replaces_a_pod(pool: &Pool, cluster: &Cluster, harness: &mut Harness) -> Result<()> {
    for name in cluster.pods_of(pool).await? {
        cluster.pods.delete(&name, &DeleteParams::default()).await?;
    }
    expect_size(pool, 1, cluster, harness).await
}

async fn spares_other_pods(pool: &Pool, cluster: &Cluster, harness: &mut Harness) -> Result<()> {
    let mut other = pool.pod("other");
    other.metadata.owner_references = None;
    let created = cluster.pods.create(&PostParams::default(), &other).await?;
    expect_size(pool, 1, cluster, harness).await?;
    ensure!(cluster.pods.get_opt("other").await? == Some(created), "it was changed or deleted");
    Ok(())
}

// ANCHOR: faults
async fn retries(pool: &Pool, cluster: &Cluster, harness: &mut Harness) -> Result<()> {
    harness.refuse_next_pod_write().await;
    // Make only one change. A second would trigger a reconcile, and so hide a missing retry.
    cluster.scale(&pool.name_any(), 2).await?;
    expect_size(pool, 2, cluster, harness).await
}

async fn allows_for_lag(pool: &Pool, cluster: &Cluster, harness: &mut Harness) -> Result<()> {
    harness.hold_pod_watch().await;
    for size in [3, 4] {
        cluster.scale(&pool.name_any(), size).await?;
        harness.settle().await;
    }
    // Look before the release, after which even a wrong controller deletes its extra Pods.
    let pods = cluster.pods_of(pool).await?;
    ensure!(pods.len() <= 4, "wanted at most 4 Pods, and found {pods:?}");
    harness.release_pod_watch().await;
    expect_size(pool, 4, cluster, harness).await
}

async fn survives_a_restart(pool: &Pool, cluster: &Cluster, harness: &mut Harness) -> Result<()> {
    let before = cluster.pods_of(pool).await?;
    harness.restart_controller().await;
    let after = cluster.pods_of(pool).await?;
    ensure!(before == after, "the Pods were {before:?}, and are now {after:?}");
    Ok(())
}
// ANCHOR_END: faults
