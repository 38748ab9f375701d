//! What a hunt has found.

use std::{path::PathBuf, rc::Rc, time::Duration};

use anyhow::Result;
use host::output::OutputFolder;
use serde::Serialize;
use trace::{Verdict, text::count};

use crate::{
    judge::Wrong,
    plan::{Kind, Plan},
    secrets::Secrets,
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
    /// Those of this shard.
    pub selected: usize,
    pub run: usize,
    pub fired: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Complete,
    OutOfTime,
    Interrupted,
    Error,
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
    NotRun,
}

impl State {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unrepeated => "failed only once",
            Self::NeverFired => "never fired",
            Self::Void => "not judged",
            Self::NotRun => "not run",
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
    pub(super) folder: OutputFolder,
    #[serde(skip)]
    pub(crate) secrets: Rc<Secrets>,
    /// One for each plan of this shard.
    #[serde(skip)]
    pub(super) cases: Vec<Case>,
    #[serde(skip)]
    pub(super) slow: Vec<(Duration, Plan)>,
    /// The plans that have failed once, and are not yet through.
    #[serde(skip)]
    pub(super) suspects: Vec<(Plan, Wrong)>,
}

impl Report {
    pub(super) fn count(&self, state: State) -> usize {
        self.cases.iter().filter(|it| it.state == state).count()
    }

    fn is_an_empty_shard(&self) -> bool {
        self.plans.derived > 0 && self.plans.selected == 0
    }

    /// Why the absence of a finding would show nothing. `None` if the hunt is complete.
    pub(super) fn shortfall(&self) -> Option<String> {
        let Counts { derived, selected, run, fired } = self.plans;
        let [once, void] = [State::Unrepeated, State::Void].map(|it| self.count(it));
        let left = match selected - run {
            0 => String::new(),
            left => format!(", with {} still to run", count(left, "plans")),
        };
        Some(match self.ending {
            Ending::Error => "The hunt ended with an error.".into(),
            Ending::Interrupted => format!("The hunt was interrupted{left}."),
            Ending::OutOfTime => format!("The budget ran out{left}."),
            _ if self.is_an_empty_shard() => return None,
            _ if derived == 0 => {
                "The controller does nothing that these kinds of plan apply to.".into()
            }
            _ if void > 0 => format!("{} could not be judged.", count(void, "plans")),
            _ if once > 0 => {
                format!("{} failed, and the failure did not repeat.", count(once, "plans"))
            }
            _ if fired == 0 => {
                "No fault met the request that it waits for, so nothing was shown.".into()
            }
            _ if fired * 2 < run => "Most faults never met the request that they wait for.".into(),
            Ending::Complete => return None,
        })
    }

    /// The counts, and why they fall short if they do.
    pub fn summary(&self) -> String {
        let Counts { derived, selected, run, fired } = self.plans;
        let (mut plans, findings) =
            (count(derived, "plans"), count(self.findings.len(), "findings"));
        if self.is_an_empty_shard() {
            return format!("{plans}, and this shard has none of them. There was nothing to run.");
        }
        if selected < derived {
            plans += &format!(", {selected} in this shard");
        }
        let why = self.shortfall().map_or(String::new(), |why| format!(" {why}"));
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
