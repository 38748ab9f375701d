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
use serde::{Deserialize, Serialize};
use trace::{Trace, Verdict};

use crate::{dev::cases::Case, files::read, init, sources::sha256};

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
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path);
        let mut file = file.with_context(|| format!("cannot write {}", path.display()))?;
        file.try_lock().map_err(|_| anyhow!("another soak is writing to {}", path.display()))?;
        // A kill may have left half a line.
        let text = read(path)?;
        if !text.is_empty() && !text.ends_with('\n') {
            writeln!(file)?;
        }
        let lines = text.lines().flat_map(serde_json::from_str::<Line>);
        Ok(Self { file, known: lines.map(|it| ((it.key, it.round), it.outcome)).collect() })
    }

    pub fn get(&self, case: &Case, round: Round) -> Option<Outcome> {
        self.known.get(&(key(case), round)).copied()
    }

    pub fn add(&mut self, case: &Case, round: Round, trace: &Trace) -> Result<()> {
        let outcome = match trace.header.verdict {
            Verdict::Inconclusive => Outcome::Inconclusive,
            _ if case.expect.is_met_by(trace) => Outcome::Right,
            _ => Outcome::Wrong,
        };
        let (exercise, program) = (case.exercise.number, case.label.clone());
        let line = Line {
            exercise,
            program,
            round,
            outcome,
            seconds: trace.header.seconds,
            key: key(case),
        };
        self.file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
        self.known.insert((line.key, round), outcome);
        Ok(())
    }
}

/// Changes with the program, its stated verdict, its own drill, and all that the drills share.
fn key(case: &Case) -> String {
    let own = format!("e{:02}_", case.exercise.number);
    let is_another_drill = |path: &str| {
        path.split_once("/exercises/").is_some_and(|(_, file)| !file.starts_with(&own))
    };
    let judge = init::judging_source(|path| !is_another_drill(path));
    let program = format!("{} {} {}", case.label, case.digest, case.expect);
    sha256(&[&judge, program.as_bytes()].concat())[..16].to_owned()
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
