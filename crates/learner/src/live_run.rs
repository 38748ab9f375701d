//! The `run` command: runs the learner's program (the probe) in an exercise's test, and prints each
//! request and log line as it happens. It saves the run as a trace, and gives no verdict. Findings
//! (what went wrong) are printed only if the probe does not compile or the run is inconclusive.

use std::time::Duration;

use anstream::print;
use anyhow::Result;
use course::{Checker, Course, Exit, random_seed, report, traces};
use trace::{Recorder, Verdict};

use crate::{cli::Run, printer::Printer};

/// Events are printed this long after they happen, because the row for a write shows its result,
/// which is known only when the reply arrives.
const PRINT_DELAY: Duration = Duration::from_millis(250);

pub async fn run(course: &Course, options: &Run) -> Result<Exit> {
    let exercise = course.exercise(&options.exercise)?;
    let mut checker = Checker::new(course, options.probe_options.on.cluster);
    checker.max_runs = 1;
    let seed = options.probe_options.seed.unwrap_or_else(random_seed);
    let (recorder, mut printer) = (Recorder::default(), Printer::default());

    let mut running =
        std::pin::pin!(checker.run(exercise, options.probe_options.probe(), seed, &recorder));
    let trace = loop {
        tokio::select! {
            trace = &mut running => break trace?,
            () = tokio::time::sleep(Duration::from_millis(20)) => {
                let until = recorder.now().saturating_sub(PRINT_DELAY);
                // Print after releasing the recorder's lock, so that a full pipe cannot block the
                // recording.
                let text = recorder.read(|events| printer.format_new_events(events, until));
                print!("{text}");
            }
        }
    };
    anstream::println!("{}", printer.format_new_events(&trace.events, Duration::MAX));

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
    print!(
        "{}",
        report::advice_line("check", &format!("make check-exercise {number} SEED={seed}"))
    );
    print!("{}", report::how_to_view(&saved));
    Ok(Exit::Pass)
}
