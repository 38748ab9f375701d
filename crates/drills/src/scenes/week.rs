//! What the cases share. Each is a week in the life of a cluster, with a trial for each day.
//!
//! Monday is uneventful. Each other day brings out one bug of the pool, and must pass with any of
//! the others. Titles, codes and messages give symptoms, and never causes.

use std::time::Duration;

use proxy::Filter;
use trace::Verb;

use crate::story::*;

const DAYS: [(&str, &str); 7] = [
    ("monday", "Monday"),
    ("tuesday", "Tuesday"),
    ("wednesday", "Wednesday"),
    ("thursday", "Thursday"),
    ("friday", "Friday"),
    ("saturday", "Saturday"),
    ("sunday", "Sunday"),
];

const RESTLESS: Rule =
    symptom("restless").when_repeated("It sent {n} such requests, while nothing changed.");
/// Longer than any other day waits, so that no timer which hides a bug goes unseen.
const REST: Duration = Duration::from_secs(5);

pub const fn symptom(code: &'static str) -> Rule {
    Rule::new(
        code,
        "Read that day's rows from the end, for what your probe was told and what it sent.",
    )
}

/// Plays `days`, from Monday on. Monday has the points that do not divide evenly.
pub async fn play(lab: &Lab, days: &[lab::Script], prepare: fn(&Lab)) -> Outcome {
    let count = u32::try_from(days.len())?;
    let trial = |(&script, (code, text))| {
        let points = 100 / count + if code == DAYS[0].0 { 100 % count } else { 0 };
        RequirementTest::new(Requirement { code, text, points, chapters: &[] }, script)
    };
    let trials: Vec<RequirementTest> = days.iter().zip(DAYS).map(trial).collect();
    lab.test_requirements(&trials, prepare).await.map(drop)
}

/// Lets the probe finish what it has begun, so that the next change finds it idle.
pub async fn calm(lab: &Lab) -> Outcome {
    chances::to_fall_quiet(lab, 0).await?;
    lab.wait_until_idle().await;
    Ok(())
}

/// While nothing changes, the probe may send nothing but watches.
pub async fn rests(lab: &Lab) -> Outcome {
    calm(lab).await?;
    lab.wait_hold_time().await?;
    lab.note("changes nothing for a while");
    let requests = Filter::all().and(|it| it.verb != Verb::Watch || it.starts_list());
    lab.budget(RESTLESS, requests, 0, "requests at rest");
    lab.let_time_pass(REST).await?;
    lab.check_invariants().await
}

/// `count` names, in the order of a list.
pub fn names(lab: &Lab, prefix: &str, count: usize) -> Vec<String> {
    let mut names: Vec<String> = (0..count).map(|_| lab.random_name(prefix)).collect();
    names.sort();
    names
}
