//! Builds and checks every submitted program that has no verdict yet, several at a time on one
//! cluster.
//!
//! Each exercise's unedited code, the starter, is run first. It must fail with its known finding
//! (the named reason for a failure), which proves that the sandbox and the cluster work on this
//! machine. A job is one program with the random seeds to check it with, and each check is saved as
//! a trace.

use std::{cell::RefCell, io::IsTerminal};

use anyhow::{Result, ensure};

use course::{Checker, Course, report};
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use trace::{EventKind, Finding, Recorder, Trace, Verdict};

use super::store::{Job, RunStore};
use crate::{
    compiler::Compiler,
    grade::options::Options,
    sandbox::{Isolation, Sandbox},
};

/// What a trace calls the program that was run.
const LABEL: &str = "submission";

/// Runs the `jobs` that lack a verdict, and saves each run in `runs`. `publish` is called after
/// every run, to write the results so far.
pub async fn run(
    course: &Course,
    options: &Options,
    jobs: &[Job<'_>],
    runs: &mut RunStore,
    publish: impl Fn(&RunStore) -> Result<()>,
) -> Result<()> {
    jobs.iter().for_each(|job| runs.load(job));
    let (starters, students): (Vec<&Job>, Vec<&Job>) =
        jobs.iter().partition(|job| job.starter.is_none());
    let lacks_verdict = |job: &&Job| !runs.missing(job).is_empty();
    let students: Vec<&Job> = students.into_iter().filter(lacks_verdict).collect();
    // Run a starter again if any student's code needs it, because its saved run may be from another
    // machine.
    let is_needed = |starter: &&Job| {
        lacks_verdict(starter)
            || students.iter().any(|job| job.starter.as_ref() == Some(&starter.key))
    };
    let starters: Vec<&Job> = starters.into_iter().filter(is_needed).collect();
    let jobs = [&starters[..], &students].concat();
    anstream::eprintln!("Programs to run: {}", students.len());
    if jobs.is_empty() {
        return Ok(());
    }
    let isolation = match (&options.as_user, options.no_sandbox) {
        (Some(user), _) => Isolation::User(user),
        (_, true) => Isolation::None,
        _ => Isolation::Bubblewrap { private: vec![&options.submissions, &options.out] },
    };
    let compiler = Compiler::new(course, Sandbox::new(course, &isolation).await?);
    publish(runs)?;
    let checker = Checker::new(course, options.on.cluster);
    for job in &jobs {
        checker.cluster_for(job.exercise.drill()?).await?;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let slowdown = lab::Slowdown::measure(checker.cluster().await?).await?;
    let workers = options.jobs.map_or(slowdown.fit((2 * cores).min(8)), usize::from);

    let bar = ProgressBar::new(jobs.len() as u64);
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} to go {msg}")?);
    let runs = RefCell::new(runs);
    let run_job = async |checker: &Checker, job: &Job| {
        let seeds =
            if job.starter.is_none() { job.seeds.to_vec() } else { runs.borrow().missing(job) };
        let built = compiler.build(job.exercise, &job.sources).await;
        // If the starter cannot be built, no student's code can be, so stop.
        let built = if job.starter.is_none() { Ok(built?) } else { built };
        for seed in seeds {
            let recorder = Recorder::default();
            let trace = match &built {
                Ok(built) => checker.run_built(job.exercise, LABEL, built, seed, &recorder).await,
                Err(error) => Err(anyhow::anyhow!("{error:#}")),
            };
            let trace = trace.unwrap_or_else(|error| inconclusive_trace(job, seed, &error));
            runs.borrow_mut().save(job, &trace)?;
            publish(&runs.borrow())?;
        }
        anyhow::Ok(())
    };

    for batch in [&starters, &students] {
        let mut done = futures::stream::iter(batch)
            .map(|job| run_job(&checker, job))
            .buffer_unordered(workers);
        while done.try_next().await?.is_some() {
            bar.inc(1);
            if !std::io::stderr().is_terminal() && bar.position().is_multiple_of(10) {
                anstream::eprintln!("{} of {}", bar.position(), jobs.len());
            }
        }
        // Repeat each inconclusive job alone, in case the load or the cluster was the cause. The
        // new `Checker` starts a new cluster, unless one from `make cluster-up` is running.
        for job in batch.iter().filter(|job| !runs.borrow().missing(job).is_empty()) {
            bar.suspend(|| {
                anstream::eprintln!(
                    "A run of exercise {} was inconclusive. Repeating it alone.",
                    job.exercise.number
                )
            });
            run_job(&Checker::new(course, options.on.cluster), job).await?;
        }
        starters.iter().try_for_each(|job| verify_starter(job, &runs.borrow()))?;
    }
    bar.finish_and_clear();
    Ok(())
}

/// Fails unless the starter failed with the finding that its exercise states.
fn verify_starter(starter: &Job, runs: &RunStore) -> Result<()> {
    for run in starter.seeds.iter().filter_map(|seed| runs.get(&starter.key, *seed)) {
        let (number, expected) =
            (starter.exercise.number, &starter.exercise.config.starter_finding);
        let first = run.findings.first();
        ensure!(
            first.is_some_and(|found| found.code == *expected),
            "the starter of exercise {number} should fail with {expected}, so no student has been graded \
             on this machine. It got:\n{}Its trace is {}, in the folder of results.",
            report::paragraph(first.map_or("a pass", |found| &found.message), report::width()),
            run.trace,
        );
    }
    Ok(())
}

/// The record of a run that failed because of the grader.
fn inconclusive_trace(job: &Job, seed: u64, error: &anyhow::Error) -> Trace {
    let (recorder, message) = (Recorder::default(), format!("{error:#}"));
    recorder.record(EventKind::Finding(Finding {
        code: "inconclusive".into(),
        message: format!(
            "The grader could not run this: {}",
            message.lines().next().unwrap_or_default()
        ),
        advice: "This says nothing about the code. Grade again, or mark it by hand.".into(),
        about: Vec::new(),
        output: message.lines().skip(1).map(str::to_owned).collect(),
    }));
    let header = job.exercise.trace_header(LABEL, seed, Verdict::Inconclusive);
    Trace { header, events: recorder.read(<[_]>::to_vec) }
}
