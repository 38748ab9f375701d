//! Times `make check-exercise`, against the work that no checker could avoid: compiling the
//! learner's program, starting the servers, and running the drill (the script that tests the
//! program).
//!
//! Each function that returns a `Figure` divides our time by such a baseline, and gives the limit
//! that the ratio should meet.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cluster::{Cluster, Profile};
use host::tools::{KUBECTL, Tools};
use serde::Deserialize;
use trace::{EventKind, Trace};

use crate::{
    course_copy::{CourseCopy, WORKBOOK, run},
    figure::{Figure, REPEATS, repeated},
};

pub const EXERCISE_9: &str = "09-empty-is-not-absent";

/// The JSON output of a check that passed.
#[derive(Deserialize)]
pub struct Check {
    #[serde(skip)]
    pub total_seconds: f64,
    #[serde(rename = "seconds")]
    drill_seconds: f64,
    trace: std::path::PathBuf,
}

fn check(course: &CourseCopy, args: &[&str]) -> Result<Check> {
    let output = course.make(&[&["check-exercise"], args, &["JSON=1"]].concat())?;
    Ok(Check { total_seconds: output.seconds, ..serde_json::from_str(&output.stdout)? })
}

pub fn check_after_edit(course: &CourseCopy, name: &str) -> Result<Check> {
    course.edit(name)?;
    check(course, &[name])
}

pub fn time_cargo_build(course: &CourseCopy, name: &str) -> Result<f64> {
    course.edit(name)?;
    let package = format!("exercise-{}", &name[..2]);
    Ok(run(&mut course.command("cargo", &["build", "--package", &package]))?.seconds)
}

/// Times a check with a cluster already up.
pub fn warm(course: &CourseCopy) -> Result<Figure> {
    course.cluster_up()?;
    time_cargo_build(course, EXERCISE_9)?;
    let pair = || {
        let (build, Check { total_seconds, drill_seconds, .. }) =
            (time_cargo_build(course, EXERCISE_9)?, check_after_edit(course, EXERCISE_9)?);
        let details = format!("build {build:.2}, drill {drill_seconds:.2}");
        Ok(Figure::new("warm-check", 1.2, total_seconds, build + drill_seconds, details))
    };
    Ok(Figure::median_of(repeated(pair)?))
}

/// Times a check that has to start its own cluster.
pub async fn cold(course: &CourseCopy) -> Result<Figure> {
    time_cargo_build(course, EXERCISE_9)?;
    let mut pairs = Vec::new();
    for _ in 0..REPEATS {
        let began = Instant::now();
        let servers = Cluster::temporary(&Tools::from_env()?, Profile::Minimal).await?;
        let start = began.elapsed().as_secs_f64();
        drop(servers);
        let (build, Check { total_seconds, drill_seconds, .. }) =
            (time_cargo_build(course, EXERCISE_9)?, check_after_edit(course, EXERCISE_9)?);
        let details = format!("build {build:.2}, start {start:.2}, drill {drill_seconds:.2}");
        pairs.push(Figure::new(
            "cold-check",
            1.25,
            total_seconds,
            build.max(start) + drill_seconds,
            details,
        ));
    }
    Ok(Figure::median_of(pairs))
}

/// Times the check of the capstone exercise, whose tests run in parallel, against running them one
/// after another.
pub fn capstone(course: &CourseCopy) -> Result<Figure> {
    course.cluster_up()?;
    let ours = || check(course, &["28", "SOLUTION=1", "SEED=1"]);
    // The first check builds the solution, and is not measured.
    ours()?;
    let Check { total_seconds, drill_seconds, .. } = ours()?;
    let serial = run(&mut course.command(WORKBOOK, &["dev", "time-serially", "28"]))?
        .stdout
        .trim()
        .parse()?;
    Ok(Figure::new(
        "capstone",
        0.4,
        total_seconds,
        serial,
        format!("once; drill {drill_seconds:.2}"),
    ))
}

/// Times a check that creates 50 ConfigMaps, against creating them with one kubectl call each.
pub fn against_kubectl(course: &CourseCopy) -> Result<Figure> {
    course.cluster_up()?;
    let ours = || check(course, &["8", "SOLUTION=1"]);
    ours()?;
    let program = Tools::from_env()?.folder(&KUBECTL).join("kubectl");
    let kubectl = |args: &[&str]| {
        let mut command = course.command(&program.to_string_lossy(), args);
        command.env("KUBECONFIG", course.root.join(".workbook/embedded/kubeconfig"));
        run(command.env("KUBECACHEDIR", course.temp.path().join("kubectl")))
    };
    let mut made = 0;
    let pair = || {
        let check = ours()?;
        let slept = sleeps_in(&Trace::open(&check.trace)?)?;
        let mut kubectl_seconds = 0.0;
        for _ in 0..50 {
            made += 1;
            let name = format!("input-{made}");
            kubectl_seconds +=
                kubectl(&["create", "configmap", &name, "--from-literal=value=1"])?.seconds;
        }
        let details = format!("check {:.2}, less {slept:.2} asleep", check.total_seconds);
        Ok(Figure::new("by-hand", 1.0, check.total_seconds - slept, kubectl_seconds, details))
    };
    Ok(Figure::median_of(repeated(pair)?))
}

/// The program of exercise 8 is told to sleep for each object. Returns the least time that it can
/// have slept in the run that `trace` records.
fn sleeps_in(trace: &Trace) -> Result<f64> {
    const SHORTEST_DELAY: f64 = 0.020;
    let handled = trace.events.iter().filter_map(|event| match &event.kind {
        EventKind::Mark(mark) if mark.word == "HANDLED" => Some(event.at().as_secs_f64()),
        _ => None,
    });
    let times: Vec<f64> = handled.collect();
    let first_list = times.get(..50).context("drill 8 no longer has 50 objects")?;
    ensure!(first_list[49] - first_list[0] >= 49.0 * SHORTEST_DELAY, "drill 8's delay has shrunk");
    Ok(times.len() as f64 * SHORTEST_DELAY)
}
