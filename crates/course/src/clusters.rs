//! Finds or starts the Kubernetes cluster that a command runs against, and tells the user which it
//! is. A cluster is either a kind cluster or an embedded one, whose API server runs as a local
//! process.

use std::path::Path;

use anstream::eprintln;
use anyhow::Result;
use clap::Args;
use cluster::{Backend, Cluster, Profile};
use trace::terminal::DIM;

use crate::Course;

#[derive(Args, Clone, Copy)]
pub struct ClusterOption {
    /// Which cluster to use
    #[arg(long, value_name = "embedded|kind")]
    pub cluster: Option<Backend>,
}

/// The cluster from `make cluster-up` if there is one. Otherwise starts a temporary cluster.
pub async fn find_or_start(course: &Course, wanted: Option<Backend>) -> Result<Cluster> {
    let cluster =
        course.cluster_store()?.existing_or_temporary(wanted, drills::install_resources).await?;
    match cluster.is_persistent() {
        true => eprintln!(
            "{DIM}Using the {} cluster that stays up until `make cluster-down`.{DIM:#}",
            cluster.backend
        ),
        false => eprintln!(
            "{DIM}Using an embedded cluster that ends with this command. `make cluster-up` keeps one.{DIM:#}"
        ),
    }
    Ok(cluster)
}

/// Starts the member clusters, the two extra clusters that multi-cluster exercises use beside
/// `host`, unless they are running.
pub async fn start_members(host: &Cluster) -> Result<()> {
    let lifetime = match host.members().await?.iter().all(Cluster::is_persistent) {
        true => "that stay up until `make cluster-down`",
        false => "that end with this command. `make cluster-up FLEET=1` keeps them",
    };
    eprintln!("{DIM}Using two members {lifetime}.{DIM:#}");
    Ok(())
}

/// Starts a temporary cluster that is configured like a kind cluster, with all built-in
/// controllers.
pub async fn full_control_plane(course: &Course, etcd: &Path) -> Result<Cluster> {
    let profile = Profile::Full { etcd: etcd.to_owned() };
    let cluster = Cluster::temporary(&course.tools()?, profile).await?;
    // As on kind, the controllers start before the course's CRDs are installed.
    cluster.ensure_controllers().await?;
    drills::install_resources(&cluster.access).await?;
    Ok(cluster)
}
