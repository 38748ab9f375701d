//! Tests the drills: every program that ships with an exercise must get its stated verdict.

use anyhow::Result;
use clap::Args;
use course::{Checker, ClusterOption, Course, Exit};
use futures::{StreamExt, TryStreamExt};
use trace::Trace;

use crate::cases::{self, Kind};

#[derive(Args)]
pub struct Options {
    /// Numbers or slugs [default: all]
    exercises: Vec<String>,
    /// Which programs to run
    #[arg(long, value_delimiter = ',', default_value = "starters,solutions,variants,deals")]
    only: Vec<Kind>,
    /// Of the variants and cheats, run just the one with this name
    #[arg(long)]
    variant: Option<String>,
    /// Run only every Nth program, beginning with the Kth
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: host::Shard,
    /// Run each program on the seeds from 1 to this
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// How many drills run at once
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Use a control plane that is set up as kind's is, on this etcd (3.5.13 or later)
    #[arg(long, value_name = "ETCD", conflicts_with = "cluster")]
    full_plane: Option<std::path::PathBuf>,
    #[command(flatten)]
    on: ClusterOption,
}

pub async fn verify(course: &Course, options: &Options) -> Result<Exit> {
    let exercises = course.select(&options.exercises)?;
    course.require_solutions()?;
    // First, so that a cluster that cannot be had does not cost all the builds.
    let checker = &match &options.full_plane {
        Some(etcd) => {
            Checker::with_cluster(course, course::clusters::full_control_plane(course, etcd).await?)
        }
        None => Checker::new(course, options.on.cluster),
    };
    for exercise in &exercises {
        checker.cluster_for(exercise.drill()?).await?;
    }
    let Options { only, variant, shard, .. } = options;
    let cases = &cases::build(course, &exercises, only, variant.as_deref(), *shard).await?;

    let seeds =
        |index: usize| (0..options.seeds).map(move |turn| (index, cases[index].first_seed + turn));
    let mut runs: Vec<(usize, u64)> = (0..cases.len()).flat_map(seeds).collect();
    cases::spread(&mut runs, |(index, _)| cases[*index].exercise.number);
    let mut runs = futures::stream::iter(runs)
        .map(async |(index, seed)| anyhow::Ok((index, cases[index].run(checker, seed).await?)))
        .buffer_unordered(options.jobs.into());
    let (mut traces, mut right, mut wrong) = (vec![Vec::<Trace>::new(); cases.len()], 0, 0);
    while let Some((index, trace)) = runs.try_next().await? {
        *(if cases[index].expect.is_met_by(&trace) { &mut right } else { &mut wrong }) += 1;
        traces[index].push(trace);
        if traces[index].len() as u64 == options.seeds {
            cases[index].show(&std::mem::take(&mut traces[index]));
        }
    }
    Ok(crate::tally::tally(right, wrong))
}
