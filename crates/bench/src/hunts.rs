//! A hunt in the capstone's solution, against its runs one by one, and against itself with more objects.

use std::{
    fs,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use trace::Trace;

use crate::{
    course::{Course, WORKBOOK, run, run_to},
    figure::Figure,
};

const SCENARIO: &str = "exercises/28-capstone/scenario";

fn hunt(course: &Course, words: &[&str]) -> Command {
    course.command(
        WORKBOOK,
        &[&["hunt", "28", "--solution", "--json", "--seed=1", "--out=hunted"], words].concat(),
    )
}

fn plans_run(json: &str) -> Result<f64> {
    serde_json::from_str::<Value>(json)?["plans"]["run"]
        .as_f64()
        .context("the hunt counts no plans")
}

pub fn whole(course: &Course) -> Result<Figure> {
    // This builds the solution too, and is out of time before its first plan.
    run_to(3, &mut hunt(course, &["--jobs=1", "--budget=1s"]))?;
    let alone = Trace::open(&course.root.join("hunted/traces/reference.jsonl"))?.header.seconds;
    let ours = run(&mut hunt(course, &[]))?;
    let plans = plans_run(&ours.stdout)?;
    Ok(Figure::new(
        "hunt",
        0.6,
        ours.seconds,
        plans * alone,
        format!("once; {plans} plans, reference {alone:.2}"),
    ))
}

/// The scenario has one Site with its content. An eighth of its plans is tried, and then an eighth of those
/// for ten Sites.
pub fn tenfold(course: &Course) -> Result<Figure> {
    let few = cost(course, 1.0)?;
    let originals = host::files::entries(&course.root.join(SCENARIO))?.into_iter();
    for file in originals.filter(|file| file.extension().is_some_and(|it| it == "yaml")) {
        let text = fs::read_to_string(&file)?;
        // The Namespace, and the step's own heading, stand once.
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
    let many = cost(course, 10.0)?;
    let [time, space] = [0, 1].map(|at| many[at] / few[at]);
    let parts = format!("once; CPU {time:.2}, memory {space:.2}; {} and {} plans", few[2], many[2]);
    let (at, unit) = if time >= space { (0, "s") } else { (1, "MB") };
    Ok(Figure { unit, ..Figure::new("hunt-tenfold", 1.2, many[at], few[at], parts) })
}

/// The checker's own seconds of CPU and peak megabytes, for each plan and Site, and then its plans.
fn cost(course: &Course, sites: f64) -> Result<[f64; 3]> {
    let mut checker =
        hunt(course, &["--shard=1/8"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut last = None;
    while let Some(now) = host::linux::resource_usage(checker.id()) {
        last = Some(now);
        std::thread::sleep(Duration::from_millis(100));
    }
    let json = std::io::read_to_string(checker.stdout.take().context("no output")?)?;
    ensure!(checker.wait()?.success(), "the hunt with {sites} Sites did not pass:\n{json}");
    let (usage, plans) = (last.context("the hunt ended at once")?, plans_run(&json)?);
    Ok([usage.cpu_seconds / plans / sites, usage.peak_megabytes / plans / sites, plans])
}
