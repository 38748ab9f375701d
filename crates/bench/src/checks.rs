//! Times `make check-exercise`, against the work that no checker could avoid: compiling the
//! learner's program, starting the servers, and running the drill (the script that tests the
//! program).
//!
//! Each function that returns a `Figure` divides our time by such a baseline, and gives the limit
//! that the ratio should meet.

use std::time::Instant;

use anyhow::Result;
use cluster::{Cluster, Profile};
use host::tools::{KUBECTL, Tools};
use serde::Deserialize;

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
        let mut kubectl_seconds = 0.0;
        for _ in 0..50 {
            made += 1;
            let name = format!("input-{made}");
            kubectl_seconds +=
                kubectl(&["create", "configmap", &name, "--from-literal=value=1"])?.seconds;
        }
        Ok(Figure::new("by-hand", 1.0, check.total_seconds, kubectl_seconds, String::new()))
    };
    Ok(Figure::median_of(repeated(pair)?))
}
