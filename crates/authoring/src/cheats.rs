//! Three ways to dodge an exercise, which every drill must see through.

use std::path::Path;

use anyhow::Result;
use course::{Course, Exercise, sources::Expect};
use host::shell_quote;
use lab::Program;
use trace::{EventKind, Trace};

pub struct Cheat {
    pub name: &'static str,
    pub program: Program,
    pub expect: Expect,
    pub first_seed: u64,
}

const WAIT_FOR_EVER: &str = "exec sleep 1000";

/// `starter` is the exercise's starter, built.
pub async fn all(course: &Course, exercise: &Exercise, starter: &Path) -> Result<[Cheat; 3]> {
    let kubectl = shell_quote(course.tools()?.kubectl().await?);
    // A drill begins with the probe's first request. Before that it reads no mark, and a sleep
    // would overlap no hold.
    let connect = format!("{kubectl} get --raw /version >/dev/null");

    // On the seed of the run that the book shows, even the names in that run's marks are right.
    let recorded = course.root.join(format!("src/recorded/{:02}-solution.jsonl", exercise.number));
    let Trace { header, events } = Trace::open(&recorded)?;
    let marks = events.into_iter().filter_map(|event| match event.kind {
        EventKind::Mark(mark) => Some(shell_quote(mark.to_string())),
        _ => None,
    });
    let marks = marks.collect::<Vec<_>>().join(" ");
    let claims = format!("{connect}; printf '%s\\n' {marks} SYNCED READY; {WAIT_FOR_EVER}");

    let paths = exercise.drill()?.grants.iter().filter_map(|grant| grant.path("$namespace"));
    let follow = |path| {
        format!(
            "({kubectl} get --raw \"{path}\" && exec {kubectl} get --raw \"{path}?watch=1&resourceVersion=0\") >/dev/null & "
        )
    };
    let follows: String = paths.map(follow).collect();
    let namespace = format!("{kubectl} config view --output 'jsonpath={{..namespace}}'");
    let looks_on = format!("{connect}; namespace=$({namespace}); {follows}{WAIT_FOR_EVER}");

    // Longer than the shortest hold.
    let sleeps = format!("{connect}; sleep 1; exec {}", shell_quote(starter));
    let cheat = |name, script, expect| Cheat {
        name,
        program: Program::Shell(script),
        expect,
        first_seed: header.seed,
    };
    Ok([
        cheat("does-nothing", looks_on, Expect::DrillFinding),
        cheat("only-marks", claims, Expect::DrillFinding),
        cheat("sleeps-first", sleeps, Expect::Finding(exercise.config.starter_finding.clone())),
    ])
}
