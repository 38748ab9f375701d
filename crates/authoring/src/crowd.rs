//! Unusual checks, for the benchmark.

use anyhow::{Context, Result, bail, ensure};
use course::{Checker, Course, Exit, Probe, report, traces};
use drills::exercises::crowded;
use trace::{Recorder, Verdict};

/// Checks exercise 9 with far more Mirrors. Prints the verdict,
/// and then the seconds of CPU and the peak megabytes of this process alone.
pub async fn crowd(course: &Course, mirrors: usize) -> Result<Exit> {
    let drill = match mirrors {
        500 => crowded::<500>(),
        5000 => crowded::<5000>(),
        _ => bail!("choose 500 or 5000 Mirrors"),
    };
    let (exercise, checker) = (course.exercise("9")?, Checker::new(course, None));
    let built = Probe::Learner.build(course, exercise).await?.program;
    let trace =
        checker.run_drill(&drill, exercise, "yours", &built, 1, &Recorder::default()).await?;
    traces::save(course, &trace)?;
    anstream::print!("{}", report::verdict(&trace, report::width()));

    let host::linux::ResourceUsage { cpu_seconds: seconds, peak_megabytes: megabytes } =
        host::linux::resource_usage(std::process::id()).context("this needs Linux")?;
    anstream::println!("{}", serde_json::json!({ "seconds": seconds, "megabytes": megabytes }));
    Ok(if trace.header.verdict == Verdict::Pass { Exit::Pass } else { Exit::Fail })
}

/// Prints the seconds that a solution's drill takes with its trials one after another.
pub async fn in_turn(course: &Course, exercise: &str) -> Result<Exit> {
    lab::disable_parallel_tests();
    let (exercise, checker) = (course.exercise(exercise)?, Checker::new(course, None));
    let trace =
        checker.run(exercise, Probe::from_options(None, true), 1, &Recorder::default()).await?;
    ensure!(trace.header.verdict == Verdict::Pass, "{}", report::verdict(&trace, report::width()));
    anstream::println!("{}", trace.header.seconds);
    Ok(Exit::Pass)
}
