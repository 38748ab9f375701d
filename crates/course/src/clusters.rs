//! The cluster that a command gets.

use std::path::Path;

use anstream::eprintln;
use anyhow::Result;
use clap::Args;
use cluster::{Backend, Cluster, Profile};
use trace::terminal::DIM;

use crate::Course;

#[derive(Args, Clone, Copy)]
pub struct On {
    /// Which cluster to use
    #[arg(long, value_name = "embedded|kind")]
    pub cluster: Option<Backend>,
}

pub async fn for_a_check(course: &Course, wanted: Option<Backend>) -> Result<Cluster> {
    let cluster = course.home()?.existing_or_temporary(wanted, drills::install_resources).await?;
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

/// Starts the members of `host`, or finds them up.
pub async fn members(host: &Cluster) -> Result<()> {
    let how = match host.members().await?.iter().all(Cluster::is_persistent) {
        true => "that stay up until `make cluster-down`",
        false => "that end with this command. `make cluster-up FLEET=1` keeps them",
    };
    eprintln!("{DIM}Using two members {how}.{DIM:#}");
    Ok(())
}

/// A temporary cluster that is set up as kind's is, with all its controllers running.
pub async fn full_plane(course: &Course, etcd: &Path) -> Result<Cluster> {
    let profile = Profile::Full { etcd: etcd.to_owned() };
    let cluster = Cluster::temporary(&course.tools()?, profile).await?;
    // In kind's order: its controllers are running before the course's resources exist.
    cluster.ensure_controllers().await?;
    drills::install_resources(&cluster.access).await?;
    Ok(cluster)
}
