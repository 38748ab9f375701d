//! The programs that ship with the exercises, each built and with the verdict that it must get.

use std::{collections::HashMap, rc::Rc};

use anstream::{print, println};
use anyhow::{Result, anyhow};
use clap::ValueEnum;
use course::{
    Checker, Course, Exercise, blanks,
    builds::{self, BuildOutcome},
    deals::{self, BugPool},
    report,
    sources::{Expect, Sources, Variant},
    traces,
};
use host::process::TempFolder;
use lab::Program;
use trace::{
    Recorder, Trace, Verdict,
    terminal::{GREEN, RED, YELLOW},
};

use crate::cheats;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Starters,
    Solutions,
    Variants,
    Cheats,
    /// Each bug of a case alone, and each pair
    Deals,
    /// The harder starts, which must compile and fail
    Blanks,
}

pub struct Case<'a> {
    /// The one whose drill is run.
    pub exercise: &'a Exercise,
    pub label: String,
    pub program: Program,
    pub expect: Expect,
    /// Of the crate that it runs.
    pub digest: String,
    pub first_seed: u64,
    /// Holds a link to the binary, which another command may take off the stage's shelf.
    _folder: Rc<TempFolder>,
}

/// Builds them all before any is run: a compiler beside the drills would take the time that they
/// measure. With `name`, it keeps just the programs of that name, and of those every `n`th from the `k`th.
pub async fn build<'a>(
    course: &'a Course,
    exercises: &[&'a Exercise],
    kinds: &[Kind],
    name: Option<&str>,
    shard: host::Shard,
) -> Result<Vec<Case<'a>>> {
    let is_named = |label: &str| name.is_none_or(|name| name == label);
    let (mut planned, mut crates): (Vec<_>, Vec<(String, Sources)>) = Default::default();
    let mut turns = (1..=shard.count).cycle();
    for &exercise in exercises {
        for (kind, label, expect, sources) in programs(course, exercise)? {
            let is_wanted = kinds.contains(&kind) && (kind == Kind::Cheats || is_named(&label));
            if is_wanted && turns.next() == Some(shard.index) {
                crates.push((format!("{:02}-{label}", exercise.number), sources));
                planned.push((exercise, kind, label, expect));
            }
        }
    }

    println!("Building {} probes", crates.len());
    builds::build_all_cached(course, &crates).await?;
    let (mut cases, folder) = (Vec::new(), Rc::new(TempFolder::within(&course.target_dir())?));
    for ((exercise, kind, label, expect), (shelf, sources)) in planned.into_iter().zip(&crates) {
        let binary = folder.path().join(format!("{shelf}-{}", cases.len()));
        match builds::build_cached(course, shelf, sources).await? {
            BuildOutcome::Binary(kept) => std::fs::hard_link(kept, &binary)?,
            BuildOutcome::CompileError(said) => {
                return Err(anyhow!("{shelf} does not compile:\n{said}"));
            }
        }
        let case = |exercise, label, program, expect| {
            let digest = sources.digest();
            Case {
                exercise,
                label,
                program,
                expect,
                digest,
                first_seed: 1,
                _folder: folder.clone(),
            }
        };
        if kind == Kind::Cheats {
            let cheats = cheats::all(course, exercise, &binary).await?.into_iter();
            let cheats = cheats.filter(|it| is_named(it.name));
            cases.extend(cheats.map(|it| Case {
                first_seed: it.first_seed,
                ..case(exercise, it.name.into(), it.program, it.expect)
            }));
            continue;
        }
        let program = Program::Binary(binary);
        for number in exercise.config.also_passes.iter().filter(|_| kind == Kind::Solutions) {
            let (other, label) =
                (course.exercise(&number.to_string())?, format!("solution of {}", exercise.number));
            cases.push(case(other, label, program.clone(), Expect::Pass));
        }
        cases.push(case(exercise, label, program, expect));
    }
    Ok(cases)
}

fn programs(course: &Course, exercise: &Exercise) -> Result<Vec<(Kind, String, Expect, Sources)>> {
    let (folder, starter) = (course.solution(exercise)?, Sources::read(&course.starter(exercise))?);
    let (solution, earns) =
        (Sources::read(&folder)?, Expect::Finding(exercise.config.starter_finding.clone()));
    let mut all = vec![
        (Kind::Starters, "starter".to_owned(), earns.clone(), starter.clone()),
        (Kind::Cheats, "starter".to_owned(), earns, starter),
        (Kind::Solutions, "solution".to_owned(), Expect::Pass, solution.clone()),
    ];
    for variant in Variant::all(&folder)? {
        let sources = variant.apply(&solution)?;
        all.push((Kind::Variants, variant.name, variant.expect, sources));
    }
    if !exercise.config.blank.is_empty() {
        let sources = with_no_warning(blanks::blank(course, exercise)?);
        all.push((Kind::Blanks, "blank".into(), Expect::AllFindings(Vec::new()), sources));
    }
    if exercise.is_case() {
        let pool = BugPool::of(course, exercise)?;
        let alone = pool.bugs.iter().map(|bug| vec![bug]);
        for bugs in alone.chain(pool.pairs().into_iter().map(Vec::from)) {
            let names: Vec<&str> = bugs.iter().map(|bug| bug.name.as_str()).collect();
            let sources = with_no_warning(pool.apply_bugs(&bugs)?);
            all.push((Kind::Deals, names.join("+"), deals::expected_findings(&bugs), sources));
        }
    }
    Ok(all)
}

/// A warning would give a bug away, or bury a blank's own errors.
fn with_no_warning(mut sources: Sources) -> Sources {
    sources.0.entry("src/main.rs".into()).or_default().insert_str(0, "#![deny(warnings)]\n");
    sources
}

/// Makes the exercises take turns, and not in order: several drills at once that each write a
/// hundred objects, as those of 8 and 9 do, would stall the server.
pub fn spread<T>(runs: &mut [T], exercise_of: impl Fn(&T) -> u32) {
    let mut turns: HashMap<u32, usize> = HashMap::new();
    runs.sort_by_cached_key(|run| {
        let number = exercise_of(run);
        (*turns.entry(number).and_modify(|turn| *turn += 1).or_default(), number % 4, number)
    });
}

impl Case<'_> {
    /// Any verdict but the stated one is shown in full, and its trace is saved.
    pub async fn run(&self, checker: &Checker<'_>, seed: u64) -> Result<Trace> {
        // These run several trials at once, and so are load enough by themselves.
        static SEVERAL: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);
        let turns =
            if self.exercise.slug() == "capstone" { 2 } else { self.exercise.is_case().into() };
        let _turns = SEVERAL.acquire_many(turns).await?;
        let (built, recorder) = (Ok(self.program.clone()), Recorder::default());
        let trace = checker.run_built(self.exercise, &self.label, &built, seed, &recorder).await?;
        if !self.expect.is_met_by(&trace) {
            let Self { expect, label, .. } = self;
            println!("\n{RED}Expected {expect}{RED:#} from {label} on seed {seed}, and got:");
            print!("{}", report::verdict(&trace, report::width()));
            println!("  trace  {}\n", report::display_path(&traces::save(checker.course, &trace)?));
        }
        Ok(trace)
    }

    /// One line for all its runs.
    pub fn show(&self, traces: &[Trace]) {
        let right = traces.iter().filter(|trace| self.expect.is_met_by(trace)).count();
        let slowest = traces.iter().map(|trace| trace.header.seconds).fold(0.0, f64::max);
        let unjudged =
            traces.iter().filter(|it| it.header.verdict == Verdict::Inconclusive).count();
        let (word, style) = match traces.len() - right {
            0 => ("ok   ", GREEN),
            missed if missed == unjudged => ("?    ", YELLOW),
            _ => ("WRONG", RED),
        };
        let earned =
            traces.first().filter(|_| right == traces.len()).and_then(|trace| match self.expect {
                Expect::AllFindings(_) => Some(Expect::AllFindings(
                    report::findings(trace).map(|it| it.code.clone()).collect(),
                )),
                _ => Expect::of(trace),
            });
        println!(
            "{style}{word}{style:#} {:>2} {:<30} {:<28} {right}/{}  at most {slowest:.1} s",
            self.exercise.number,
            self.label,
            earned.as_ref().unwrap_or(&self.expect),
            traces.len(),
        );
        // No code was stated, so someone has to read whether the finding makes sense.
        let finding = traces.first().and_then(|trace| trace.findings().next());
        if let Some(finding) = finding.filter(|_| self.expect == Expect::DrillFinding) {
            print!(
                "{}",
                report::paragraph(
                    &format!("{} {}", finding.message, finding.advice),
                    report::width()
                )
            );
        }
    }
}
