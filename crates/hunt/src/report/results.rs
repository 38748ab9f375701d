//! What a hunt has found.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use serde::Serialize;
use trace::{Verdict, text::count};

use crate::{
    judge::Wrong,
    plan::{Kind, Plan},
    state::Difference,
};

#[derive(Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub kind: Kind,
    pub message: String,
    /// What to look at.
    pub look: &'static str,
    /// The fault, as a sentence.
    pub cause: String,
    pub differences: Vec<Difference>,
    pub chapter: Option<u32>,
    #[serde(skip)]
    pub chapter_title: Option<String>,
    pub plan: PathBuf,
    pub trace: PathBuf,
    pub page: PathBuf,
    pub replay: String,
    /// The other plans that gave this symptom.
    pub also: Vec<PathBuf>,
    #[serde(skip)]
    pub(super) symptom: String,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub derived: usize,
    pub run: usize,
    pub fired: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Complete,
    OutOfTime,
    Interrupted,
}

/// How one plan came out.
pub struct Case {
    pub plan: Plan,
    pub state: State,
    /// More on that, which may be nothing.
    pub words: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Passed,
    Failed,
    Unrepeated,
    NeverFired,
    Void,
}

impl State {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unrepeated => "failed only once",
            Self::NeverFired => "never fired",
            Self::Void => "not judged",
        }
    }
}

/// As JSON it is the line of `--json`, which may gain fields and never loses one.
#[derive(Serialize)]
pub struct Report {
    pub(super) format: u32,
    pub verdict: Verdict,
    pub plans: Counts,
    pub findings: Vec<Finding>,
    pub observations: Vec<String>,
    pub scenario: String,
    pub ending: Ending,
    pub seed: u64,
    pub seconds: f64,
    /// The page that lists it all.
    pub page: PathBuf,
    /// From the start of the hunt.
    #[serde(skip)]
    pub first_finding: Option<Duration>,
    #[serde(skip)]
    pub(super) out: PathBuf,
    #[serde(skip)]
    pub(super) cases: Vec<Case>,
    #[serde(skip)]
    pub(super) slow: Vec<(Duration, Plan)>,
    /// The plans that have failed once, and are not yet through.
    #[serde(skip)]
    pub(super) suspects: Vec<(Plan, Wrong)>,
}

impl Report {
    /// The counts, and why they fall short if they do.
    pub fn summary(&self) -> String {
        let Counts { derived, run, fired } = self.plans;
        let why = match self.ending {
            Ending::Interrupted => " The hunt was interrupted.",
            Ending::OutOfTime => " The budget ran out.",
            Ending::Complete if derived == 0 => {
                " The controller does nothing that these kinds of plan can spoil."
            }
            Ending::Complete if fired == 0 => {
                " No fault met the request that it waits for, so nothing was shown."
            }
            Ending::Complete => "",
        };
        let (plans, findings) = (count(derived, "plans"), count(self.findings.len(), "findings"));
        format!("{plans}, {run} run, {fired} fired, {findings}.{why}")
    }

    /// The plans that make up the findings.
    pub fn failed(&self) -> impl Iterator<Item = &Plan> {
        self.cases.iter().filter(|it| it.state == State::Failed).map(|it| &it.plan)
    }

    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }
}
