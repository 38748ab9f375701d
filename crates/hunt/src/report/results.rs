//! The results of a hunt, which runs a controller through a scenario under many plans (steps, and
//! faults to inject).
//!
//! A finding is a confirmed failure. A plan has fired if its faults took effect. A shard is the
//! share of the plans that one machine runs.

use std::{collections::HashMap, path::PathBuf, rc::Rc, time::Duration};

use anyhow::Result;
use explore::{Difference, Symptom, Violation};
use host::output::OutputFolder;
use serde::Serialize;
use trace::{Verdict, text::count};

use crate::{plan::Plan, secrets::Secrets};

/// The chapter of the book that explains a finding. In JSON it is just the number.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Chapter {
    pub number: u32,
    #[serde(skip)]
    pub title: String,
    /// Where it can be read on this machine.
    #[serde(skip)]
    pub url: Option<String>,
    /// Its claim, in a sentence or two.
    #[serde(skip)]
    pub claim: String,
}

#[derive(Serialize)]
pub struct Finding {
    pub code: &'static str,
    /// The kind of the plan's last fault, or `no-fault`.
    pub kind: &'static str,
    pub message: String,
    /// A question that leads to the cause.
    pub look: &'static str,
    /// The plan, in words.
    pub cause: String,
    pub differences: Vec<Difference>,
    pub chapter: Option<Chapter>,
    pub plan: PathBuf,
    pub trace: PathBuf,
    pub page: PathBuf,
    /// The command that runs the plan again.
    pub replay: String,
    /// The other plans that failed in the same way.
    pub also: Vec<PathBuf>,
    #[serde(skip)]
    pub(super) violation: Violation,
}

#[derive(Default, Serialize)]
pub struct Counts {
    pub derived: usize,
    /// The derived plans that belong to this shard.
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
    /// The first plans could not be judged, so the rest were not tried.
    NotJudged,
    Error,
}

/// How one plan came out.
pub struct PlanEntry {
    pub plan: Plan,
    pub status: Status,
    /// The failure's message, or the reason why the plan was not judged.
    pub details: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    Unconfirmed,
    NeverFired,
    DoesNotApply,
    NotJudged,
    NotRun,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unconfirmed => "failed only once",
            Self::NeverFired => "never fired",
            Self::DoesNotApply => "does not apply",
            Self::NotJudged => "not judged",
            Self::NotRun => "not run",
        }
    }
}

/// The whole result. Its JSON is the output of `--json`, which may gain fields and never loses one.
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
    /// The HTML page that lists every finding and plan.
    pub page: PathBuf,
    /// The time to the first finding, from the start of the hunt.
    #[serde(skip)]
    pub first_finding: Option<Duration>,
    #[serde(skip)]
    pub(super) folder: OutputFolder,
    #[serde(skip)]
    pub(crate) secrets: Rc<Secrets>,
    /// One for each plan of this shard.
    #[serde(skip)]
    pub(super) entries: Vec<PlanEntry>,
    /// The plans after which the controller took long to recover, and how long.
    #[serde(skip)]
    pub(super) slow: Vec<(Duration, Plan)>,
    /// The plans that have failed once, and are being repeated.
    #[serde(skip)]
    pub(super) unconfirmed: Vec<(Plan, Violation)>,
    /// For each symptom that has joined a finding, the position of that finding.
    #[serde(skip)]
    pub(super) joined: HashMap<Symptom, usize>,
    /// Whether a workload got no faults, as when it fails without any.
    #[serde(skip)]
    pub(super) has_untested: bool,
}

impl Report {
    pub(super) fn count(&self, status: Status) -> usize {
        self.entries.iter().filter(|it| it.status == status).count()
    }

    fn is_an_empty_shard(&self) -> bool {
        self.plans.derived > 0 && self.plans.selected == 0
    }

    /// Why the hunt cannot pass even if it has no finding. `None` if it is complete.
    pub(super) fn why_incomplete(&self) -> Option<String> {
        let Counts { derived, selected, run, fired } = self.plans;
        let [once, not_judged] = [Status::Unconfirmed, Status::NotJudged].map(|it| self.count(it));
        let has_fired = |it: &&PlanEntry| {
            it.plan.faults.is_some() && matches!(it.status, Status::Passed | Status::Failed)
        };
        let with_a_fired_fault = self.entries.iter().filter(has_fired).count();
        let left = match selected - run {
            0 => String::new(),
            left => format!(", with {} still to run", count(left, "plans")),
        };
        Some(match self.ending {
            Ending::Error => "The hunt ended with an error.".into(),
            Ending::Interrupted => format!("The hunt was interrupted{left}."),
            Ending::OutOfTime => format!("The budget ran out{left}."),
            Ending::NotJudged => format!("The hunt stopped, because its first plans could not be judged{left}."),
            _ if self.has_untested => "Not every sample could be tested under faults.".into(),
            _ if self.is_an_empty_shard() => return None,
            _ if derived == 0 => {
                "The controller does nothing that these kinds of fault apply to.".into()
            }
            _ if not_judged > 0 => format!("{} could not be judged.", count(not_judged, "plans")),
            _ if once > 0 => {
                format!("{} failed, and the failure did not repeat.", count(once, "plans"))
            }
            _ if fired == 0 && self.count(Status::DoesNotApply) > 0 => "No plan applied. Nothing was tested.".into(),
            _ if fired == 0 => {
                "No fault fired, because the controller never sent the requests that they target. Nothing was tested.".into()
            }
            _ if self.count(Status::NeverFired) > with_a_fired_fault => "Most faults never fired, because the controller did not send the requests that they target.".into(),
            Ending::Complete => return None,
        })
    }

    /// The counts, and why the hunt is incomplete if it is.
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
        let why = self.why_incomplete().map_or(String::new(), |why| format!(" {why}"));
        let no_fault = Vec::from_iter(self.entries.iter().filter(|it| it.plan.faults.is_none()));
        if no_fault.is_empty() {
            return format!("{plans}, {run} run, {fired} fired, {findings}.{why}");
        }
        let (no_fault, skipped) = (no_fault.len(), self.count(Status::DoesNotApply));
        let never_fired = self.count(Status::NeverFired);
        let but = [(skipped, "did not apply"), (never_fired, "never fired")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let but = String::from_iter(but.map(|(count, what)| format!(", {count} {what}")));
        format!("{plans} ({no_fault} with no fault), {run} run{but}, {findings}.{why}")
    }

    /// The plans that make up the findings.
    pub fn failed(&self) -> impl Iterator<Item = &Plan> {
        self.entries.iter().filter(|it| it.status == Status::Failed).map(|it| &it.plan)
    }

    pub fn json(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }
}
