//! `make soak`: measures how repeatable the checker's verdicts are. It runs every program that
//! ships with the exercises on many random seeds, some of them while every core is kept busy. A
//! round is one run of every program on one seed. A soak can be stopped at any time, and resumes
//! where it left off.

mod results;

use std::{path::PathBuf, time::Instant};

use anstream::println;
use anyhow::{Context, Result};
use clap::Args;
use cluster::Backend;
use course::{Checker, ClusterOption, Course, Exit, bundled::File, report};
use futures::StreamExt;
use lab::Topology;
use trace::terminal::{BOLD, RED};

use self::results::{Correctness, Counts, Results, Round};
use crate::programs::{self, Selection, TestProgram};

/// Busy rounds use the seeds after this one.
const BUSY_SEEDS_START: u64 = 100;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Where the verdicts are kept [default: target/soak-CLUSTER.jsonl]
    #[arg(long = "ledger", value_name = "FILE")]
    results_file: Option<PathBuf>,
    /// How many seeds to run with the machine otherwise idle
    #[arg(long, default_value_t = 5)]
    seeds: u64,
    /// How many more to run with every core kept busy
    #[arg(long, default_value_t = 2)]
    busy_seeds: u64,
    /// How many programs run at once
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    on: ClusterOption,
}

pub async fn soak(course: &Course, bundled: &[File], options: &Options) -> Result<Exit> {
    let programs = options.selection.build(course).await?;
    let backend = course.cluster_store()?.choose(options.on.cluster);
    let default_file = || course.target_dir().join(format!("soak-{backend}.jsonl"));
    let file = options.results_file.clone().unwrap_or_else(default_file);
    let mut results = Results::open(course, bundled, &file)?;
    println!("Verdicts are kept in {}. Remove it to begin again.", report::display_path(&file));

    // Idle and busy rounds alternate, so that a soak which is stopped early has some of each.
    let idle = (1..=options.seeds).map(|seed| Round { seed, busy: false });
    let busy =
        (1..=options.busy_seeds).map(|nth| Round { seed: BUSY_SEEDS_START + nth, busy: true });
    let mut rounds: Vec<Round> = idle.chain(busy).collect();
    rounds.sort_by_key(|round| if round.busy { round.seed - BUSY_SEEDS_START } else { round.seed });
    for &round in &rounds {
        let pending = Vec::from_iter(programs.iter().filter(|it| results.get(it, round).is_none()));
        println!("\n{BOLD}{round}{BOLD:#}: {} of {} to run", pending.len(), programs.len());
        // Exercises that need three clusters come last, so that a small machine can do the rest.
        let (fleet, single): (Vec<_>, Vec<_>) = pending.into_iter().partition(|program| {
            program.exercise.drill().is_ok_and(|drill| drill.topology == Topology::Fleet)
        });
        for programs in [single, fleet] {
            run_round(course, backend, options.jobs, round, programs, &mut results).await?;
        }
    }

    let (mut idle, mut busy) = (Counts::default(), Counts::default());
    println!();
    for &round in &rounds {
        for program in &programs {
            let outcome = results.get(program, round).context("a program was never run")?;
            if round.busy { &mut busy } else { &mut idle }.add(outcome);
            if outcome != Correctness::Right {
                let TestProgram { label, exercise, .. } = program;
                println!("{RED}{outcome:?}{RED:#}: {label} of {}, {round}", exercise.number);
            }
        }
    }
    println!("Idle: {idle}\nBusy: {busy}");
    Ok(if Counts::meet_the_targets(&idle, &busy) { Exit::Pass } else { Exit::Fail })
}

async fn run_round(
    course: &Course,
    backend: Backend,
    jobs: u16,
    round: Round,
    mut programs: Vec<&TestProgram<'_>>,
    results: &mut Results,
) -> Result<()> {
    // Each round gets a new cluster, because nothing is cleaned up in a temporary one.
    let checker = &Checker::new(course, Some(backend));
    for program in &programs {
        let drill = program.exercise.drill()?;
        let cluster = checker.cluster_for(drill).await?;
        if drill.topology == Topology::WithGarbageCollector {
            cluster.ensure_controllers().await?;
        }
    }
    let _load = round.busy.then(crate::cpu_load::keep_every_core_busy).transpose()?;
    programs::interleave(&mut programs, |program| program.exercise.number);
    let (began, count) = (Instant::now(), programs.len());
    let mut runs = futures::stream::iter(programs)
        .map(async |program| (program, program.run(checker, round.seed).await))
        .buffer_unordered(jobs.into());
    let mut done = 0_usize;
    while let Some((program, trace)) = runs.next().await {
        let trace = trace.inspect_err(report::print_error).ok();
        results.add(program, round, trace.as_ref())?;
        done += 1;
        if let Some(trace) = trace.filter(|_| jobs == 1) {
            program.print_summary(&[trace]);
        }
        if done.is_multiple_of(50) || done == count {
            println!("{done} of {count}, in {} s", began.elapsed().as_secs());
        }
    }
    Ok(())
}
