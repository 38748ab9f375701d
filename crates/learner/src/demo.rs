//! The shortest tour: one race, lost and then won.

use anstream::{print, println};
use anyhow::Result;
use cluster::Backend;
use course::{Checker, Course, Exit, Probe, random_seed, report, sources::Expect, traces};
use trace::{Recorder, Verdict};

pub async fn demo(course: &Course, backend: Option<Backend>) -> Result<Exit> {
    course.need_solutions()?;
    let exercise = course.exercise("9")?;
    let (checker, seed, width) = (Checker::new(course, backend), random_seed(), report::width());
    let acts = [
        (
            Probe::Starter,
            Expect::Finding(exercise.about.starter_earns.clone()),
            "This is exercise 9's starter, a controller that deletes copies which nobody wants. \
             The drill makes one reply from the API server arrive late.",
        ),
        (
            Probe::Solution,
            Expect::Pass,
            "This is its solution, with the same objects and the same late reply.",
        ),
    ];
    for (probe, expect, introduction) in acts {
        let trace = checker.run(exercise, probe, seed, &Recorder::default()).await?;
        traces::save(course, &trace)?;
        print!("\n{}\n{}", report::paragraph(introduction, width), report::verdict(&trace, width));
        if !expect.is_met_by(&trace) {
            println!("  The demo expected another outcome: {expect}.");
            return Ok(if trace.header.verdict == Verdict::Inconclusive {
                Exit::Inconclusive
            } else {
                Exit::Fail
            });
        }
    }
    println!(
        "  Your turn: `make serve` opens the book, and `make check-exercise 1` is the first check."
    );
    Ok(Exit::Pass)
}
