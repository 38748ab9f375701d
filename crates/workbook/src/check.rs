//! A check: build the probe while the cluster starts, run the drill, and save the trace.

use anyhow::Result;
use cluster::{Backend, Cluster};
use drills::{Drill, Program, Topology};
use tokio::sync::OnceCell;
use trace::{Finding, Header, Recorder, Trace, Verdict, What};

use crate::{
    Exit,
    builds::{self, Built},
    cli::{Check, How},
    clusters,
    course::{Course, Exercise},
    learner::{overview, progress},
    report,
    sources::{Sources, Variant},
    traces,
};

/// Whose program to run.
#[derive(Clone, Copy)]
pub enum Probe<'a> {
    Learners,
    Starter,
    Solution,
    Variant(&'a Variant),
    Command(&'a str),
}

impl<'a> Probe<'a> {
    pub fn chosen_by(how: &'a How) -> Self {
        match &how.probe {
            Some(command) => Self::Command(command),
            None if how.solution => Self::Solution,
            None => Self::Learners,
        }
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Learners => "yours",
            Self::Starter => "starter",
            Self::Solution => "solution",
            Self::Variant(variant) => &variant.name,
            Self::Command(_) => "command",
        }
    }

    /// For a program that ships with the course, its label on the stage and its sources.
    pub fn staged(
        &self,
        course: &Course,
        exercise: &Exercise,
    ) -> Result<Option<(String, Sources)>> {
        let solution = || Sources::read(&course.solution(exercise)?);
        let sources = match self {
            Self::Learners | Self::Command(_) => return Ok(None),
            Self::Starter => Sources::read(&course.starter(exercise))?,
            Self::Solution => solution()?,
            Self::Variant(variant) => variant.apply(&solution()?)?,
        };
        Ok(Some((format!("{:02}-{}", exercise.number, self.label()), sources)))
    }

    /// The program, or the compiler's reasons for rejecting it.
    pub async fn build(
        &self,
        course: &Course,
        exercise: &Exercise,
    ) -> Result<Result<Program, String>> {
        let built = match (self, self.staged(course, exercise)?) {
            (Self::Command(command), _) => return Ok(Ok(Program::Shell((*command).to_owned()))),
            (_, Some((label, sources))) => builds::staged(course, &label, &sources).await?,
            (_, None) => builds::learners_crate(course, exercise).await?,
        };
        Ok(match built {
            Built::Binary(path) => Ok(Program::Binary(path)),
            Built::Rejected(message) => Err(message),
        })
    }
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

        if built.is_ok() {
            starting.as_mut().await;
            starting.take_output().expect("it has just been awaited")?;
        }
        self.run_built(exercise, probe.label(), &built, seed, recorder).await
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
                recorder.record(What::Finding(does_not_compile(message)));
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
        look: "Begin with the first error: the others often follow from it.".into(),
        about: Vec::new(),
        output: message.trim_end().lines().map(str::to_owned).collect(),
    }
}

/// Short, because people type it to repeat a run.
pub fn random_seed() -> u64 {
    fastrand::u64(1..10_000)
}

pub async fn check(course: &Course, options: &Check) -> Result<Exit> {
    let exercises = course.select(&options.exercises)?;
    let checker = Checker::new(course, options.how.on.cluster);
    let mut verdicts = Vec::new();
    for exercise in exercises {
        verdicts.push(one(&checker, exercise, &options.how, options.json).await?);
    }
    Ok(match (verdicts.contains(&Verdict::Fail), verdicts.contains(&Verdict::Inconclusive)) {
        (true, _) => Exit::Fail,
        (_, true) => Exit::Inconclusive,
        _ => Exit::Pass,
    })
}

/// Checks one exercise, saves its trace, notes the learner's progress, and prints the verdict.
pub async fn one(
    checker: &Checker<'_>,
    exercise: &Exercise,
    how: &How,
    json: bool,
) -> Result<Verdict> {
    let (course, probe) = (checker.course, Probe::chosen_by(how));
    let digest = matches!(probe, Probe::Learners).then(|| progress::digest(course, exercise));
    let seed = how.seed.unwrap_or_else(random_seed);
    let trace = checker.run(exercise, probe, seed, &Recorder::default()).await?;
    let (saved, verdict) = (traces::save(course, &trace)?, trace.header.verdict);
    let is_theirs =
        digest.map(|digest| progress::record(course, exercise, digest, verdict)).is_some();
    if json {
        anstream::println!("{}", report::json(&trace, &saved));
        return Ok(verdict);
    }

    let width = report::width();
    let advice = match verdict {
        Verdict::Pass if is_theirs => {
            overview::marks(course, exercise, width) + &overview::onwards(course, exercise)
        }
        Verdict::Fail if is_theirs => report::step("edit", &course.files_to_edit(exercise)),
        _ => String::new(),
    };
    let steps = report::next_steps(&trace, &saved, how);
    anstream::print!("\n{}{advice}{steps}", report::verdict(&trace, width));
    Ok(verdict)
}
