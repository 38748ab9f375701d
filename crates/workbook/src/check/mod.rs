//! `check`: runs a probe, saves its trace, notes the learner's progress, and prints the verdict.

mod checker;
mod probe;

use anyhow::Result;
use trace::{Recorder, Verdict};

pub use self::{checker::Checker, probe::Probe};
use crate::{
    Exit,
    cli::{Check, How},
    course::{Course, Exercise},
    learner::{overview, progress},
    report, traces,
};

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
