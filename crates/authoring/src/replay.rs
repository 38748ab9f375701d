//! Replays a real incident against the two versions of Kubernetes on either side of its fix.

use anstream::{print, println};
use anyhow::Result;
use cluster::{Cluster, Profile};
use course::{Course, Exit, report, sources::Expect, traces};
use drills::upstream;
use host::tools::{OLD_CONTROLLERS, SERVER};
use trace::{Header, Recorder, Trace, Verdict};

/// The old controller manager's trace, then the new one's, each with what it must show.
pub async fn both_versions(course: &Course) -> Result<Vec<(Trace, Expect)>> {
    let tools = course.tools()?;
    let mut runs = Vec::new();
    for (package, flags, expect) in [
        // Left alone, 1.18 also listens without TLS, on every interface.
        (OLD_CONTROLLERS, "--port=0", Expect::Finding(upstream::WEDGED.into())),
        (SERVER, "", Expect::Pass),
    ] {
        tools.fetch(&[package]).await?;
        let program =
            upstream::program(&tools.folder(&package).join("kube-controller-manager"), flags);
        let (cluster, recorder) =
            (Cluster::temporary(&tools, Profile::Lean).await?, Recorder::default());
        let ending = upstream::DRILL.run(&cluster, &program, 0, &recorder).await?;
        let header = Header {
            format: trace::FORMAT,
            exercise: upstream::DRILL.exercise,
            title: format!("kube-controller-manager {}", package.version),
            probe: package.version.to_owned(),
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
    let runs = both_versions(course).await?;
    for (trace, _) in &runs {
        print!("\n{}", report::verdict(trace, report::width()));
        println!("  trace  make trace FILE={}", report::shown(&traces::save(course, trace)?));
    }
    let Some((trace, expect)) = runs.iter().find(|(trace, expect)| !expect.is_met_by(trace)) else {
        let (old, new) = (OLD_CONTROLLERS.version, SERVER.version);
        println!("\nReproduced. Both got the server's own 404: {old} wedged, and {new} recovered.");
        return Ok(Exit::Pass);
    };
    println!("\nNot reproduced. For {}, the outcome should be: {expect}.", trace.header.probe);
    Ok(if trace.header.verdict == Verdict::Inconclusive { Exit::Inconclusive } else { Exit::Fail })
}
