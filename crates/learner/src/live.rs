//! `run`: a timeline with every row and log, as it happens.

use std::time::Duration;

use anstream::print;
use anyhow::Result;
use course::{Checker, Course, Exit, random_seed, report, traces};
use trace::{Recorder, Verdict};

use crate::{cli::Run, printer::Printer};

/// A write's row says what the write left behind, which is known only once it has been answered.
const LAG: Duration = Duration::from_millis(250);

pub async fn run(course: &Course, options: &Run) -> Result<Exit> {
    let exercise = course.exercise(&options.exercise)?;
    let checker = Checker::new(course, options.how.on.cluster);
    let seed = options.how.seed.unwrap_or_else(random_seed);
    let (recorder, mut printer) = (Recorder::default(), Printer::default());

    let mut running = std::pin::pin!(checker.run(exercise, options.how.probe(), seed, &recorder));
    let trace = loop {
        tokio::select! {
            trace = &mut running => break trace?,
            () = tokio::time::sleep(Duration::from_millis(20)) => {
                let until = recorder.now().saturating_sub(LAG);
                // Printed outside the recorder's lock: a full pipe must not stop the proxy.
                let text = recorder.read(|events| printer.catch_up(events, until));
                print!("{text}");
            }
        }
    };
    anstream::println!("{}", printer.catch_up(&trace.events, Duration::MAX));

    print!("{}", report::warnings(&trace));
    let saved = traces::save(course, &trace)?;
    let never_ran = !trace.header.ran();
    if never_ran || trace.header.verdict == Verdict::Inconclusive {
        trace
            .findings()
            .for_each(|finding| print!("{}", report::finding(finding, report::width())));
        return Ok(if never_ran { Exit::Fail } else { Exit::Inconclusive });
    }
    let number = exercise.number;
    print!("{}", report::step("check", &format!("make check-exercise {number} SEED={seed}")));
    print!("{}", report::ways_to_look(&saved));
    Ok(Exit::Pass)
}
