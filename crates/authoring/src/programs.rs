//! The programs that ship with the exercises, each with the verdict that it must get from its
//! exercise's drill (the script that tests a program). This module selects, builds and runs them.
//!
//! A starter is the code that a learner begins with. A finding is a failure that a drill reports,
//! and has a code. A seed fixes a drill's random choices.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    rc::Rc,
};

use anstream::{print, println};
use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use course::{
    Checker, Course, Exercise, blanks,
    builds::{self, BuildOutcome},
    deals::{self, BugPool},
    report,
    sources::{Expect, Sources, Variant},
    traces,
};
use host::{Shard, process::TempFolder};
use lab::Program;
use tokio::sync::{RwLock, Semaphore};
use trace::{
    Recorder, Trace, Verdict,
    terminal::{GREEN, RED, YELLOW},
};

use crate::{
    cheats,
    test_settings::{LOAD_LIMIT, TestSettings},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Category {
    /// The code that a learner begins with
    Starters,
    Solutions,
    /// Patches to the solutions, right and wrong
    Variants,
    /// Scripts that try to pass without doing the work
    Cheats,
    /// The solution of a debugging exercise with each of its bugs inserted, and with each pair
    Deals,
    /// Starters with their function bodies removed, which must compile and fail
    Blanks,
}

#[derive(Args)]
pub struct Selection {
    /// Numbers or slugs [default: all]
    exercises: Vec<String>,
    /// Which programs to run
    #[arg(long, value_delimiter = ',', default_value = "starters,solutions,variants,deals")]
    only: Vec<Category>,
    /// Of the variants and cheats, run just those with these names
    #[arg(long = "variant", value_name = "NAME", value_delimiter = ',')]
    names: Vec<String>,
    /// For each finding code, run only the first program that must get it
    #[arg(long)]
    one_per_code: bool,
    /// Run only every Nth program, beginning with the Kth
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,
}

/// A program that has not been built yet.
struct Unbuilt<'a> {
    exercise: &'a Exercise,
    category: Category,
    label: String,
    expect: Expect,
    sources: Sources,
}

#[derive(Clone)]
pub struct TestProgram<'a> {
    /// The exercise whose drill is run.
    pub exercise: &'a Exercise,
    pub label: String,
    pub program: Program,
    pub expect: Expect,
    pub sources_digest: String,
    pub first_seed: u64,
    /// Holds a hard link to the binary, because another command may remove it from the build cache.
    _folder: Rc<TempFolder>,
}

impl Selection {
    pub fn exercises<'a>(&self, course: &'a Course) -> Result<Vec<&'a Exercise>> {
        course.select(&self.exercises)
    }

    fn has_name(&self, label: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| name == label)
    }

    fn unbuilt<'a>(&self, course: &'a Course) -> Result<Vec<Unbuilt<'a>>> {
        let mut all = Vec::new();
        for exercise in self.exercises(course)? {
            all.extend(programs_of(course, exercise)?);
        }
        // An exercise's cheats get their names once its starter is built.
        all.retain(|it| {
            self.only.contains(&it.category)
                && (it.category == Category::Cheats || self.has_name(&it.label))
        });
        if self.one_per_code {
            let mut seen = HashSet::new();
            all.retain(|it| it.single_code().is_some_and(|code| seen.insert(code.to_owned())));
        }
        Ok(all.into_iter().skip(self.shard.index - 1).step_by(self.shard.count).collect())
    }

    /// Builds every selected program before any is run, because a compiler that ran beside the
    /// drills would distort their timing.
    pub async fn build<'a>(&self, course: &'a Course) -> Result<Vec<TestProgram<'a>>> {
        let selected = self.unbuilt(course)?;
        println!("Building {} probes", selected.len());
        let crates: Vec<_> = selected.iter().map(|it| (it.name(), it.sources.clone())).collect();
        builds::build_all_cached(course, &crates).await?;

        let folder = Rc::new(TempFolder::within(&course.target_dir())?);
        let mut programs = Vec::new();
        for (index, unbuilt) in selected.into_iter().enumerate() {
            let binary = folder.path().join(format!("{}-{index}", unbuilt.name()));
            let cached = build_crate(course, &unbuilt.name(), &unbuilt.sources).await?;
            std::fs::hard_link(cached, &binary)?;
            let Unbuilt { exercise, category, label, expect, sources } = unbuilt;
            let built = TestProgram {
                exercise,
                label,
                program: Program::Binary(binary.clone()),
                expect,
                sources_digest: sources.digest(),
                first_seed: 1,
                _folder: folder.clone(),
            };
            if category == Category::Cheats {
                let cheats = cheats::all(course, exercise, &binary).await?.into_iter();
                programs.extend(cheats.filter(|it| self.has_name(it.name)).map(|cheat| {
                    TestProgram {
                        label: cheat.name.into(),
                        program: cheat.program,
                        expect: cheat.expect,
                        first_seed: cheat.first_seed,
                        ..built.clone()
                    }
                }));
                continue;
            }
            if category == Category::Solutions {
                for other in &exercise.config.also_passes {
                    programs.push(TestProgram {
                        exercise: course.exercise(&other.to_string())?,
                        label: format!("solution of {}", exercise.number),
                        ..built.clone()
                    });
                }
            }
            programs.push(built);
        }
        Ok(programs)
    }
}

impl Unbuilt<'_> {
    /// The name of the program's binary in the build cache.
    fn name(&self) -> String {
        format!("{:02}-{}", self.exercise.number, self.label)
    }

    /// The finding code that the program must get, if there is exactly one.
    fn single_code(&self) -> Option<&str> {
        match &self.expect {
            Expect::Finding(code) => Some(code),
            Expect::AllFindings(codes) if codes.len() == 1 => Some(&codes[0]),
            _ => None,
        }
    }
}

/// Builds `sources`, and returns the binary, which is cached under `name`. Code that does not
/// compile is an error.
pub async fn build_crate(course: &Course, name: &str, sources: &Sources) -> Result<PathBuf> {
    match builds::build_cached(course, name, sources).await? {
        BuildOutcome::Binary(binary) => Ok(binary),
        BuildOutcome::CompileError(message) => bail!("{name} does not compile:\n{message}"),
    }
}

fn programs_of<'a>(course: &Course, exercise: &'a Exercise) -> Result<Vec<Unbuilt<'a>>> {
    let folder = course.solution(exercise)?;
    let (starter, solution) = (Sources::read(&course.starter(exercise))?, Sources::read(&folder)?);
    let starter_finding = Expect::Finding(exercise.config.starter_finding.clone());
    let mut all = Vec::new();
    let mut add = |category, label: &str, expect, sources| {
        all.push(Unbuilt { exercise, category, label: label.to_owned(), expect, sources });
    };
    add(Category::Starters, "starter", starter_finding.clone(), starter.clone());
    add(Category::Cheats, "starter", starter_finding, starter);
    add(Category::Solutions, "solution", Expect::Pass, solution.clone());
    for variant in Variant::all(&folder)? {
        add(Category::Variants, &variant.name, variant.expect.clone(), variant.apply(&solution)?);
    }
    if !exercise.config.blank.is_empty() {
        let sources = deny_warnings(blanks::blank(course, exercise)?);
        add(Category::Blanks, "blank", Expect::AllFindings(Vec::new()), sources);
    }
    if exercise.is_case() {
        let pool = BugPool::of(course, exercise)?;
        let alone = pool.bugs.iter().map(|bug| vec![bug]);
        for bugs in alone.chain(pool.pairs().into_iter().map(Vec::from)) {
            let names: Vec<&str> = bugs.iter().map(|bug| bug.name.as_str()).collect();
            let sources = deny_warnings(pool.apply_bugs(&bugs)?);
            add(Category::Deals, &names.join("+"), deals::expected_findings(&bugs), sources);
        }
    }
    Ok(all)
}

/// Makes warnings errors. A warning would reveal an inserted bug, or distract from a learner's own
/// errors.
fn deny_warnings(mut sources: Sources) -> Sources {
    sources.0.entry("src/main.rs".into()).or_default().insert_str(0, "#![deny(warnings)]\n");
    sources
}

/// Reorders runs so that neighbouring exercises do not run together. Some neighbours each write
/// a hundred objects, and several of those at once would stall the API server.
pub fn interleave<T>(runs: &mut [T], exercise_of: impl Fn(&T) -> u32) {
    let mut counts: HashMap<u32, usize> = HashMap::new();
    runs.sort_by_cached_key(|run| {
        let number = exercise_of(run);
        (*counts.entry(number).and_modify(|count| *count += 1).or_default(), number % 4, number)
    });
}

impl TestProgram<'_> {
    /// Runs the drill, and returns the record of the run. An unexpected verdict is printed in full,
    /// and saved.
    pub async fn run(&self, checker: &Checker<'_>, seed: u64) -> Result<Trace> {
        static LOAD: Semaphore = Semaphore::const_new(LOAD_LIMIT);
        let load = TestSettings::of(checker.course, self.exercise)?.load;
        let _permits = LOAD.acquire_many(load).await?;
        // A flood of requests stalls the API server for every run that shares it.
        static SERVER: RwLock<()> = RwLock::const_new(());
        let _shared_or_exclusive = match self.expect == Expect::Finding("request-flood".into()) {
            true => (None, Some(SERVER.write().await)),
            false => (Some(SERVER.read().await), None),
        };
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

    /// Prints one line for all the runs of this program.
    pub fn print_summary(&self, traces: &[Trace]) {
        let right = traces.iter().filter(|trace| self.expect.is_met_by(trace)).count();
        let slowest = traces.iter().map(|trace| trace.header.seconds).fold(0.0, f64::max);
        let inconclusive =
            traces.iter().filter(|it| it.header.verdict == Verdict::Inconclusive).count();
        let (status, style) = match traces.len() - right {
            0 => ("ok   ", GREEN),
            missed if missed == inconclusive => ("?    ", YELLOW),
            _ => ("WRONG", RED),
        };
        let actual =
            traces.first().filter(|_| right == traces.len()).and_then(|trace| match self.expect {
                Expect::AllFindings(_) => Some(Expect::AllFindings(
                    report::findings(trace).map(|it| it.code.clone()).collect(),
                )),
                _ => Expect::of(trace),
            });
        println!(
            "{style}{status}{style:#} {:>2} {:<30} {:<28} {right}/{}  at most {slowest:.1} s",
            self.exercise.number,
            self.label,
            actual.as_ref().unwrap_or(&self.expect),
            traces.len(),
        );
        for title in traces.iter().flat_map(Trace::never_fired) {
            println!("{YELLOW}      never fired{YELLOW:#}: {title}");
        }
        // No code was stated, so someone has to read whether the finding makes sense.
        let finding = traces.first().and_then(|trace| trace.findings().next());
        if let Some(finding) = finding.filter(|_| self.expect == Expect::DrillFinding) {
            let text = format!("{} {}", finding.message, finding.advice);
            print!("{}", report::paragraph(&text, report::width()));
        }
    }
}
