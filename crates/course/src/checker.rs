//! From a probe to a trace: it is built while the cluster starts, and then put through its drill.

use anyhow::Result;
use cluster::{Backend, Cluster};
use drills::Drill;
use lab::{Program, Topology};
use tokio::sync::OnceCell;
use trace::{EventKind, Finding, Header, Recorder, Trace, Verdict};

use crate::{Course, Exercise, Probe, clusters};

/// Short, because people type it to repeat a run.
pub fn random_seed() -> u64 {
    fastrand::u64(1..10_000)
}

/// Runs drills, all on one cluster, which it starts when the first needs it.
pub struct Checker<'a> {
    pub course: &'a Course,
    backend: Option<Backend>,
    cluster: OnceCell<Cluster>,
    members: OnceCell<()>,
}

impl<'a> Checker<'a> {
    pub fn new(course: &'a Course, backend: Option<Backend>) -> Self {
        Self { course, backend, cluster: OnceCell::new(), members: OnceCell::new() }
    }

    pub fn on(course: &'a Course, cluster: Cluster) -> Self {
        Self { course, backend: None, cluster: cluster.into(), members: OnceCell::new() }
    }

    pub async fn cluster(&self) -> Result<&Cluster> {
        self.cluster.get_or_try_init(|| clusters::for_a_check(self.course, self.backend)).await
    }

    /// The cluster, with its members up if `drill` needs them.
    pub async fn cluster_for(&self, drill: &Drill) -> Result<&Cluster> {
        let cluster = self.cluster().await?;
        if drill.topology == Topology::Fleet {
            self.members.get_or_try_init(|| clusters::members(cluster)).await?;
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
        // A compile error does not wait for the cluster, and a cluster's error waits for the build.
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

    /// Runs a program, or records the compiler's reasons for rejecting it.
    pub async fn run_built(
        &self,
        exercise: &Exercise,
        label: &str,
        built: &Result<Program, String>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Trace> {
        self.play(exercise.drill()?, exercise, label, built, seed, recorder).await
    }

    /// Like [`Checker::run_built`], with another drill in place of the exercise's own.
    pub async fn play(
        &self,
        drill: &Drill,
        exercise: &Exercise,
        label: &str,
        built: &Result<Program, String>,
        seed: u64,
        recorder: &Recorder,
    ) -> Result<Trace> {
        let (verdict, seconds, cluster) = match built {
            Ok(program) => {
                let cluster = self.cluster_for(drill).await?;
                let ending = drill.run(cluster, program, seed, recorder).await?;
                (ending.verdict, ending.seconds, cluster.backend.to_string())
            }
            Err(message) => {
                recorder.record(EventKind::Finding(does_not_compile(message)));
                (Verdict::Fail, 0.0, String::new())
            }
        };
        let header = Header {
            format: trace::FORMAT,
            exercise: exercise.number,
            title: exercise.about.title.clone(),
            probe: label.to_owned(),
            cluster,
            seed,
            verdict,
            seconds,
        };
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
