//! What makes up a drill, and how it gets its lab.

use anyhow::Result;
use cluster::Cluster;
use futures::future::LocalBoxFuture;
use lab::{Ending, Grant, Lab, Outcome, Program, Setup, Topology};
use trace::Recorder;

use crate::resources::finalized;

pub struct Drill {
    pub exercise: u32,
    pub topology: Topology,
    /// What the probe's service account may touch.
    pub grants: &'static [Grant],
    /// The words that the chapter defines as marks.
    pub marks: &'static [&'static str],
    pub script: fn(&Lab) -> LocalBoxFuture<'_, Outcome>,
}

impl Drill {
    /// Runs `program` through this drill, in a namespace of its own. An error means that the
    /// lab could not be set up, and that the program never ran.
    pub async fn run(
        &self,
        cluster: &Cluster,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Ending> {
        let Self { topology, grants, marks, script, .. } = *self;
        let finalized = &finalized();
        let setup = Setup { topology, grants, marks, finalized, ..Setup::default() };
        let lab = Lab::open(&setup, cluster, program, seed, recorder).await?;
        Ok(lab.run(async |lab| script(lab).await).await)
    }
}
