//! `dev hunts`: hunts find the bugs that are known, and raise no false alarm in correct programs.

mod quarries;
mod recording;
mod scenarios;

use anstream::println;
use anyhow::{Result, ensure};
use clap::Args;
use cluster::Backend;
use course::{Course, Exit, report};
use hunt::Report;
use trace::Verdict;

use self::quarries::{Quarry, Wanted};
pub use self::{recording::record, scenarios::scenario_of};
use crate::{busy::keep_every_core_busy, tally::tally};

/// So many plans are tried on correct programs while the machine is busy.
const BUSY_PLANS: usize = 500;

#[derive(Args)]
pub struct Options {
    /// Only those whose names begin so, and not again on a busy machine [default: all]
    names: Vec<String>,
    /// Only a few, with fewer kinds of plan
    #[arg(long)]
    quick: bool,
}

/// The plans that fired in correct programs, and those of them that were reported as failed.
#[derive(Default)]
struct Alarms {
    plans: usize,
    false_ones: usize,
}

pub async fn test(course: &Course, options: &Options) -> Result<Exit> {
    let mut all = quarries::all(course)?;
    all.retain(|it| {
        options.names.is_empty() || options.names.iter().any(|name| it.name.starts_with(name))
    });
    if options.quick {
        all.retain_mut(|it| it.quick.take().map(|kinds| it.kinds = kinds).is_some());
    }
    ensure!(!all.is_empty(), "no hunt has such a name");

    let (mut idle, mut busy, mut verdicts) = (Alarms::default(), Alarms::default(), Vec::new());
    for quarry in &all {
        verdicts.push(one(course, quarry, "", &mut idle).await?);
    }
    if options.names.is_empty() && !options.quick {
        let _loops = keep_every_core_busy()?;
        for quarry in all.iter().rev().filter(|it| matches!(it.wanted, Wanted::Nothing)) {
            if busy.plans < BUSY_PLANS {
                verdicts.push(one(course, quarry, "-busy", &mut busy).await?);
            }
        }
    }
    for (machine, Alarms { plans, false_ones }) in [("idle", idle), ("busy", busy)] {
        if plans > 0 {
            println!("False alarms in correct programs, {machine}: {false_ones} of {plans} plans");
        }
    }
    let passed = verdicts.iter().filter(|it| **it).count();
    Ok(tally(passed, verdicts.len() - passed))
}

/// Hunts, prints a line, and says whether the outcome is the one that is wanted.
async fn one(course: &Course, quarry: &Quarry, ending: &str, alarms: &mut Alarms) -> Result<bool> {
    let (scenario, name) = (quarry.scenario(course)?, format!("{}{ending}", quarry.name));
    let options = hunt::Options {
        program: &quarry.program(course).await?,
        label: &quarry.name,
        tools: &course.tools()?,
        backend: Backend::Embedded,
        kinds: &quarry.kinds,
        plan: None,
        budget: None,
        jobs: None,
        shard: None,
        seed: 1,
        is_silent: true,
        replay: &|_, _| format!("make test-hunt {}", quarry.name),
        chapter: &|_| None,
    };
    let out = course.target_dir().join("hunts").join(&name);
    let mut found = Report::open(&scenario.name, &out, options.seed)?;
    let hunted = hunt::hunt(&scenario, &options, &mut found, std::future::pending()).await;
    let (is_right, words) = match hunted {
        Ok(()) => (judge(&quarry.wanted, &found, alarms), describe(&found)),
        Err(error) => {
            let error = format!("{error:#}");
            let is_right =
                matches!(quarry.wanted, Wanted::Broken) && error.contains("fails with no fault");
            (is_right, if is_right { "fails with no fault".into() } else { error })
        }
    };
    println!("{:<5} {name:<27} {words}", if is_right { "ok" } else { "WRONG" });
    if !is_right {
        println!("      {}", report::display_path(&found.page));
    }
    Ok(is_right)
}

fn judge(wanted: &Wanted, found: &Report, alarms: &mut Alarms) -> bool {
    let real = match wanted {
        Wanted::Found(code) => return found.findings.iter().any(|it| it.code == code),
        Wanted::Broken => return false,
        Wanted::Nothing => None,
        Wanted::NothingBut(real) => Some(real),
    };
    let false_ones =
        found.failed().filter(|it| real.is_none_or(|real| !it.id().starts_with(real))).count();
    alarms.plans += found.plans.fired;
    alarms.false_ones += false_ones;
    false_ones == 0 && found.plans.fired > 0
}

fn describe(found: &Report) -> String {
    let (run, fired, seconds) = (found.plans.run, found.plans.fired, found.seconds);
    let findings = found.findings.iter().map(|it| format!("  {} by {}", it.code, it.kind.name()));
    let first = found.first_finding.map(|it| format!(", the first after {} s", it.as_secs()));
    let incomplete =
        (found.verdict == Verdict::Inconclusive).then(|| format!("  {}", found.summary()));
    let findings: String = findings.chain(first).chain(incomplete).collect();
    format!("{run:>3} plans, {fired:>3} fired, {seconds:>3.0} s{findings}")
}
