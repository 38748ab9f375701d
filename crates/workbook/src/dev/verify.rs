//! Tests the drills: every program that ships with an exercise must get its stated verdict.

use std::collections::HashMap;

use anstream::{print, println};
use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use futures::{StreamExt, TryStreamExt};
use trace::{
    Recorder, Trace,
    terminal::{GREEN, RED},
};

use crate::{
    Exit,
    check::{Checker, Probe},
    cli::On,
    course::{Course, Exercise},
    report,
    sources::{Expect, Variant},
    traces,
};

#[derive(Args)]
pub struct Options {
    /// Numbers or slugs [default: all]
    exercises: Vec<String>,
    /// Which programs to run
    #[arg(long, value_delimiter = ',', default_value = "starters,solutions,variants")]
    only: Vec<Kind>,
    /// Of the variants, run just the one with this name
    #[arg(long)]
    variant: Option<String>,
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
    on: On,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Starters,
    Solutions,
    Variants,
}

struct Case<'a> {
    exercise: &'a Exercise,
    probe: Probe<'a>,
    expect: Expect,
}

impl Case<'_> {
    fn label(&self) -> String {
        match self.probe {
            Probe::SolutionOf(other) => format!("solution of {}", other.number),
            probe => probe.label().to_owned(),
        }
    }
}

pub async fn verify(course: &Course, options: &Options) -> Result<Exit> {
    let exercises = course.select(&options.exercises)?;
    let variants = exercises.iter().map(|exercise| Variant::all(&course.solution(exercise)?));
    let variants = variants.collect::<Result<Vec<_>>>()?;
    let mut cases = Vec::new();
    for (exercise, variants) in exercises.iter().zip(&variants) {
        cases.extend(cases_of(course, exercise, variants, options)?);
    }

    // First, so that a cluster that cannot be had does not cost all the builds.
    let checker = &match &options.full_plane {
        Some(etcd) => Checker::on(course, crate::clusters::full_plane(course, etcd).await?),
        None => Checker::new(course, options.on.cluster),
    };
    for case in &cases {
        checker.cluster_for(case.exercise.drill()?).await?;
    }

    // A compiler beside the drills would take the time that they measure.
    println!("Building {} probes", cases.len());
    for Case { exercise, probe, .. } in &cases {
        if let Err(message) = probe.build(course, exercise).await? {
            bail!("{} of exercise {} does not compile:\n{message}", probe.label(), exercise.number);
        }
    }

    let runs =
        cases.iter().enumerate().flat_map(|case| (1..=options.seeds).map(move |seed| (case, seed)));
    // Exercises take turns, and not in order: several drills at once that each write a hundred
    // objects, as those of 8 and 9 do, would stall the server.
    let (mut runs, mut turns): (Vec<_>, HashMap<u32, usize>) = (runs.collect(), HashMap::new());
    runs.sort_by_cached_key(|((_, case), _)| {
        let number = case.exercise.number;
        (*turns.entry(number).and_modify(|turn| *turn += 1).or_default(), number % 4, number)
    });
    let mut runs = futures::stream::iter(runs)
        .map(|((index, case), seed)| async move {
            anyhow::Ok((
                index,
                checker.run(case.exercise, case.probe, seed, &Recorder::default()).await?,
            ))
        })
        .buffer_unordered(options.jobs.into());
    let mut results: Vec<Vec<(bool, f64)>> = vec![Vec::new(); cases.len()];
    while let Some((index, trace)) = runs.try_next().await? {
        let (case, results) = (&cases[index], &mut results[index]);
        let right = case.expect.is_met_by(&trace);
        if !right {
            show_surprise(checker, case, &trace)?;
        }
        results.push((right, trace.header.seconds));
        if results.len() as u64 == options.seeds {
            show_case(case, results);
        }
    }
    let (right, wrong): (Vec<_>, Vec<_>) =
        results.concat().into_iter().partition(|(right, _)| *right);
    Ok(super::tally(right.len(), wrong.len()))
}

fn cases_of<'a>(
    course: &'a Course,
    exercise: &'a Exercise,
    variants: &'a [Variant],
    options: &Options,
) -> Result<Vec<Case<'a>>> {
    let starter =
        (Kind::Starters, Probe::Starter, Expect::Finding(exercise.about.starter_earns.clone()));
    let variants =
        variants.iter().map(|it| (Kind::Variants, Probe::Variant(it), it.expect.clone()));
    let all =
        [starter, (Kind::Solutions, Probe::Solution, Expect::Pass)].into_iter().chain(variants);
    let named = |probe: &Probe| options.variant.as_ref().is_none_or(|name| name == probe.label());
    let chosen = all.filter(|(kind, probe, _)| options.only.contains(kind) && named(probe));
    let mut cases: Vec<_> =
        chosen.map(|(_, probe, expect)| Case { exercise, probe, expect }).collect();
    if cases.iter().any(|case| matches!(case.probe, Probe::Solution)) {
        for number in &exercise.about.also_passes {
            let (probe, exercise) =
                (Probe::SolutionOf(exercise), course.exercise(&number.to_string())?);
            cases.push(Case { exercise, probe, expect: Expect::Pass });
        }
    }
    Ok(cases)
}

fn show_surprise(checker: &Checker, case: &Case, trace: &Trace) -> Result<()> {
    let (label, seed) = (case.label(), trace.header.seed);
    println!("\n{RED}Expected {}{RED:#} from {label} on seed {seed}, and got:", case.expect);
    print!("{}", report::verdict(trace, report::width()));
    println!("  trace  {}\n", report::shown(&traces::save(checker.course, trace)?));
    Ok(())
}

fn show_case(case: &Case, results: &[(bool, f64)]) {
    let right = results.iter().filter(|(right, _)| *right).count();
    let slowest = results.iter().map(|(_, seconds)| *seconds).fold(0.0, f64::max);
    let (word, style) = if right == results.len() { ("ok   ", GREEN) } else { ("WRONG", RED) };
    println!(
        "{style}{word}{style:#} {:>2} {:<30} {:<28} {right}/{}  at most {slowest:.1} s",
        case.exercise.number,
        case.label(),
        case.expect,
        results.len(),
    );
}
