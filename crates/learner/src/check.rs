//! `check`: runs a probe, saves its trace, notes the learner's progress, and prints the verdict.

use std::path::PathBuf;

use anyhow::Result;
use course::{
    Checker, Course, Exercise, Exit, Probe, random_seed,
    report::{self, step},
    space, starter_edits, traces,
};
use host::shell_quote;
use trace::{Recorder, Trace, Verdict};

use crate::{
    cli::{Check, How},
    overview, progress,
};

pub async fn check(course: &Course, options: &Check) -> Result<Exit> {
    let exercises = course.select(&options.exercises)?;
    let checker = Checker::new(course, options.how.on.cluster);
    let mut verdicts = Vec::new();
    for exercise in exercises {
        let Checked { trace, saved, advice } = one(&checker, exercise, &options.how).await?;
        match options.json {
            true => anstream::println!("{}", report::json(&trace, saved.as_deref())),
            false => anstream::print!("\n{}{advice}", report::verdict(&trace, report::width())),
        }
        verdicts.push(trace.header.verdict);
    }
    Ok(match (verdicts.contains(&Verdict::Fail), verdicts.contains(&Verdict::Inconclusive)) {
        (true, _) => Exit::Fail,
        (_, true) => Exit::Inconclusive,
        _ => Exit::Pass,
    })
}

pub struct Checked {
    pub trace: Trace,
    pub saved: Option<PathBuf>,
    /// What to do next.
    pub advice: String,
}

/// Checks one exercise, saves its trace, and notes the learner's progress. Trouble with either file is
/// told, and does not cost them their verdict.
pub async fn one(checker: &Checker<'_>, exercise: &Exercise, how: &How) -> Result<Checked> {
    let (course, probe) = (checker.course, how.probe());
    let digest = matches!(probe, Probe::Learners).then(|| progress::digest(course, exercise));
    let seed = how.seed.unwrap_or_else(random_seed);
    let trace = checker.run(exercise, probe, seed, &Recorder::default()).await?;
    let verdict = trace.header.verdict;
    match verdict {
        Verdict::Fail if !trace.header.ran() => space::rule_out(course.target())?,
        Verdict::Inconclusive => space::rule_out(std::env::temp_dir())?,
        _ => {}
    }
    let saved = traces::save(course, &trace).inspect_err(space::complain).ok();
    let is_theirs =
        digest.map(|digest| progress::record(course, exercise, digest, verdict)).is_some();

    let mut advice = match verdict {
        Verdict::Pass if is_theirs => {
            overview::marks(course, exercise, report::width())
                + &overview::onwards(course, exercise)
        }
        Verdict::Fail if is_theirs => step("edit", &course.files_to_edit(exercise)),
        _ => String::new(),
    };
    let manifest = host::files::read(&course.root.join(exercise.path()).join("Cargo.toml"));
    let added = course.added_crates(exercise, &manifest.unwrap_or_default());
    if is_theirs && !added.is_empty() {
        let words = format!(
            "Your Cargo.toml adds {}. That is fine here, but if you hand this in, the grader will build it without.",
            added.join(", ")
        );
        advice.insert_str(0, &(report::paragraph(&words, report::width()) + "\n"));
    }
    if is_theirs {
        for warning in starter_edits::warnings(course, exercise) {
            advice.insert_str(0, &(report::paragraph(&warning, report::width()) + "\n"));
        }
    }
    advice += &next_steps(&trace, how);
    if let Some(saved) = saved.as_ref().filter(|_| trace.header.ran()) {
        let days = trace.requirement_results().filter(|day| exercise.is_case() && !day.met);
        advice.extend(
            days.map(|day| {
                step("look", &format!("make trace SCENE={} CACHE=1 CHANGES=1", day.text))
            }),
        );
        advice += &report::ways_to_look(saved);
    }
    Ok(Checked { trace, saved, advice })
}

fn next_steps(trace: &Trace, how: &How) -> String {
    let number = trace.header.exercise;
    let mut again = format!("make check-exercise {number} SEED={}", trace.header.seed);
    again.extend(how.solution.then_some(" SOLUTION=1"));
    again.extend(how.on.cluster.map(|cluster| format!(" CLUSTER={cluster}")));
    again.extend(how.probe.as_ref().map(|command| format!(" PROBE={}", shell_quote(command))));

    match trace.header.verdict {
        Verdict::Pass => String::new(),
        Verdict::Fail => step("hint", &format!("make hint {number}")) + &step("again", &again),
        Verdict::Inconclusive => step("again", &again),
    }
}
