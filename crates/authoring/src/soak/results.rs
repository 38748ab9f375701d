//! The results file of `make soak`, which checks every test program on many random seeds, on an
//! idle and on a busy machine. The file has one JSON line for each run. A wrong verdict stays on
//! record until the program or the checker changes, so that running again cannot hide it.

use std::{
    collections::HashMap,
    fmt,
    fs::{File, OpenOptions},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use course::{Course, bundled, sources::sha256};
use host::files::read;
use serde::{Deserialize, Serialize};
use trace::{Trace, Verdict};

use crate::programs::TestProgram;

/// One run of every program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Round {
    pub seed: u64,
    pub busy: bool,
}

impl fmt::Display for Round {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}, {}", self.seed, if self.busy { "busy" } else { "idle" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Correctness {
    Right,
    Wrong,
    Inconclusive,
}

#[derive(Serialize, Deserialize)]
struct Line {
    exercise: u32,
    program: String,
    #[serde(flatten)]
    round: Round,
    outcome: Correctness,
    seconds: f64,
    /// A digest of the program, its expected verdict and the code that checks it.
    key: String,
}

pub struct Results {
    file: File,
    known: HashMap<(String, Round), Correctness>,
    /// The result of `checker_digest`, by exercise number.
    checker_digests: HashMap<u32, String>,
}

impl Results {
    pub fn open(course: &Course, bundled: &[bundled::File], path: &Path) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path);
        let mut file = file.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock().map_err(|_| anyhow!("another soak is writing to {}", path.display()))?;
        // A soak that was killed may have left half a line.
        let text = read(path)?;
        if !text.is_empty() && !text.ends_with('\n') {
            writeln!(file)?;
        }
        let lines = text.lines().flat_map(serde_json::from_str::<Line>);
        let checker_digests = course
            .exercises
            .iter()
            .map(|it| Ok((it.number, checker_digest(course, bundled, it.number)?)));
        Ok(Self {
            file,
            known: lines.map(|it| ((it.key, it.round), it.outcome)).collect(),
            checker_digests: checker_digests.collect::<Result<_>>()?,
        })
    }

    fn key(&self, program: &TestProgram) -> String {
        let TestProgram { exercise, label, sources_digest, expect, .. } = program;
        let all =
            format!("{} {label} {sources_digest} {expect}", self.checker_digests[&exercise.number]);
        sha256(all.as_bytes())[..16].to_owned()
    }

    pub fn get(&self, program: &TestProgram, round: Round) -> Option<Correctness> {
        self.known.get(&(self.key(program), round)).copied()
    }

    /// Records the outcome of one run. `trace` is the record of the run, or `None` if the run could
    /// not be set up.
    pub fn add(
        &mut self,
        program: &TestProgram,
        round: Round,
        trace: Option<&Trace>,
    ) -> Result<()> {
        let outcome = match trace.filter(|it| it.header.verdict != Verdict::Inconclusive) {
            None => Correctness::Inconclusive,
            Some(trace) if program.expect.is_met_by(trace) => Correctness::Right,
            Some(_) => Correctness::Wrong,
        };
        let line = Line {
            exercise: program.exercise.number,
            program: program.label.clone(),
            round,
            outcome,
            seconds: trace.map_or(0.0, |it| it.header.seconds),
            key: self.key(program),
        };
        self.file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
        self.known.insert((line.key, round), outcome);
        Ok(())
    }
}

/// A digest of the checker's source files that decide the verdicts of one exercise. It leaves out
/// the drills (test scripts) of other exercises, unless this exercise's drill refers to them.
fn checker_digest(course: &Course, bundled: &[bundled::File], number: u32) -> Result<String> {
    let drill_in = |file: &bundled::File| {
        file.path.strip_prefix("crates/drills/src/exercises/")?.split(['.', '/']).next()
    };
    let is_own = |drill: &str| drill.starts_with(&format!("e{number:02}_"));
    let own = bundled.iter().filter(|file| drill_in(file).is_some_and(is_own));
    let source: String = own.map(|file| String::from_utf8_lossy(file.bytes)).collect();
    bundled::digest(course, bundled, &bundled::rustc_version(course)?, |file| {
        match drill_in(file) {
            Some(drill) => is_own(drill) || source.contains(&format!("{drill}::")),
            None => bundled::affects_verdicts(file),
        }
    })
}

#[derive(Default)]
pub struct Counts {
    all: usize,
    wrong: usize,
    inconclusive: usize,
}

impl Counts {
    pub fn add(&mut self, outcome: Correctness) {
        self.all += 1;
        self.wrong += usize::from(outcome == Correctness::Wrong);
        self.inconclusive += usize::from(outcome == Correctness::Inconclusive);
    }

    /// Whether no verdict is wrong, none is inconclusive on the idle machine, and under 2% are
    /// inconclusive on the busy one.
    pub fn meet_the_targets(idle: &Self, busy: &Self) -> bool {
        let is_rare = busy.inconclusive == 0 || busy.inconclusive * 50 < busy.all;
        idle.all + busy.all > 0 && idle.wrong + idle.inconclusive + busy.wrong == 0 && is_rare
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { all, wrong, inconclusive } = self;
        write!(f, "{all} verdicts, {wrong} wrong, {inconclusive} inconclusive")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_inconclusive_runs_on_a_busy_machine_are_allowed() {
        let meet = |idle: [usize; 3], busy: [usize; 3]| {
            let counts =
                |[all, wrong, inconclusive]: [usize; 3]| Counts { all, wrong, inconclusive };
            Counts::meet_the_targets(&counts(idle), &counts(busy))
        };
        assert!(meet([100, 0, 0], [100, 0, 1]));
        assert!(meet([100, 0, 0], [0, 0, 0]));
        assert!(!meet([100, 0, 0], [100, 0, 2]));
        assert!(!meet([100, 0, 0], [100, 1, 0]));
        assert!(!meet([100, 0, 1], [100, 0, 0]));
        assert!(!meet([100, 1, 0], [100, 0, 0]));
        assert!(!meet([0, 0, 0], [0, 0, 0]));
    }
}
