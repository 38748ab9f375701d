//! Checks one exercise. It builds the program under test (the probe), runs it in the exercise's
//! scripted test (the drill) on a cluster, and returns the record of that run (the trace). The
//! trace has a verdict, and a finding for each thing that went wrong.

use anyhow::Result;
use cluster::{Backend, Cluster};
use drills::Drill;
use lab::{MAX_RUNS_AMONG_STALLS, Program, Topology};
use tokio::sync::OnceCell;
use trace::{EventKind, Finding, Header, Recorder, Trace, Verdict};

use crate::{Course, Exercise, Probe, builds, clusters};

/// A seed for the random names and values in a run. It has few digits, because people type it to
/// repeat the run.
pub fn random_seed() -> u64 {
    fastrand::u64(1..10_000)
}

/// Runs drills. They all share one cluster, which is started when it is first needed.
pub struct Checker<'a> {
    pub course: &'a Course,
    backend: Option<Backend>,
    cluster: OnceCell<Cluster>,
    /// Set once the member clusters, the extra clusters that multi-cluster drills use, are running.
    members: OnceCell<()>,
    /// How often a drill may be run, if stalls end it. Only the first run is in the caller's recorder.
    pub max_runs: usize,
}

impl<'a> Checker<'a> {
    pub fn new(course: &'a Course, backend: Option<Backend>) -> Self {
        Self {
            course,
            backend,
            cluster: OnceCell::new(),
            members: OnceCell::new(),
            max_runs: MAX_RUNS_AMONG_STALLS,
        }
    }

    pub fn with_cluster(course: &'a Course, cluster: Cluster) -> Self {
        Self { cluster: cluster.into(), ..Self::new(course, None) }
    }

    pub async fn cluster(&self) -> Result<&Cluster> {
        self.cluster.get_or_try_init(|| clusters::find_or_start(self.course, self.backend)).await
    }

    /// The cluster for `drill`. For a multi-cluster drill (`Topology::Fleet`), the member clusters
    /// are started too.
    pub async fn cluster_for(&self, drill: &Drill) -> Result<&Cluster> {
        let cluster = self.cluster().await?;
        if drill.topology == Topology::Fleet {
            self.members.get_or_try_init(|| clusters::start_members(cluster)).await?;
        }
        Ok(cluster)
    }

    /// Builds and runs one probe. Its events appear in `recorder` as they happen.
    pub async fn run(
        &self,
        exercise: &Exercise,
        probe: Probe<'_>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Trace> {
        let drill = exercise.drill()?;
        // Start the cluster during the build. A compile error is reported without waiting for the
        // cluster, and a cluster that fails to start is reported only if the build succeeds.
        let mut starting = std::pin::pin!(futures::future::maybe_done(self.cluster_for(drill)));
        let mut building = std::pin::pin!(probe.build(self.course, exercise));
        let built = tokio::select! {
            built = &mut building => built?,
            () = &mut starting => building.await?,
        };

        if built.program.is_ok() {
            starting.as_mut().await;
            starting.take_output().expect("it has just been awaited")?;
        }
        built.warnings.into_iter().for_each(|it| _ = recorder.record(EventKind::Warning(it)));
        self.run_built(exercise, probe.label(), &built.program, seed, recorder).await
    }

    /// Runs a probe that has been built. If `built` is the compiler's error output, the trace
    /// reports that as its finding. `label` is the probe's name in the trace.
    pub async fn run_built(
        &self,
        exercise: &Exercise,
        label: &str,
        built: &Result<Program, String>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Trace> {
        self.run_drill(exercise.drill()?, exercise, label, built, seed, recorder).await
    }

    /// Like [`Checker::run_built`], with another drill in place of the exercise's own.
    pub async fn run_drill(
        &self,
        drill: &Drill,
        exercise: &Exercise,
        label: &str,
        built: &Result<Program, String>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Trace> {
        let (mut recorder, warnings) = (recorder.clone(), recorder.read(<[_]>::to_vec));
        let (verdict, seconds, cluster) = match built {
            Ok(program) => {
                let cluster = self.cluster_for(drill).await?;
                let clock = match program {
                    // A command may be in any language, and need not ask libc for the time.
                    Program::Shell(_) => None,
                    _ => builds::clock_library(self.course).await?,
                };
                let run = async |to| drill.run(cluster, program, clock.as_deref(), seed, &to).await;
                let mut ending = run(recorder.clone()).await?;
                for _ in 1..self.max_runs {
                    if !ending.has_stalled {
                        break;
                    }
                    anstream::eprintln!("A stall ended drill {}. It starts again.", drill.exercise);
                    let fresh = Recorder::default();
                    warnings.iter().for_each(|it| _ = fresh.record(it.kind.clone()));
                    // If the cluster has died, the last run's record says the most.
                    let Ok(again) = run(fresh.clone()).await else { break };
                    (ending, recorder) = (again, fresh);
                }
                (ending.verdict, ending.seconds, cluster.backend.to_string())
            }
            Err(message) => {
                recorder.record(EventKind::Finding(does_not_compile(message)));
                (Verdict::Fail, 0.0, String::new())
            }
        };
        let header = Header { cluster, seconds, ..exercise.trace_header(label, seed, verdict) };
        Ok(Trace { header, events: recorder.read(<[_]>::to_vec) })
    }
}

fn does_not_compile(message: &str) -> Finding {
    Finding {
        code: "does-not-compile".into(),
        message: "Your probe does not compile.".into(),
        advice: "Begin with the first error: the others often follow from it.".into(),
        about: Vec::new(),
        output: message.trim_end().lines().map(str::to_owned).collect(),
    }
}
