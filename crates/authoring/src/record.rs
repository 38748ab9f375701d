//! Records what the book shows, into `src/recorded`.

use std::path::Path;

use anyhow::{Result, ensure};
use course::{Checker, Course, Exit, Probe, report, sources::Expect};
use host::files::{file_name, write};
use trace::{EventKind, Recorder, Trace, Verdict};

use crate::{hunts, lessons, readme, replay};

/// One seed for all, so that recording again changes the times and keeps the names.
const SEED: u64 = 7;

const UPSTREAM: &str = "upstream";
const HUNTING: &str = "hunting";

pub async fn record(course: &Course, names: &[String]) -> Result<Exit> {
    let mut lessons = lessons::all(course)?;
    lessons.retain(|folder| names.is_empty() || names.contains(&file_name(folder)));
    let mut rest = names.to_vec();
    rest.retain(|name| {
        name != UPSTREAM
            && name != HUNTING
            && !lessons.iter().any(|folder| file_name(folder) == *name)
    });
    let exercises =
        if rest.is_empty() && !names.is_empty() { Vec::new() } else { course.select(&rest)? };

    let (checker, folder) = (Checker::new(course, None), course.root.join("src/recorded"));
    std::fs::create_dir_all(&folder)?;
    for exercise in exercises {
        let earns = Expect::Finding(exercise.config.starter_finding.clone());
        for (probe, expect) in [(Probe::Starter, earns), (Probe::Solution, Expect::Pass)] {
            let trace = checker.run(exercise, probe, SEED, &Recorder::default()).await?;
            keep(&trace, &expect, &folder)?;
        }
    }
    if names.is_empty() || names.iter().any(|name| name == UPSTREAM) {
        for (trace, expect) in replay::all(course).await? {
            keep(&trace, &expect, &folder)?;
        }
    }
    if names.is_empty() || names.iter().any(|name| name == HUNTING) {
        hunts::record(course, &folder).await?;
    }
    for lesson in lessons {
        if names.is_empty() && lessons::is_in_go(&lesson) && !lessons::has_go() {
            anstream::println!("Leaving out {}, whose Go comes from Debian.", file_name(&lesson));
            continue;
        }
        let file = folder.join(format!("{}.txt", file_name(&lesson)));
        write(&file, &lessons::run(course, checker.cluster().await?, &lesson).await?)?;
        anstream::println!("Recorded {}", report::display_path(&file));
    }
    readme::refresh(course)?;
    Ok(Exit::Pass)
}

fn keep(trace: &Trace, expect: &Expect, folder: &Path) -> Result<()> {
    ensure!(
        expect.is_met_by(trace),
        "expected {expect}, and got:\n{}",
        report::verdict(trace, 100)
    );
    let file = folder.join(format!("{:02}-{}.jsonl", trace.header.exercise, trace.header.probe));
    story_of(trace).save(&file)?;
    anstream::println!("Recorded {}", report::display_path(&file));
    Ok(())
}

/// A run that passes, without its further cases, which the book does not show and which are long.
fn story_of(trace: &Trace) -> Trace {
    let is_story = |what: &EventKind| {
        trace.header.verdict != Verdict::Pass || *what != EventKind::MainScenesEnded
    };
    let events = trace.events.iter().take_while(|event| is_story(&event.kind)).cloned().collect();
    Trace { header: trace.header.clone(), events }
}
