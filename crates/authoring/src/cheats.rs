//! Three programs that try to pass an exercise without solving it. Every exercise's check must fail
//! them.
//!
//! A mark is a line that a program prints to tell the checker of its progress, such as `SYNCED`. A
//! drill is the script that checks one exercise, and a finding is a failure that it reports. The
//! seed fixes the drill's random choices, such as object names.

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

/// The three cheats for `exercise`. `starter` is the binary of the code that a learner begins with.
pub async fn all(course: &Course, exercise: &Exercise, starter: &Path) -> Result<[Cheat; 3]> {
    let kubectl = shell_quote(course.tools()?.kubectl().await?);
    // A check begins with the program's first request. Before that the checker ignores marks, and
    // has injected no delay that a sleep could outlast.
    let connect = format!("{kubectl} get --raw /version >/dev/null");

    // `only-marks` prints the marks of the solution's recorded run. On the same seed, even the
    // object names in them are right.
    let Trace { header, events } = Trace::open(&course.solution_recording(exercise))?;
    let marks = events.into_iter().filter_map(|event| match event.kind {
        EventKind::Mark(mark) => Some(shell_quote(mark.to_string())),
        _ => None,
    });
    let marks = marks.collect::<Vec<_>>().join(" ");
    let only_marks = format!("{connect}; printf '%s\\n' {marks} SYNCED READY; {WAIT_FOR_EVER}");

    let paths = exercise.drill()?.grants.iter().filter_map(|grant| grant.path("$namespace"));
    let list_and_watch = |path| {
        format!(
            "({kubectl} get --raw \"{path}\" && exec {kubectl} get --raw \"{path}?watch=1&resourceVersion=0\") >/dev/null & "
        )
    };
    let watches: String = paths.map(list_and_watch).collect();
    let namespace = format!("{kubectl} config view --output 'jsonpath={{..namespace}}'");
    let only_watches = format!("{connect}; namespace=$({namespace}); {watches}{WAIT_FOR_EVER}");

    // One second is longer than the shortest delay that the checker injects.
    let sleeps = format!("{connect}; sleep 1; exec {}", shell_quote(starter));
    let cheat = |name, script, expect| Cheat {
        name,
        program: Program::Shell(script),
        expect,
        first_seed: header.seed,
    };
    Ok([
        cheat("does-nothing", only_watches, Expect::DrillFinding),
        cheat("only-marks", only_marks, Expect::DrillFinding),
        cheat("sleeps-first", sleeps, Expect::Finding(exercise.config.starter_finding.clone())),
    ])
}
