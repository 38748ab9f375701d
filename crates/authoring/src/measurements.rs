//! Two special runs of the checker, which `make bench` calls to measure how it scales. The checker
//! tests a program (the probe) with an exercise's script (the drill).

use anyhow::{Context, Result, bail, ensure};
use course::{Checker, Course, Exit, Probe, report, traces};
use drills::exercises::with_many_mirrors;
use trace::{Recorder, Verdict};

/// Checks the learner's answer to exercise 9 with `count` Mirrors, which are that exercise's custom
/// resource. Prints the verdict, and then the CPU seconds and peak megabytes of this process alone.
pub async fn many_objects(course: &Course, count: usize) -> Result<Exit> {
    let drill = match count {
        500 => with_many_mirrors::<500>(),
        5000 => with_many_mirrors::<5000>(),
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

/// Prints the seconds that the check of a solution takes if its tests do not run in parallel.
pub async fn time_serially(course: &Course, exercise: &str) -> Result<Exit> {
    lab::disable_parallel_tests();
    let (exercise, checker) = (course.exercise(exercise)?, Checker::new(course, None));
    let trace =
        checker.run(exercise, Probe::from_options(None, true), 1, &Recorder::default()).await?;
    ensure!(trace.header.verdict == Verdict::Pass, "{}", report::verdict(&trace, report::width()));
    anstream::println!("{}", trace.header.seconds);
    Ok(Exit::Pass)
}
