//! One check, against the work that no checker could avoid.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cluster::{Cluster, Profile};
use host::tools::{KUBECTL, Tools};
use serde::Deserialize;
use trace::{EventKind, Trace};

use crate::{
    course::{Course, WORKBOOK, run},
    figure::{Figure, REPEATS, repeated},
};

pub const NINE: &str = "09-empty-is-not-absent";

/// A check that passed.
#[derive(Deserialize)]
pub struct Check {
    #[serde(skip)]
    pub whole: f64,
    #[serde(rename = "seconds")]
    drill: f64,
    trace: std::path::PathBuf,
}

fn check(course: &Course, words: &[&str]) -> Result<Check> {
    let ran = course.make(&[&["check-exercise"], words, &["JSON=1"]].concat())?;
    Ok(Check { whole: ran.seconds, ..serde_json::from_str(&ran.stdout)? })
}

pub fn after_an_edit(course: &Course, name: &str) -> Result<Check> {
    course.edit(name)?;
    check(course, &[name])
}

pub fn bare_build(course: &Course, name: &str) -> Result<f64> {
    course.edit(name)?;
    let package = format!("exercise-{}", &name[..2]);
    Ok(run(&mut course.command("cargo", &["build", "--package", &package]))?.seconds)
}

pub fn warm(course: &Course) -> Result<Figure> {
    course.cluster_up()?;
    bare_build(course, NINE)?;
    let pair = || {
        let (build, Check { whole, drill, .. }) =
            (bare_build(course, NINE)?, after_an_edit(course, NINE)?);
        let parts = format!("build {build:.2}, drill {drill:.2}");
        Ok(Figure::new("warm-check", 1.2, whole, build + drill, parts))
    };
    Ok(Figure::median_of(repeated(pair)?))
}

pub async fn cold(course: &Course) -> Result<Figure> {
    bare_build(course, NINE)?;
    let mut pairs = Vec::new();
    for _ in 0..REPEATS {
        let began = Instant::now();
        let servers = Cluster::temporary(&Tools::from_env()?, Profile::Minimal).await?;
        let start = began.elapsed().as_secs_f64();
        drop(servers);
        let (build, Check { whole, drill, .. }) =
            (bare_build(course, NINE)?, after_an_edit(course, NINE)?);
        let parts = format!("build {build:.2}, start {start:.2}, drill {drill:.2}");
        pairs.push(Figure::new("cold-check", 1.25, whole, build.max(start) + drill, parts));
    }
    Ok(Figure::median_of(pairs))
}

pub fn capstone(course: &Course) -> Result<Figure> {
    course.cluster_up()?;
    let ours = || check(course, &["28", "SOLUTION=1", "SEED=1"]);
    // The first builds the solution.
    ours()?;
    let Check { whole, drill, .. } = ours()?;
    let in_turn =
        run(&mut course.command(WORKBOOK, &["dev", "in-turn", "28"]))?.stdout.trim().parse()?;
    Ok(Figure::new("capstone", 0.4, whole, in_turn, format!("once; drill {drill:.2}")))
}

pub fn by_hand(course: &Course) -> Result<Figure> {
    course.cluster_up()?;
    let ours = || check(course, &["8", "SOLUTION=1"]);
    ours()?;
    let program = Tools::from_env()?.folder(&KUBECTL).join("kubectl");
    let kubectl = |words: &[&str]| {
        let mut command = course.command(&program.to_string_lossy(), words);
        command.env("KUBECONFIG", course.root.join(".workbook/embedded/kubeconfig"));
        run(command.env("KUBECACHEDIR", course.scratch.path().join("kubectl")))
    };
    let mut made = 0;
    let pair = || {
        let check = ours()?;
        let slept = sleeps_in(&Trace::open(&check.trace)?)?;
        let mut theirs = 0.0;
        for _ in 0..50 {
            made += 1;
            let name = format!("input-{made}");
            theirs += kubectl(&["create", "configmap", &name, "--from-literal=value=1"])?.seconds;
        }
        let parts = format!("check {:.2}, less {slept:.2} asleep", check.whole);
        Ok(Figure::new("by-hand", 1.0, check.whole - slept, theirs, parts))
    };
    Ok(Figure::median_of(repeated(pair)?))
}

/// Drill 8 has the handler sleep for each object. This counts the least that it ever asks for.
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
