//! Replays a real incident against the two versions of Kubernetes on either side of its fix.

use anstream::{print, println};
use anyhow::Result;
use cluster::{Cluster, Profile};
use course::{Course, Exit, report, sources::Expect, traces};
use drills::upstream::{self, Workload};
use host::tools::{KUBERNETES_SERVER, OLD_CONTROLLERS};
use trace::{Header, Recorder, Trace, Verdict};

/// For each workload, the old controller manager's trace and then the new one's, each with what
/// it must show.
pub async fn all(course: &Course) -> Result<Vec<(Trace, Expect)>> {
    let mut runs = Vec::new();
    for workload in upstream::WORKLOADS {
        runs.extend(both_versions(course, workload).await?);
    }
    Ok(runs)
}

async fn both_versions(course: &Course, workload: &Workload) -> Result<Vec<(Trace, Expect)>> {
    let tools = course.tools()?;
    let mut runs = Vec::new();
    for (package, flags, expect) in [
        // Left alone, 1.18 also listens without TLS, on every interface.
        (OLD_CONTROLLERS, "--port=0", Expect::Finding(upstream::WEDGED.into())),
        (KUBERNETES_SERVER, "", Expect::Pass),
    ] {
        tools.fetch(&[package]).await?;
        let program =
            workload.program(&tools.folder(&package).join("kube-controller-manager"), flags);
        let (cluster, recorder) =
            (Cluster::temporary(&tools, Profile::Minimal).await?, Recorder::default());
        let ending = workload.drill.run(&cluster, &program, 0, &recorder).await?;
        let header = Header {
            format: trace::FORMAT,
            exercise: workload.drill.exercise,
            title: format!("A {} under kube-controller-manager {}", workload.kind, package.version),
            probe: format!("{}-{}", workload.kind.to_lowercase(), package.version),
            cluster: cluster.backend.to_string(),
            seed: 0,
            verdict: ending.verdict,
            seconds: ending.seconds,
        };
        runs.push((Trace { header, events: recorder.read(<[_]>::to_vec) }, expect));
    }
    Ok(runs)
}

pub async fn replay(course: &Course) -> Result<Exit> {
    let runs = all(course).await?;
    for (trace, _) in &runs {
        print!("\n{}", report::verdict(trace, report::width()));
        println!(
            "  trace  make trace FILE={}",
            report::display_path(&traces::save(course, trace)?)
        );
    }
    let Some((trace, expect)) = runs.iter().find(|(trace, expect)| !expect.is_met_by(trace)) else {
        let (old, new) = (OLD_CONTROLLERS.version, KUBERNETES_SERVER.version);
        println!("\nReproduced. Each got the server's own 404: {old} wedged, and {new} recovered.");
        return Ok(Exit::Pass);
    };
    println!("\nNot reproduced. For {}, the outcome should be: {expect}.", trace.header.probe);
    Ok(if trace.header.verdict == Verdict::Inconclusive { Exit::Inconclusive } else { Exit::Fail })
}
