//! `check`: runs a probe, saves its trace, notes the learner's progress, and prints the verdict.

use std::path::Path;

use anyhow::Result;
use course::{
    Checker, Course, Exercise, Exit, Probe, random_seed,
    report::{self, step},
    traces,
};
use host::shell_quote;
use trace::{Recorder, Trace, Verdict};

use crate::{
    cli::{Check, How},
    learner::{overview, progress},
};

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
    let (course, probe) = (checker.course, how.probe());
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
        Verdict::Fail if is_theirs => step("edit", &course.files_to_edit(exercise)),
        _ => String::new(),
    };
    let steps = next_steps(&trace, &saved, how);
    anstream::print!("\n{}{advice}{steps}", report::verdict(&trace, width));
    Ok(verdict)
}

fn next_steps(trace: &Trace, saved: &Path, how: &How) -> String {
    let number = trace.header.exercise;
    let mut again = format!("make check-exercise {number} SEED={}", trace.header.seed);
    again.extend(how.solution.then_some(" SOLUTION=1"));
    again.extend(how.on.cluster.map(|cluster| format!(" CLUSTER={cluster}")));
    again.extend(how.probe.as_ref().map(|command| format!(" PROBE={}", shell_quote(command))));

    let verdict = trace.header.verdict;
    let steps = [
        (verdict == Verdict::Fail, step("hint", &format!("make hint {number}"))),
        (verdict != Verdict::Pass, step("again", &again)),
        (trace.header.ran(), report::ways_to_look(saved)),
    ];
    steps.into_iter().filter_map(|(applies, step)| applies.then_some(step)).collect()
}
