//! The shortest tour: one race, lost and then won.

use anstream::{print, println};
use anyhow::Result;
use cluster::Backend;
use course::{Checker, Course, Exit, Probe, random_seed, report, sources::Expect, traces};
use trace::{Recorder, Verdict};

/// The book's run of the solution, which every handout has.
const RECORDING: &str = "src/recorded/09-solution.jsonl";

pub async fn demo(course: &Course, backend: Option<Backend>) -> Result<Exit> {
    let exercise = course.exercise("9")?;
    let is_handout = !course.has_solution(exercise);
    let recording = is_handout.then(|| traces::open(&course.root.join(RECORDING))).transpose()?;
    // With the recording's seed, the starter meets the same objects.
    let seed = recording.as_ref().map_or_else(random_seed, |trace| trace.header.seed);
    let (checker, width) = (Checker::new(course, backend), report::width());
    let acts = [
        (
            Probe::Starter,
            None,
            Expect::Finding(exercise.about.starter_earns.clone()),
            "This is exercise 9's starter, a controller that deletes copies which nobody wants. \
             The drill makes one reply from the API server arrive late.",
        ),
        (
            Probe::Solution,
            recording,
            Expect::Pass,
            match is_handout {
                true => {
                    "This handout does not have the solution, so what follows is a recording of \
                     its run, with the same objects and the same late reply."
                }
                false => "This is its solution, with the same objects and the same late reply.",
            },
        ),
    ];
    for (probe, recording, expect, introduction) in acts {
        let trace = match recording {
            Some(trace) => trace,
            None => {
                let trace = checker.run(exercise, probe, seed, &Recorder::default()).await?;
                traces::save(course, &trace)?;
                trace
            }
        };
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
    let book = if is_handout { "book/index.html is" } else { "`make serve` opens" };
    println!("  Your turn: {book} the book, and `make check-exercise 1` is the first check.");
    Ok(Exit::Pass)
}
