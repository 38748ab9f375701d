//! `cluster up`, `cluster down` and `fetch`.

use anstream::{eprintln, println};
use anyhow::Result;
use cluster::{Backend, MEMBERS};
use course::{Course, Exit};
use host::{
    shell_quote,
    tools::{KUBECTL, REQUIRED, Tools},
};

use crate::{cli::ClusterCommand, exec::exec};

/// Fills the cache with all that the exercises and the book need.
pub async fn fetch_tools(course: &Course) -> Result<Exit> {
    let tools = course.tools()?;
    tools.fetch(REQUIRED).await?;
    offer_kubectl(&tools).await;
    println!("The tools are in {}", shell_quote(tools.cache()));
    Ok(Exit::Pass)
}

/// Fetches kubectl if it can. Only the reader uses it, so its want fails no command.
async fn offer_kubectl(tools: &Tools) {
    match tools.kubectl().await {
        Ok(_) if tools.has(&KUBECTL) => {}
        Ok(theirs) => eprintln!(
            "kubectl {} could not be fetched. Yours will do: {}",
            KUBECTL.version,
            shell_quote(theirs)
        ),
        Err(error) => eprintln!("Checks need no kubectl, but the lessons do, and {error:#}\n"),
    }
}

pub async fn run(course: &Course, command: ClusterCommand) -> Result<Exit> {
    match command {
        ClusterCommand::Up { fleet, on } => up(course, on.cluster, fleet).await?,
        ClusterCommand::Down(on) => down(course, on.cluster).await?,
        ClusterCommand::Exec(options) => return exec(course, &options).await,
    }
    Ok(Exit::Pass)
}

async fn down(course: &Course, wanted: Option<Backend>) -> Result<()> {
    let (home, mut any) = (course.home()?, false);
    let members = MEMBERS.map(|name| (home.member(name), format!("member {name}")));
    for (home, what) in [(home, "cluster".to_owned())].into_iter().chain(members) {
        for backend in home.down(wanted).await? {
            println!("The {backend} {what} is gone.");
            any = true;
        }
    }
    if !any {
        println!("No cluster was up.");
    }
    Ok(())
}

async fn up(course: &Course, wanted: Option<Backend>, fleet: bool) -> Result<()> {
    let (home, tools) = (course.home()?, course.tools()?);
    let cluster = home.up(wanted, drills::install_resources).await?;
    if fleet {
        for (name, member) in MEMBERS.iter().zip(home.members_up(cluster.backend).await?) {
            drills::story::enrol(&cluster.access, name, &member.access).await?;
        }
    }
    offer_kubectl(&tools).await;

    let backend = cluster.backend;
    // With both sorts of cluster up, `./lab` takes the embedded one, as a check does.
    let lab = match home.choose(None) == backend {
        true => "./lab".to_owned(),
        false => format!("./lab --cluster {backend}"),
    };
    println!("The {backend} cluster is up, and checks will use it.");
    println!("To run a command against it, in any terminal, from the course's folder:\n");
    println!("    {lab} kubectl get configmaps");
    println!("    {lab} cargo run -p exercise-01");
    if fleet {
        println!("    {lab} --member {} kubectl get configmaps", MEMBERS[0]);
    }

    println!(
        "\nThe book needs nothing more. To point a whole shell at it, for tools of your own:\n"
    );
    println!("    export KUBECONFIG={}", shell_quote(home.kubeconfig(backend)));
    if tools.has(&KUBECTL) {
        println!("    export PATH={}:\"$PATH\"", shell_quote(tools.folder(&KUBECTL)));
    }
    if fleet {
        for name in MEMBERS {
            let kubeconfig = home.member(name).kubeconfig(backend);
            println!("    export {}={}", name.to_uppercase(), shell_quote(kubeconfig));
        }
    }
    if ["HTTPS_PROXY", "https_proxy"].iter().any(|name| std::env::var_os(name).is_some()) {
        println!("    unset HTTPS_PROXY https_proxy");
        println!("\nThe last line is for kube, which would send even loopback through the proxy.");
    }
    println!("\n`make cluster-down` removes {}.", if fleet { "all three" } else { "it" });
    Ok(())
}
