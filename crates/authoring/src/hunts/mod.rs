//! `workbook dev hunts`: tests that `workbook hunt` finds known bugs, and raises no false alarm in
//! correct controllers. A hunt runs a controller many times, each time with one plan of faults, and
//! reports each bug as a finding, which has a code. A target is a controller with its expected
//! result.

mod recording;
mod scenarios;
mod targets;

use std::collections::HashSet;

use anstream::println;
use anyhow::{Result, ensure};
use clap::Args;
use cluster::Backend;
use course::{Course, Exit, report};
use hunt::Report;
use trace::Verdict;

use self::targets::Target;
pub use self::{recording::record, scenarios::scenario_of};
use crate::{cpu_load::keep_every_core_busy, summary::Summary, test_settings::HuntResult};

/// How many plans to try on correct controllers while the machine is busy.
const BUSY_PLANS: usize = 500;

#[derive(Args)]
pub struct Options {
    /// Only the hunts whose names have these prefixes, and none on a busy machine [default: all]
    names: Vec<String>,
    /// Only a few, with fewer kinds of fault
    #[arg(long)]
    quick: bool,
    /// For each finding code, only the first hunt that must report it
    #[arg(long)]
    one_per_code: bool,
}

/// Counts plans that were run on correct controllers.
#[derive(Default)]
struct Alarms {
    /// The plans whose fault was really injected.
    plans: usize,
    /// How many of those plans were reported as failed.
    false_alarms: usize,
}

pub async fn test(course: &Course, options: &Options) -> Result<Exit> {
    let Options { names, quick, one_per_code } = options;
    let mut all = targets::all(course)?;
    all.retain(|it| names.is_empty() || names.iter().any(|name| it.name.starts_with(name)));
    all.retain(|it| !quick || it.quick_kinds.is_some());
    if *quick || *one_per_code {
        for target in &mut all {
            if let Some(kinds) = target.quick_kinds.take() {
                target.kinds = kinds;
            }
        }
    }
    if *one_per_code {
        // A hunt with pairs of faults takes ten minutes.
        all.retain(|it| it.max_faults < 2);
        let mut seen = HashSet::new();
        all.retain(
            |it| matches!(&it.expected, HuntResult::Finding(code) if seen.insert(code.clone())),
        );
    }
    ensure!(!all.is_empty(), "no hunt has that name");

    let (mut idle, mut busy, mut summary) =
        (Alarms::default(), Alarms::default(), Summary::default());
    for target in &all {
        summary.add(hunt_in(course, target, &target.name, &mut idle).await?, &target.name);
    }
    if names.is_empty() && !quick && !one_per_code {
        let _load = keep_every_core_busy()?;
        for target in all.iter().rev().filter(|it| it.expected == HuntResult::NoFinding) {
            if busy.plans < BUSY_PLANS {
                let name = format!("{}-busy", target.name);
                summary.add(hunt_in(course, target, &name, &mut busy).await?, name);
            }
        }
    }
    for (machine, Alarms { plans, false_alarms }) in [("idle", idle), ("busy", busy)] {
        if plans > 0 {
            println!(
                "False alarms in correct programs, {machine}: {false_alarms} of {plans} plans"
            );
        }
    }
    Ok(summary.finish())
}

/// Runs one hunt, prints a line under `name`, and returns whether the result is the expected one.
async fn hunt_in(
    course: &Course,
    target: &Target,
    name: &str,
    alarms: &mut Alarms,
) -> Result<bool> {
    let (program, scenario) = (target.program(course).await?, target.scenario(course).await?);
    let clock_library = match program {
        lab::Program::Binary(_) => course::builds::clock_library(course).await?,
        _ => None,
    };
    let options = hunt::Options {
        program: &program,
        clock_library: clock_library.as_deref(),
        max_faults: target.max_faults,
        label: &target.name,
        tools: &course.tools()?,
        backend: Backend::Embedded,
        kinds: &target.kinds,
        plan: None,
        budget: None,
        jobs: None,
        shard: None,
        seed: 1,
        is_silent: true,
        replay: &|_, _| format!("make test-hunt {}", target.name),
        chapter: &|_| None,
    };
    let out = course.target_dir().join("hunts").join(name);
    let mut results = Report::open(&scenario.name, &out, options.seed)?;
    let hunted = hunt::hunt(&scenario, &options, &mut results, std::future::pending()).await;
    let (is_right, description) = match hunted {
        Ok(()) => (is_as_expected(&target.expected, &results, alarms), describe(&results)),
        Err(error) => {
            let error = format!("{error:#}");
            let is_right = matches!(target.expected, HuntResult::FailsWithoutFault)
                && error.contains("fails with no fault");
            (is_right, if is_right { "fails with no fault".into() } else { error })
        }
    };
    println!("{:<5} {name:<27} {description}", if is_right { "ok" } else { "WRONG" });
    if !is_right {
        println!("      {}", report::display_path(&results.page));
    }
    Ok(is_right)
}

fn is_as_expected(expected: &HuntResult, results: &Report, alarms: &mut Alarms) -> bool {
    let known_bug = match expected {
        HuntResult::Finding(code) => return results.findings.iter().any(|it| it.code == code),
        HuntResult::FailsWithoutFault => return false,
        HuntResult::NoFinding => None,
        HuntResult::NoFindingExcept(known_bug) => Some(known_bug),
    };
    let false_alarms = results
        .failed()
        .filter(|it| known_bug.is_none_or(|known_bug| !it.id().starts_with(known_bug.as_str())))
        .count();
    alarms.plans += results.plans.fired;
    alarms.false_alarms += false_alarms;
    false_alarms == 0 && results.plans.fired > 0
}

fn describe(results: &Report) -> String {
    let (run, fired, seconds) = (results.plans.run, results.plans.fired, results.seconds);
    let findings = results.findings.iter().map(|it| format!("  {} by {}", it.code, it.kind));
    let first = results.first_finding.map(|it| format!(", the first after {} s", it.as_secs()));
    let incomplete =
        (results.verdict == Verdict::Inconclusive).then(|| format!("  {}", results.summary()));
    let findings: String = findings.chain(first).chain(incomplete).collect();
    format!("{run:>3} plans, {fired:>3} fired, {seconds:>3.0} s{findings}")
}
