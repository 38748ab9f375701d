//! What makes up a drill, and how it gets its lab.

use anyhow::Result;
use cluster::Cluster;
use lab::{Grant, Lab, Program, RbacRules, RunResult, Script, Setup, Topology};
use trace::Recorder;

use crate::resources::FINALIZED;

pub struct Drill {
    pub exercise: u32,
    pub topology: Topology,
    /// What the probe's service account may touch.
    pub grants: &'static [Grant],
    /// The words that the chapter defines as marks.
    pub marks: &'static [&'static str],
    /// Whether a list or a watch in all namespaces is served, with just the objects of the run.
    /// Otherwise the probe's own role decides, and refuses it.
    pub serves_all_namespaces: bool,
    pub script: Script,
}

impl Drill {
    /// A drill in one cluster, with no grants and no marks. The caller overrides those as needed.
    pub const fn new(exercise: u32, script: Script) -> Self {
        let topology = Topology::Single;
        Self { exercise, topology, grants: &[], marks: &[], serves_all_namespaces: true, script }
    }

    /// Runs `program` through this drill, in a namespace of its own. An error means that the
    /// lab could not be set up, and that the program never ran.
    pub async fn run(
        &self,
        cluster: &Cluster,
        program: &Program,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<RunResult> {
        let Self { topology, grants, marks, script, .. } = *self;
        let types_with_finalizers = &FINALIZED[..];
        let setup = Setup {
            topology,
            grants,
            marks,
            types_with_finalizers,
            rules: RbacRules::allow_events(),
            restrict_namespaces: self.serves_all_namespaces,
            detect_hot_loops: true,
            ..Setup::default()
        };
        let lab = Lab::open(&setup, cluster, program, seed, recorder).await?;
        // kind and a kept cluster have a collector, and a verdict must not depend on the cluster.
        let with_a_collector = async |lab: &Lab| {
            tokio::select! {
                outcome = script(lab) => outcome,
                Err(error) = lab.start_garbage_collector(cluster) => Err(error.into()),
            }
        };
        Ok(lab.run(with_a_collector).await)
    }
}
