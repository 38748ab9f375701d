//! `workbook dev mutants`: measures the drills (the scripts that test learners' programs) with wrong
//! answers that nobody chose. cargo-mutants makes small changes to the lines in which a solution
//! differs from its starter (the code that a learner begins with).
//!
//! A mutant *survives* if its drill passes it. Each survivor must be listed in [`ALLOWED`], with the
//! reason why its chapter's contract allows it.

use std::collections::{BTreeMap, HashMap, HashSet};

use anstream::println;
use anyhow::{Context, Result, ensure};
use clap::Args;
use course::{
    Checker, Course, Exercise, Exit,
    builds::{self, BuildOutcome},
    sources::Sources,
};
use futures::{StreamExt, TryStreamExt, stream};
use host::{files::read, process::ProcessGroup};
use lab::Program;
use serde::Deserialize;
use trace::{Recorder, Verdict};

use crate::summary::Summary;

/// For each exercise's folder, a table from a mutant's name to the reason.
const ALLOWED: &str = "tests/allowed-mutants.toml";
const CONCURRENT_MUTANTS: usize = 4;

#[derive(Args)]
pub struct Options {
    /// Numbers or slugs [default: all]
    exercises: Vec<String>,
    /// Run only the mutants whose names contain this. It may be given several times
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
}

impl Options {
    fn selects(&self, mutant: &str) -> bool {
        self.name.is_empty() || self.name.iter().any(|text| mutant.contains(text))
    }
}

/// One entry of `cargo mutants --list --json`.
#[derive(Deserialize)]
struct Listed {
    /// `FILE:LINE:COLUMN: DESCRIPTION`
    name: String,
    file: String,
    span: Span,
    diff: String,
}

#[derive(Deserialize)]
struct Span {
    start: Position,
    end: Position,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
}

struct Mutant {
    /// It has no line number, so that it stays the same when the solution is edited elsewhere.
    name: String,
    sources: Sources,
}

enum Fate {
    DoesNotCompile,
    /// The code of the first finding (reported failure).
    Caught(String),
    Survived,
    Inconclusive,
}

pub async fn test(course: &Course, options: &Options) -> Result<Exit> {
    let mut allowed: HashMap<String, BTreeMap<String, String>> =
        toml::from_str(&read(&course.root.join(ALLOWED))?).context(ALLOWED)?;
    let (checker, mut summary) = (&Checker::new(course, None), Summary::default());
    for exercise in course.select(&options.exercises)? {
        let mut allowed = allowed.remove(&exercise.name).unwrap_or_default();
        let mut report = |is_right, word: &str, name: &str| {
            println!("{:>2}  {word:<28} {name}", exercise.number);
            summary.add(is_right, format!("{} {name}: {word}", exercise.number));
        };
        let mut mutants = mutants_of(course, exercise).await?;
        mutants.retain(|it| options.selects(&it.name));
        let run = async |(index, mutant): (usize, Mutant)| {
            anyhow::Ok((mutant.name, run_mutant(checker, exercise, index, &mutant.sources).await?))
        };
        let mut results = stream::iter(mutants).enumerate().map(run).buffered(CONCURRENT_MUTANTS);
        while let Some((name, fate)) = results.try_next().await? {
            match (fate, allowed.remove(&name)) {
                (Fate::DoesNotCompile, _) => {}
                (Fate::Caught(code), None) => report(true, &code, &name),
                (Fate::Caught(code), Some(_)) => {
                    report(true, &format!("{code}, but listed"), &name)
                }
                (Fate::Survived, Some(_)) => report(true, "allowed", &name),
                (Fate::Survived, None) => report(false, "SURVIVED", &name),
                (Fate::Inconclusive, _) => report(false, "INCONCLUSIVE", &name),
            }
        }
        for name in allowed.keys().filter(|name| options.selects(name)) {
            report(false, "LISTED, BUT NO SUCH MUTANT", name);
        }
    }
    Ok(summary.finish())
}

async fn run_mutant(
    checker: &Checker<'_>,
    exercise: &Exercise,
    index: usize,
    sources: &Sources,
) -> Result<Fate> {
    // The cache keeps one binary for each label, which is enough for the runs in progress.
    let label = format!("mutant-{}", index % CONCURRENT_MUTANTS);
    let BuildOutcome::Binary(binary) =
        builds::build_cached(checker.course, &label, sources).await?
    else {
        return Ok(Fate::DoesNotCompile);
    };
    let (program, recorder) = (Ok(Program::Binary(binary)), Recorder::default());
    let trace = checker.run_built(exercise, "mutant", &program, 1, &recorder).await?;
    Ok(match trace.findings().next() {
        _ if trace.header.verdict == Verdict::Inconclusive => Fate::Inconclusive,
        Some(finding) => Fate::Caught(finding.code.clone()),
        None => Fate::Survived,
    })
}

async fn mutants_of(course: &Course, exercise: &Exercise) -> Result<Vec<Mutant>> {
    let package = format!("--package=solution-{:02}", exercise.number);
    let mut list = builds::cargo(course, &course.root);
    list.args(["mutants", "--list", "--json", &package]);
    let output = ProcessGroup::new()?.output(&mut list).await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let starter = Sources::read(&course.starter(exercise))?;
    let solution = Sources::read(&course.solution(exercise)?)?;
    let (mut mutants, mut times_seen) = (Vec::new(), HashMap::new());
    for Listed { name, file, span, diff } in serde_json::from_slice::<Vec<_>>(&output.stdout)? {
        let path = file.trim_start_matches(&format!("solutions/{}/", exercise.name));
        let original = solution.0.get(path).with_context(|| format!("there is no {file}"))?;
        let written = added_lines(starter.0.get(path).map_or("", String::as_str), original);
        if !(span.start.line..=span.end.line).any(|line| written.contains(&line)) {
            continue;
        }
        let (_, description) = name.split_once(": ").context("a mutant has no description")?;
        let name = format!("{}: {description}", path.trim_start_matches("src/"));
        let name = match *times_seen.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1) {
            1 => name,
            nth => format!("{name} ({nth})"),
        };
        let mut sources = solution.clone();
        // The header has the mutant's description in place of a file name.
        let hunks = &diff[diff.find("\n@@").context("a mutant changes nothing")? + 1..];
        let mutated = diffy::apply(original, &diffy::Patch::from_str(hunks)?)?;
        sources.0.insert(path.to_owned(), mutated);
        mutants.push(Mutant { name, sources });
    }
    Ok(mutants)
}

/// The numbers, from 1, of the lines of `new` that are not from `old`.
fn added_lines(old: &str, new: &str) -> HashSet<usize> {
    let patch = diffy::DiffOptions::new().set_context_len(0).create_patch(old, new);
    patch.hunks().iter().flat_map(|it| it.new_range().start()..it.new_range().end()).collect()
}
