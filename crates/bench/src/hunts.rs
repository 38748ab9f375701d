//! Measures `workbook hunt`, which runs a controller through a scenario (a kuttl test case) once
//! for each plan of injected faults. The controller is the solution of the capstone exercise, whose
//! custom resource is a Site.

use std::{
    fs,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trace::Trace;

use crate::{
    course_copy::{CourseCopy, WORKBOOK, run, run_expecting},
    figure::{Cost, Figure},
};

const SCENARIO: &str = "exercises/28-capstone/scenario";

fn hunt(course: &CourseCopy, args: &[&str]) -> Command {
    course.command(
        WORKBOOK,
        &[&["hunt", "28", "--solution", "--json", "--seed=1", "--out=hunted"], args].concat(),
    )
}

fn plans_run(json: &str) -> Result<f64> {
    serde_json::from_str::<Value>(json)?["plans"]["run"]
        .as_f64()
        .context("the hunt counts no plans")
}

/// Times a hunt, whose runs overlap, against the time that they would take one after another.
pub fn full_hunt(course: &CourseCopy) -> Result<Figure> {
    // This hunt builds the solution and records a run with no fault. Its budget ends before its
    // first plan.
    run_expecting(3, &mut hunt(course, &["--jobs=1", "--budget=1s"]))?;
    let one_run = Trace::open(&course.root.join("hunted/traces/reference.jsonl"))?.header.seconds;
    let ours = run(&mut hunt(course, &[]))?;
    let plans = plans_run(&ours.stdout)?;
    Ok(Figure::new(
        "hunt",
        0.25,
        ours.seconds,
        plans * one_run,
        format!("once; {plans} plans, one run {one_run:.2}"),
    ))
}

/// Compares the cost per Site of the scenario as it is, with one Site, and of a copy with ten.
pub fn scaling(course: &CourseCopy) -> Result<Figure> {
    let one_site = cost_per_plan(course)?;
    let originals = host::files::entries(&course.root.join(SCENARIO))?.into_iter();
    for file in originals.filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        let text = fs::read_to_string(&file)?;
        // The Namespace, and the header of a delete step, are not repeated.
        let ends = ["name: public\n---\n", "delete:\n"]
            .iter()
            .find_map(|it| Some(text.find(it)? + it.len()));
        let (once, each) = text.split_at(ends.unwrap_or(0));
        let copy = |nth| {
            each.replace("blog", &format!("blog{nth}")).replace("posts", &format!("posts{nth}"))
        };
        let between = if once.ends_with("delete:\n") { "" } else { "---\n" };
        fs::write(&file, once.to_owned() + &(0..10).map(copy).collect::<Vec<_>>().join(between))?;
    }
    Ok(Figure::growth("hunt-tenfold", one_site, cost_per_plan(course)?.per(10.0), "once"))
}

/// The cost per plan of the `workbook` process alone, in a hunt that runs an eighth of its plans.
fn cost_per_plan(course: &CourseCopy) -> Result<Cost> {
    let mut checker =
        hunt(course, &["--shard=1/8"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut last = None;
    while let Some(now) = host::linux::resource_usage(checker.id()) {
        last = Some(now);
        std::thread::sleep(Duration::from_millis(100));
    }
    let json = std::io::read_to_string(checker.stdout.take().context("no output")?)?;
    ensure!(checker.wait()?.success(), "the hunt did not pass:\n{json}");
    let usage = last.context("the hunt ended at once")?;
    Ok(Cost { seconds: usage.cpu_seconds, megabytes: usage.peak_megabytes }.per(plans_run(&json)?))
}
