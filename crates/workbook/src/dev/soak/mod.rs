//! Measures how far a verdict can be trusted: every program on many seeds, some of them while every
//! core is kept busy. It can be stopped at any time, and goes on where it left off.

mod ledger;

use std::{process::Stdio, time::Instant};

use anstream::println;
use anyhow::Result;
use clap::Args;
use cluster::{Backend, process::Group};
use drills::Topology;
use futures::StreamExt;
use trace::terminal::{BOLD, RED};

use self::ledger::{Ledger, Outcome, Round, Tally};
use super::cases::{self, Case, Kind};
use crate::{Exit, check::Checker, cli::On, course::Course, report};

#[derive(Args)]
pub struct Options {
    /// Numbers or slugs [default: all]
    exercises: Vec<String>,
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
    on: On,
}

pub async fn soak(course: &Course, options: &Options) -> Result<Exit> {
    let exercises = course.select(&options.exercises)?;
    let kinds = [Kind::Starters, Kind::Solutions, Kind::Variants];
    let cases = cases::build(course, &exercises, &kinds, None).await?;
    let backend = course.home()?.choose(options.on.cluster);
    let file = course.target().join(format!("soak-{backend}.jsonl"));
    let mut ledger = Ledger::open(course, &file)?;
    println!("Verdicts are kept in {}. Remove it to begin again.", report::shown(&file));

    // The two sorts take turns, so that a soak which is cut short has some of each.
    let idle = (1..=options.seeds).map(|turn| (turn, Round { seed: turn, busy: false }));
    let busy = (1..=options.busy_seeds).map(|turn| (turn, Round { seed: 100 + turn, busy: true }));
    let mut rounds: Vec<_> = idle.chain(busy).collect();
    rounds.sort_by_key(|(turn, _)| *turn);
    for &(_, round) in &rounds {
        let open: Vec<_> = cases.iter().filter(|case| ledger.get(case, round).is_none()).collect();
        println!("\n{BOLD}{round}{BOLD:#}: {} of {} to run", open.len(), cases.len());
        play(course, backend, options.jobs, round, open, &mut ledger).await?;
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
        if drill.topology == Topology::WithCollector {
            cluster.need_controllers().await?;
        }
    }
    let _load = round.busy.then(keep_every_core_busy).transpose()?;
    cases::spread(&mut cases, |case| case.exercise.number);
    let (began, count) = (Instant::now(), cases.len());
    let mut runs = futures::stream::iter(cases)
        .map(async |case| (case, case.run(checker, round.seed).await))
        .buffer_unordered(jobs.into());
    let mut done = 0_usize;
    while let Some((case, trace)) = runs.next().await {
        ledger.add(case, round, trace.inspect_err(report::error).ok().as_ref())?;
        done += 1;
        if done.is_multiple_of(50) || done == count {
            println!("{done} of {count}, in {} s", began.elapsed().as_secs());
        }
    }
    Ok(())
}

fn keep_every_core_busy() -> Result<Group> {
    let group = Group::new()?;
    for _ in 0..std::thread::available_parallelism()?.get() {
        let mut spin = tokio::process::Command::new("/bin/sh");
        group.spawn(spin.args(["-c", "while :; do :; done"]).stdin(Stdio::null()))?;
    }
    Ok(group)
}
