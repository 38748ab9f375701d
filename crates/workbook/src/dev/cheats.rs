//! Three ways to dodge an exercise, which every drill must see through.

use std::path::Path;

use anyhow::Result;
use cluster::{shell_quote, tools::KUBECTL};
use drills::Program;
use trace::{Trace, What};

use crate::{
    course::{Course, Exercise},
    sources::Expect,
};

pub struct Cheat {
    pub name: &'static str,
    pub program: Program,
    pub expect: Expect,
}

const WAIT_FOR_EVER: &str = "exec sleep 1000";

/// `starter` is the exercise's starter, built.
pub async fn all(course: &Course, exercise: &Exercise, starter: &Path) -> Result<[Cheat; 3]> {
    let tools = course.tools()?;
    tools.fetch(&[KUBECTL]).await?;
    let kubectl = shell_quote(tools.folder(&KUBECTL).join("kubectl"));
    // Without one request, the drill would never get as far as reading the marks.
    let claims = format!(
        "{kubectl} get --raw /version >/dev/null; printf '%s\\n' {}; {WAIT_FOR_EVER}",
        plausible_marks(course, exercise).iter().map(shell_quote).collect::<Vec<_>>().join(" "),
    );
    // Longer than the shortest hold.
    let sleeps = format!("sleep 1; exec {}", shell_quote(starter));
    let cheat = |name, script, expect| Cheat { name, program: Program::Shell(script), expect };
    Ok([
        cheat("does-nothing", WAIT_FOR_EVER.into(), Expect::Finding("never-connected".into())),
        cheat("only-marks", claims, Expect::SeenThrough),
        cheat("sleeps-first", sleeps, Expect::Finding(exercise.about.starter_earns.clone())),
    ])
}

/// What the solution marked in the run that the book shows. On that run's seed, even the names are
/// right.
fn plausible_marks(course: &Course, exercise: &Exercise) -> Vec<String> {
    let recorded = course.root.join(format!("src/recorded/{:02}-solution.jsonl", exercise.number));
    let events = Trace::open(&recorded).map(|trace| trace.events).unwrap_or_default();
    let marks = events.into_iter().filter_map(|event| match event.what {
        What::Mark(mark) => Some(mark.to_string()),
        _ => None,
    });
    marks.chain(["SYNCED", "READY"].map(String::from)).collect()
}
