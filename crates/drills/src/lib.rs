//! The checker's script for each exercise, and the lab that they are written in.
//!
//! `docs/writing-an-exercise.md` walks through one.

pub mod exercises;
pub mod lab;
pub mod subjects;
pub mod upstream;

use std::time::Duration;

use anyhow::{Context, Result};
use cluster::Cluster;
use futures::future::LocalBoxFuture;
use trace::{Recorder, Verdict};

use lab::{Grant, Lab, Outcome, Stop};
pub use lab::{Program, install_resources};

/// Every wait in a drill has a deadline of its own. This one catches a server that hangs.
const LONGEST_DRILL: Duration = Duration::from_secs(180);

pub struct Drill {
    pub exercise: u32,
    pub topology: Topology,
    /// What the probe's service account may touch.
    pub grants: &'static [Grant],
    /// The words that the chapter defines as marks.
    pub marks: &'static [&'static str],
    pub script: fn(&Lab) -> LocalBoxFuture<'_, Outcome>,
}

/// What a drill needs to be running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topology {
    /// One API server. Controllers may be running beside it, or may not.
    One,
    /// One API server and its garbage collector.
    WithCollector,
    /// A host, and the two members that [`Lab::member`] gives.
    Fleet,
}

/// How a run ended. The reasons are in the trace.
pub struct Ending {
    pub verdict: Verdict,
    /// From the probe's first start to the verdict, to the millisecond.
    pub seconds: f64,
}

impl Drill {
    pub fn of(exercise: u32) -> Option<&'static Self> {
        exercises::ALL.iter().copied().find(|drill| drill.exercise == exercise)
    }

    /// Runs `program` through this drill, in a namespace of its own. An error means that the
    /// lab could not be set up, and that the program never ran.
    pub async fn run(
        &self,
        cluster: &Cluster,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Ending> {
        let lab =
            tokio::time::timeout(LONGEST_DRILL, Lab::open(self, cluster, program, seed, recorder));
        let lab = lab.await.context("the cluster does not answer")?;
        let lab = lab.context("cannot set up the lab in the cluster")?;
        let outcome = tokio::time::timeout(LONGEST_DRILL, (self.script)(&lab)).await;
        let hung = |_| Err(Stop::Inconclusive("the cluster stopped answering".into()));
        Ok(lab.close(outcome.unwrap_or_else(hung)).await)
    }
}
