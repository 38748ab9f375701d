//! A check of exercise 9 with far more Mirrors, to see how the checker's own cost grows. Linux only.

use anyhow::{Context, Result, bail};
use course::{Checker, Course, Exit, Probe, report, traces};
use drills::exercises::crowded;
use host::files::read;
use trace::{Recorder, Verdict};

/// Prints the verdict, and then the seconds of CPU and the peak megabytes of this process alone.
pub async fn crowd(course: &Course, mirrors: usize) -> Result<Exit> {
    let drill = match mirrors {
        500 => crowded::<500>(),
        5000 => crowded::<5000>(),
        _ => bail!("choose 500 or 5000 Mirrors"),
    };
    let (exercise, checker) = (course.exercise("9")?, Checker::new(course, None));
    let built = Probe::Learners.build(course, exercise).await?;
    let trace = checker.play(&drill, exercise, "yours", &built, 1, &Recorder::default()).await?;
    traces::save(course, &trace)?;
    anstream::print!("{}", report::verdict(&trace, report::width()));

    let status = read("/proc/self/status".as_ref())?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let megabytes = peak.context("no peak memory")?.trim().parse::<f64>()? / 1024.0;
    // User and system time, in hundredths of a second, are the 12th and 13th fields after the name.
    let stat = read("/proc/self/stat".as_ref())?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: f64 = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?;
    anstream::println!(
        "{}",
        serde_json::json!({ "seconds": ticks / 100.0, "megabytes": megabytes })
    );
    Ok(if trace.header.verdict == Verdict::Pass { Exit::Pass } else { Exit::Fail })
}
