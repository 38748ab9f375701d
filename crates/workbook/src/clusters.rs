//! `cluster up` and `cluster down`, and the cluster that a check gets.

use std::path::Path;

use anstream::{eprintln, println};
use anyhow::Result;
use cluster::{
    Backend, Cluster, Profile, shell_quote,
    tools::{KUBECTL, Tools},
};
use trace::terminal::DIM;

use crate::{Exit, cli::ClusterCommand, course::Course};

pub async fn for_a_check(course: &Course, wanted: Option<Backend>) -> Result<Cluster> {
    let cluster = course.home()?.for_a_check(wanted, drills::install_resources).await?;
    match cluster.stays() {
        true => eprintln!(
            "{DIM}Using the {} cluster that stays up until `make cluster-down`.{DIM:#}",
            cluster.backend
        ),
        false => eprintln!(
            "{DIM}Using an embedded cluster for this run alone. `make cluster-up` keeps one.{DIM:#}"
        ),
    }
    Ok(cluster)
}

/// A temporary cluster that is set up as kind's is, with all its controllers running.
pub async fn full_plane(etcd: &Path) -> Result<Cluster> {
    let profile = Profile::Full { etcd: etcd.to_owned() };
    let cluster = Cluster::temporary(&Tools::from_env()?, profile).await?;
    // In kind's order: its controllers are running before the course's resources exist.
    cluster.need_controllers().await?;
    drills::install_resources(&cluster.access).await?;
    Ok(cluster)
}

pub async fn run(course: &Course, command: ClusterCommand) -> Result<Exit> {
    match command {
        ClusterCommand::Up(on) => up(course, on.cluster).await?,
        ClusterCommand::Down(on) => match course.home()?.down(on.cluster).await?.as_slice() {
            [] => println!("No cluster was up."),
            removed => {
                removed.iter().for_each(|backend| println!("The {backend} cluster is gone."))
            }
        },
    }
    Ok(Exit::Pass)
}

async fn up(course: &Course, wanted: Option<Backend>) -> Result<()> {
    let (home, tools) = (course.home()?, Tools::from_env()?);
    let cluster = home.up(wanted, drills::install_resources).await?;
    tools.fetch(&[KUBECTL]).await?;

    println!(
        "The {} cluster is up, and checks will use it. To point kubectl or a probe at it:\n",
        cluster.backend
    );
    println!("    export KUBECONFIG={}", shell_quote(home.kubeconfig(cluster.backend)));
    println!("    export PATH={}:\"$PATH\"", shell_quote(tools.folder(&KUBECTL)));
    if ["HTTPS_PROXY", "https_proxy"].iter().any(|name| std::env::var_os(name).is_some()) {
        println!("    unset HTTPS_PROXY https_proxy  # kube would send even loopback through it");
    }
    println!("\n`make cluster-down` removes it.");
    Ok(())
}
