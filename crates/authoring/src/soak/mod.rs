//! Measures how far a verdict can be trusted: every program on many seeds, some of them while every
//! core is kept busy. It can be stopped at any time, and goes on where it left off.

mod ledger;

use std::{path::PathBuf, time::Instant};

use anstream::println;
use anyhow::Result;
use clap::Args;
use cluster::Backend;
use course::{Checker, ClusterOption, Course, Exit, bundled::File, report};
use futures::StreamExt;
use lab::Topology;
use trace::terminal::{BOLD, RED};

use self::ledger::{Ledger, Outcome, Round, Tally};
use crate::cases::{self, Case, Kind};

#[derive(Args)]
pub struct Options {
    /// Numbers or slugs [default: all]
    exercises: Vec<String>,
    /// Which programs to run
    #[arg(long, value_delimiter = ',', default_value = "starters,solutions,variants,deals")]
    only: Vec<Kind>,
    /// Where the verdicts are kept [default: target/soak-CLUSTER.jsonl]
    #[arg(long, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// Give a program that has no verdict up to three more runs. A wrong verdict still stands.
    #[arg(long)]
    reopen_inconclusive: bool,
    /// How many seeds to run with the machine otherwise idle
    #[arg(long, default_value_t = 5)]
    seeds: u64,
    /// How many more to run with every core kept busy
    #[arg(long, default_value_t = 2)]
    busy_seeds: u64,
    /// How many drills run at once
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    on: ClusterOption,
}

pub async fn soak(course: &Course, carried: &[File], options: &Options) -> Result<Exit> {
    let exercises = course.select(&options.exercises)?;
    let cases = cases::build(course, &exercises, &options.only, None, host::Shard::ALL).await?;
    let backend = course.home()?.choose(options.on.cluster);
    let usual = || course.target_dir().join(format!("soak-{backend}.jsonl"));
    let file = options.ledger.clone().unwrap_or_else(usual);
    let mut ledger = Ledger::open(course, carried, &file)?;
    println!("Verdicts are kept in {}. Remove it to begin again.", report::display_path(&file));

    // The two sorts take turns, so that a soak which is cut short has some of each.
    let idle = (1..=options.seeds).map(|turn| (turn, Round { seed: turn, busy: false }));
    let busy = (1..=options.busy_seeds).map(|turn| (turn, Round { seed: 100 + turn, busy: true }));
    let mut rounds: Vec<_> = idle.chain(busy).collect();
    rounds.sort_by_key(|(turn, _)| *turn);
    for &(_, round) in &rounds {
        let is_open = |ledger: &Ledger, case: &Case| match ledger.get(case, round) {
            Some(outcome) => outcome == Outcome::Inconclusive && options.reopen_inconclusive,
            None => true,
        };
        let open: Vec<_> = cases.iter().filter(|case| is_open(&ledger, case)).collect();
        println!("\n{BOLD}{round}{BOLD:#}: {} of {} to run", open.len(), cases.len());
        // Members come last, so that a machine too small for three clusters can do the rest.
        let (fleet, single): (Vec<_>, Vec<_>) = open.into_iter().partition(|case| {
            case.exercise.drill().is_ok_and(|drill| drill.topology == Topology::Fleet)
        });
        for mut cases in [single, fleet] {
            for _ in 0..3 {
                play(course, backend, options.jobs, round, cases.clone(), &mut ledger).await?;
                cases.retain(|case| is_open(&ledger, case));
            }
        }
    }

    let (mut idle, mut busy) = (Tally::default(), Tally::default());
    println!();
    for (&(_, round), case) in rounds.iter().flat_map(|it| cases.iter().map(move |case| (it, case)))
    {
        let Some(outcome) = ledger.get(case, round) else { continue };
        if round.busy { &mut busy } else { &mut idle }.add(outcome);
        if outcome != Outcome::Right {
            println!(
                "{RED}{outcome:?}{RED:#}: {} of {}, {round}",
                case.label, case.exercise.number
            );
        }
    }
    println!("Idle: {idle}\nBusy: {busy}");
    Ok(if Tally::meet_the_targets(&idle, &busy) { Exit::Pass } else { Exit::Fail })
}

async fn play(
    course: &Course,
    backend: Backend,
    jobs: u16,
    round: Round,
    mut cases: Vec<&Case<'_>>,
    ledger: &mut Ledger,
) -> Result<()> {
    // A checker for each round, since a cluster that ends with the command is never tidied.
    let checker = &Checker::new(course, Some(backend));
    for case in &cases {
        let drill = case.exercise.drill()?;
        let cluster = checker.cluster_for(drill).await?;
        if drill.topology == Topology::WithGarbageCollector {
            cluster.ensure_controllers().await?;
        }
    }
    let _load = round.busy.then(crate::busy::keep_every_core_busy).transpose()?;
    cases::spread(&mut cases, |case| case.exercise.number);
    let (began, count) = (Instant::now(), cases.len());
    let mut runs = futures::stream::iter(cases)
        .map(async |case| (case, case.run(checker, round.seed).await))
        .buffer_unordered(jobs.into());
    let mut done = 0_usize;
    while let Some((case, trace)) = runs.next().await {
        let trace = trace.inspect_err(report::print_error).ok();
        ledger.add(case, round, trace.as_ref())?;
        done += 1;
        if let Some(trace) = trace.filter(|_| jobs == 1) {
            case.show(&[trace]);
        }
        if done.is_multiple_of(50) || done == count {
            println!("{done} of {count}, in {} s", began.elapsed().as_secs());
        }
    }
    Ok(())
}
