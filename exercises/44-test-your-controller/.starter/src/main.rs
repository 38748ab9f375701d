//! Tests a Pool controller. It exits with 0 if the controller keeps its contract.

// Some imports are unused until you fill in the TODO. Then remove the next line.
#![allow(unused_imports)]

mod cluster;

use anyhow::{Context, Result, ensure};
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams},
};
use probe::{harness::Harness, pool::Pool};

use cluster::Cluster;

// ANCHOR: test
#[tokio::main]
async fn main() -> Result<()> {
    let (cluster, harness) = (&Cluster::connect().await?, &mut Harness::connect());
    let pool = &cluster.scale("web", 3).await?;
    expect_size(pool, 3, cluster, harness).await.context("a new Pool")?;
    cluster.scale("web", 1).await?;
    expect_size(pool, 1, cluster, harness).await.context("scaled down")?;

    // TODO: Fail for a controller that breaks any rule of the contract, and for no other.
    Ok(())
}

async fn expect_size(
    pool: &Pool,
    size: u16,
    cluster: &Cluster,
    harness: &mut Harness,
) -> Result<()> {
    harness.settle().await;
    let pods = cluster.pods_of(pool).await?;
    ensure!(pods.len() == usize::from(size), "wanted {size} Pods, and found {pods:?}");
    Ok(())
}
// ANCHOR_END: test
