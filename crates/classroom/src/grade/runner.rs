//! Runs whatever has no verdict yet, several at a time on one cluster.

use std::{cell::RefCell, io::IsTerminal};

use anyhow::{Result, ensure};
use cluster::Backend;
use course::{Checker, Course, report};
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use trace::{EventKind, Finding, Header, Recorder, Trace, Verdict};

use super::runs::{Job, Runs};
use crate::{
    compiler::Compiler,
    sandbox::{Sandbox, Wanted},
};

pub struct Plan<'a> {
    pub course: &'a Course,
    pub backend: Option<Backend>,
    pub sandbox: Wanted<'a>,
    pub workers: usize,
}

/// `jobs` has the starters first. `publish` is called whenever there is news.
pub async fn run(
    plan: Plan<'_>,
    jobs: &[Job<'_>],
    runs: &mut Runs,
    publish: impl Fn(&Runs) -> Result<()>,
) -> Result<()> {
    jobs.iter().for_each(|job| runs.recall(job));
    let (starters, students): (Vec<&Job>, Vec<&Job>) =
        jobs.iter().partition(|job| job.starter.is_none());
    let is_open = |job: &&Job| !runs.missing(job).is_empty();
    let students: Vec<&Job> = students.into_iter().filter(is_open).collect();
    // Also one that has a run already, since that may have been made on another machine.
    let is_needed = |starter: &&Job| {
        is_open(starter) || students.iter().any(|job| job.starter.as_ref() == Some(&starter.key))
    };
    let starters: Vec<&Job> = starters.into_iter().filter(is_needed).collect();
    let jobs = [&starters[..], &students].concat();
    anstream::eprintln!("Programs to run: {}", students.len());
    if jobs.is_empty() {
        return Ok(());
    }
    let compiler = Compiler::new(plan.course, Sandbox::new(plan.course, &plan.sandbox).await?);
    publish(runs)?;
    let checker = Checker::new(plan.course, plan.backend);
    for job in &jobs {
        checker.cluster_for(job.exercise.drill()?).await?;
    }

    let bar = ProgressBar::new(jobs.len() as u64);
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len}, about {eta} to go {msg}")?);
    let runs = RefCell::new(runs);
    let work = async |checker: &Checker, job: &Job| {
        let seeds =
            if job.starter.is_none() { job.seeds.to_vec() } else { runs.borrow().missing(job) };
        let built = compiler.build(job.exercise, &job.sources).await;
        // If our own program cannot be built, nobody's can.
        let built = if job.starter.is_none() { Ok(built?) } else { built };
        for seed in seeds {
            let trace = match &built {
                Ok(built) => {
                    checker
                        .run_built(job.exercise, "submission", built, seed, &Recorder::default())
                        .await
                }
                Err(error) => Err(anyhow::anyhow!("{error:#}")),
            };
            runs.borrow_mut()
                .save(job, &trace.unwrap_or_else(|error| let_down(job, seed, &error)))?;
            publish(&runs.borrow())?;
        }
        anyhow::Ok(())
    };

    for batch in [&starters, &students] {
        let mut done = futures::stream::iter(batch)
            .map(|job| work(&checker, job))
            .buffer_unordered(plan.workers);
        while done.try_next().await?.is_some() {
            bar.inc(1);
            if !std::io::stderr().is_terminal() && bar.position().is_multiple_of(10) {
                anstream::eprintln!("{} of {}", bar.position(), jobs.len());
            }
        }
        // Alone, and on a cluster of its own in case it was the cluster that gave way.
        for job in batch.iter().filter(|job| !runs.borrow().missing(job).is_empty()) {
            bar.suspend(|| {
                anstream::eprintln!(
                    "A run of exercise {} was inconclusive. Repeating it alone.",
                    job.exercise.number
                )
            });
            work(&Checker::new(plan.course, plan.backend), job).await?;
        }
        starters.iter().try_for_each(|job| fails_as_it_should(job, &runs.borrow()))?;
    }
    bar.finish_and_clear();
    Ok(())
}

/// The proof that a probe can work at all in this sandbox, on this machine.
fn fails_as_it_should(starter: &Job, runs: &Runs) -> Result<()> {
    for run in starter.seeds.iter().filter_map(|seed| runs.get(&starter.key, *seed)) {
        let (number, expected) = (starter.exercise.number, &starter.exercise.about.starter_earns);
        let first = run.findings.first();
        ensure!(
            first.is_some_and(|found| found.code == *expected),
            "the starter of exercise {number} should earn {expected}, so no student has been graded \
             on this machine. It got:\n{}Its trace is {}, in the folder of results.",
            report::paragraph(first.map_or("a pass", |found| &found.message), report::width()),
            run.trace,
        );
    }
    Ok(())
}

/// The trace of a run that could not be made.
fn let_down(job: &Job, seed: u64, error: &anyhow::Error) -> Trace {
    let (recorder, said) = (Recorder::default(), format!("{error:#}"));
    recorder.record(EventKind::Finding(Finding {
        code: "inconclusive".into(),
        message: format!(
            "The grader could not run this: {}",
            said.lines().next().unwrap_or_default()
        ),
        advice: "This says nothing about the code. Grade again, or mark it by hand.".into(),
        about: Vec::new(),
        output: said.lines().skip(1).map(str::to_owned).collect(),
    }));
    let header = Header {
        format: trace::FORMAT,
        exercise: job.exercise.number,
        title: job.exercise.about.title.clone(),
        probe: "submission".into(),
        cluster: String::new(),
        seed,
        verdict: Verdict::Inconclusive,
        seconds: 0.0,
    };
    Trace { header, events: recorder.read(<[_]>::to_vec) }
}
