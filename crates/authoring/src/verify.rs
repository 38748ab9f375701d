//! `workbook dev verify`: tests the checker, which judges learners' answers, against the programs
//! that ship with the exercises, both right and wrong. Each program states the verdict that it must
//! get. A seed fixes the checker's random choices.

use anyhow::Result;
use clap::Args;
use course::{Checker, ClusterOption, Course, Exit, clusters};
use futures::{StreamExt, TryStreamExt};
use trace::Trace;

use crate::{
    lessons,
    programs::{self, Selection, TestProgram},
    summary::Summary,
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Run each program on the seeds from 1 to this
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// How many programs run at once
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Also run the examples of the lessons in Rust, on the same cluster
    #[arg(long)]
    lessons: bool,
    /// Only compile the programs, so that a later run finds them built
    #[arg(long)]
    build_only: bool,
    /// Use a control plane that is set up as kind's is, on this etcd (3.5.13 or later)
    #[arg(long, value_name = "ETCD", conflicts_with = "cluster")]
    full_plane: Option<std::path::PathBuf>,
    #[command(flatten)]
    on: ClusterOption,
}

struct Run {
    /// An index into the list of programs.
    program: usize,
    seed: u64,
}

pub async fn verify(course: &Course, options: &Options) -> Result<Exit> {
    let exercises = options.selection.exercises(course)?;
    course.require_solutions()?;
    if options.build_only {
        if options.lessons {
            for folder in lessons::in_rust(course)? {
                lessons::build(course, &folder).await?;
            }
        }
        options.selection.build(course).await?;
        return Ok(Exit::Pass);
    }
    // The clusters start first, so that a failure there is reported before the long builds.
    let checker = &match &options.full_plane {
        Some(etcd) => {
            Checker::with_cluster(course, clusters::full_control_plane(course, etcd).await?)
        }
        None => Checker::new(course, options.on.cluster),
    };
    for exercise in &exercises {
        checker.cluster_for(exercise.drill()?).await?;
    }
    let mut summary = Summary::default();
    if options.lessons {
        lessons::check(checker, &lessons::in_rust(course)?, &mut summary).await?;
    }
    let programs = &options.selection.build(course).await?;

    let mut runs = Vec::new();
    for (index, program) in programs.iter().enumerate() {
        let seeds = program.first_seed..program.first_seed + options.seeds;
        runs.extend(seeds.map(|seed| Run { program: index, seed }));
    }
    programs::interleave(&mut runs, |run| programs[run.program].exercise.number);
    let mut finished = futures::stream::iter(runs)
        .map(async |Run { program, seed }| {
            anyhow::Ok((program, programs[program].run(checker, seed).await?))
        })
        .buffer_unordered(options.jobs.into());
    let mut traces = vec![Vec::<Trace>::new(); programs.len()];
    while let Some((index, trace)) = finished.try_next().await? {
        let TestProgram { exercise, label, expect, .. } = &programs[index];
        let got = trace.findings().next();
        let got = got.map_or("a pass".into(), |it| format!("{}. {}", it.code, it.message));
        summary.add(expect.is_met_by(&trace), format!("{} {label} got {got}", exercise.number));
        traces[index].push(trace);
        if traces[index].len() as u64 == options.seeds {
            programs[index].print_summary(&std::mem::take(&mut traces[index]));
        }
    }
    Ok(summary.finish())
}
