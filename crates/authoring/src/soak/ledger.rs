//! The verdicts of a soak so far, one line for each. A bad one stands until the program or its drill
//! is changed, so that running again cannot turn it green.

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

use crate::cases::Case;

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
pub enum Outcome {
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
    outcome: Outcome,
    seconds: f64,
    key: String,
}

pub struct Ledger {
    file: File,
    known: HashMap<(String, Round), Outcome>,
    /// By exercise.
    judges: HashMap<u32, String>,
}

impl Ledger {
    pub fn open(course: &Course, carried: &[bundled::File], path: &Path) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path);
        let mut file = file.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock().map_err(|_| anyhow!("another soak is writing to {}", path.display()))?;
        // A kill may have left half a line.
        let text = read(path)?;
        if !text.is_empty() && !text.ends_with('\n') {
            writeln!(file)?;
        }
        let lines = text.lines().flat_map(serde_json::from_str::<Line>);
        let judges = course
            .exercises
            .iter()
            .map(|it| Ok((it.number, judge_of(course, carried, it.number)?)));
        Ok(Self {
            file,
            known: lines.map(|it| ((it.key, it.round), it.outcome)).collect(),
            judges: judges.collect::<Result<_>>()?,
        })
    }

    fn key(&self, case: &Case) -> String {
        let Case { exercise, label, digest, expect, .. } = case;
        let all = format!("{} {label} {digest} {expect}", self.judges[&exercise.number]);
        sha256(all.as_bytes())[..16].to_owned()
    }

    pub fn get(&self, case: &Case, round: Round) -> Option<Outcome> {
        self.known.get(&(self.key(case), round)).copied()
    }

    /// With no trace, the lab could not even be set up.
    pub fn add(&mut self, case: &Case, round: Round, trace: Option<&Trace>) -> Result<()> {
        let outcome = match trace.filter(|it| it.header.verdict != Verdict::Inconclusive) {
            None => Outcome::Inconclusive,
            Some(trace) if case.expect.is_met_by(trace) => Outcome::Right,
            Some(_) => Outcome::Wrong,
        };
        let (exercise, program) = (case.exercise.number, case.label.clone());
        let line = Line {
            exercise,
            program,
            round,
            outcome,
            seconds: trace.map_or(0.0, |it| it.header.seconds),
            key: self.key(case),
        };
        self.file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
        self.known.insert((line.key, round), outcome);
        Ok(())
    }
}

/// A digest of all that the verdicts of an exercise rest on. That leaves out the drills of other
/// exercises, unless its own names them.
fn judge_of(course: &Course, carried: &[bundled::File], number: u32) -> Result<String> {
    let drill_in = |file: &bundled::File| {
        file.path.strip_prefix("crates/drills/src/exercises/")?.split(['.', '/']).next()
    };
    let is_own = |drill: &str| drill.starts_with(&format!("e{number:02}_"));
    let own = carried.iter().filter(|file| drill_in(file).is_some_and(is_own));
    let source: String = own.map(|file| String::from_utf8_lossy(file.bytes)).collect();
    bundled::digest(course, carried, &bundled::rustc_version(course)?, |file| {
        match drill_in(file) {
            Some(drill) => is_own(drill) || source.contains(&format!("{drill}::")),
            None => bundled::affects_verdicts(file),
        }
    })
}

#[derive(Default)]
pub struct Tally {
    all: usize,
    wrong: usize,
    inconclusive: usize,
}

impl Tally {
    pub fn add(&mut self, outcome: Outcome) {
        self.all += 1;
        self.wrong += usize::from(outcome == Outcome::Wrong);
        self.inconclusive += usize::from(outcome == Outcome::Inconclusive);
    }

    /// None wrong, none inconclusive when idle, and under 2% when busy.
    pub fn meet_the_targets(idle: &Self, busy: &Self) -> bool {
        let is_rare = busy.inconclusive == 0 || busy.inconclusive * 50 < busy.all;
        idle.all + busy.all > 0 && idle.wrong + idle.inconclusive + busy.wrong == 0 && is_rare
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { all, wrong, inconclusive } = self;
        write!(f, "{all} verdicts, {wrong} wrong, {inconclusive} inconclusive")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_few_inconclusive_runs_on_a_busy_machine_are_forgiven() {
        let meet = |idle: [usize; 3], busy: [usize; 3]| {
            let tally = |[all, wrong, inconclusive]: [usize; 3]| Tally { all, wrong, inconclusive };
            Tally::meet_the_targets(&tally(idle), &tally(busy))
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
