//! The definition of a drill, which is the checker's script for one exercise, and the code that
//! runs it against the probe (the learner's program).

use std::path::Path;

use anyhow::Result;
use cluster::Cluster;
use lab::{Grant, Lab, Outcome, Program, RbacRules, RunResult, Script, Setup, Topology};
use trace::Recorder;

use crate::resources::TYPES_WITH_FINALIZERS;

pub struct Drill {
    pub exercise: u32,
    pub topology: Topology,
    /// Whether the probe also gets a service outside the cluster.
    pub has_cloud: bool,
    /// What the probe's service account may touch.
    pub grants: &'static [Grant],
    /// The words with which the probe may start a line of its output, to report an event to the
    /// checker. Such a line is called a mark.
    pub output_keywords: &'static [&'static str],
    /// Whether the proxy answers a list or a watch across all namespaces, showing only this run's
    /// objects. If false, the request is subject to the probe's RBAC role, which forbids it.
    pub serves_all_namespaces: bool,
    pub script: Script,
}

impl Drill {
    /// A drill in one cluster, with no grants and no marks. The caller overrides those as needed.
    pub const fn new(exercise: u32, script: Script) -> Self {
        let topology = Topology::Single;
        Self {
            exercise,
            topology,
            has_cloud: false,
            grants: &[],
            output_keywords: &[],
            serves_all_namespaces: true,
            script,
        }
    }

    /// Runs `program` through this drill, in a namespace of its own. `seed` determines the script's
    /// random choices. With `clock_library`, the compiled `probe-clock`, idle time is skipped.
    /// An error means that the test environment could not be set up, and that the program never ran.
    pub async fn run(
        &self,
        cluster: &Cluster,
        program: &Program,
        clock_library: Option<&Path>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<RunResult> {
        let script = async |lab: &Lab| (self.script)(lab).await;
        self.run_script(script, cluster, program, clock_library, seed, recorder).await
    }

    /// Like [`Drill::run`], with another script in place of the drill's own.
    pub async fn run_script(
        &self,
        script: impl AsyncFnOnce(&Lab) -> Outcome,
        cluster: &Cluster,
        program: &Program,
        clock_library: Option<&Path>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<RunResult> {
        let Self { topology, has_cloud, grants, output_keywords, .. } = *self;
        let types_with_finalizers = &TYPES_WITH_FINALIZERS[..];
        let setup = Setup {
            topology,
            has_cloud,
            grants,
            output_keywords,
            types_with_finalizers,
            rules: RbacRules::allow_events(),
            restrict_namespaces: self.serves_all_namespaces,
            detect_hot_loops: true,
            clock_library,
            ..Setup::default()
        };
        let lab = Lab::open(&setup, cluster, program, seed, recorder).await?;
        // Some clusters always run a garbage collector, and the result must not depend on the
        // cluster, so every drill runs with one.
        let with_a_collector = async |lab: &Lab| {
            tokio::select! {
                outcome = script(lab) => outcome,
                Err(error) = lab.start_garbage_collector(cluster) => Err(error.into()),
            }
        };
        Ok(lab.run(with_a_collector).await)
    }
}
