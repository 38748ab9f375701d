//! The results of a hunt, and the files that hold them.

mod junit;
mod pages;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use host::files::replace;
use serde::Serialize;
use trace::{Trace, Verb, Verdict, text::count};

use crate::{
    judge::{Code, Wrong},
    plan::{Entry, Fault, Kind, Plan},
    state::Difference,
    trial::Outcome,
};

/// A recovery that takes longer than this is worth a word.
const SLOW: Duration = Duration::from_secs(10);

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
    symptom: String,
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
struct Case {
    plan: Plan,
    state: State,
    /// More on that, which may be nothing.
    words: String,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Passed,
    Failed,
    Unrepeated,
    NeverFired,
    Void,
}

impl State {
    fn word(self) -> &'static str {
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
    format: u32,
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
    #[serde(skip)]
    out: PathBuf,
    #[serde(skip)]
    cases: Vec<Case>,
    #[serde(skip)]
    slow: Vec<(Duration, Plan)>,
}

impl Report {
    pub(crate) fn new(scenario: &str, out: &Path, seed: u64) -> Result<Self> {
        let out = std::path::absolute(out)?;
        let report = Self {
            format: 1,
            verdict: Verdict::Inconclusive,
            plans: Counts::default(),
            findings: Vec::new(),
            observations: Vec::new(),
            scenario: scenario.to_owned(),
            ending: Ending::Interrupted,
            seed,
            seconds: 0.0,
            page: out.join("index.html"),
            out,
            cases: Vec::new(),
            slow: Vec::new(),
        };
        // Now, so that a folder which cannot be written costs no hunt, and no old verdict stands.
        report.save()?;
        Ok(report)
    }

    pub(crate) fn begin(
        &mut self,
        plans: &[Plan],
        notes: &[String],
        reference: &Trace,
    ) -> Result<()> {
        self.plans.derived = plans.len();
        self.observations.extend_from_slice(notes);
        replace(&self.out.join("traces/reference.jsonl"), reference.text()?)
    }

    /// Returns the finding, if it is a new one.
    pub(crate) fn add(
        &mut self,
        plan: &Plan,
        outcome: Outcome,
        replay: &dyn Fn(&Path) -> String,
        chapter_title: &dyn Fn(u32) -> Option<String>,
    ) -> Result<Option<&Finding>> {
        let file = |folder: &str, ending| {
            self.out.join(folder).join(plan.id()).with_added_extension(ending)
        };
        let (saved, known) = (file("plans", "toml"), self.findings.len());
        replace(&saved, plan.text()?)?;
        let (state, words) = match outcome {
            Outcome::Survived(took) => {
                self.slow.extend((took > SLOW).then(|| (took, plan.clone())));
                (State::Passed, String::new())
            }
            Outcome::NeverFired => (State::NeverFired, String::new()),
            Outcome::Void(reason) => (State::Void, reason),
            Outcome::Unrepeated(wrong) => (State::Unrepeated, wrong.message),
            Outcome::Again(wrong) => {
                let same = self.findings.iter_mut().filter(|it| it.symptom == wrong.symptom());
                same.for_each(|it| it.also.push(saved.clone()));
                (State::Failed, wrong.message)
            }
            Outcome::Found(wrong, traces) => {
                let chapter = chapter_for(plan, &wrong);
                let (chapter_title, (code, look)) = (chapter_title(chapter), wrong.code.words());
                let finding = Finding {
                    code,
                    kind: plan.kind(),
                    look,
                    cause: plan.to_string(),
                    chapter: chapter_title.is_some().then_some(chapter),
                    chapter_title,
                    trace: file("traces", "jsonl"),
                    page: file("pages", "html"),
                    replay: replay(&saved),
                    plan: saved,
                    also: Vec::new(),
                    symptom: wrong.symptom(),
                    message: wrong.message.clone(),
                    differences: wrong.differences,
                };
                replace(&finding.trace, traces[0].text()?)?;
                replace(&finding.page, pages::finding(&finding, plan, &traces)?)?;
                self.findings.push(finding);
                self.verdict = Verdict::Fail;
                (State::Failed, wrong.message)
            }
        };
        self.plans.run += 1;
        self.plans.fired += usize::from(!matches!(state, State::NeverFired | State::Void));
        self.cases.push(Case { plan: plan.clone(), state, words });
        if state == State::Failed {
            self.save()?;
        }
        Ok(self.findings.get(known))
    }

    pub(crate) fn close(&mut self, ending: Ending, took: Duration) -> Result<()> {
        (self.ending, self.seconds) = (ending, (took.as_secs_f64() * 10.0).round() / 10.0);
        let is_in = |state| self.cases.iter().filter(move |it| it.state == state);
        let (once, void) = (is_in(State::Unrepeated).count(), is_in(State::Void).count());
        if let Some(Case { plan, words, .. }) = is_in(State::Unrepeated).next() {
            let plans = count(once, "plans");
            self.observations.push(format!(
                "{plans} failed once and not again, which is no finding. The first: {plan} {words}"
            ));
        }
        if let Some(Case { words, .. }) = is_in(State::Void).next() {
            self.observations
                .push(format!("{} could not be judged. The first: {words}", count(void, "plans")));
        }
        if let Some((took, plan)) = self.slow.iter().max_by_key(|(took, _)| *took) {
            let (plans, took) = (count(self.slow.len(), "plans"), took.as_secs());
            self.observations
                .push(format!("Recovery was slow in {plans}. The slowest took {took} s: {plan}"));
        }
        if self.findings.is_empty() && self.plans.fired > 0 && ending != Ending::Interrupted {
            self.verdict = Verdict::Pass;
        }
        self.save()
    }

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

    fn save(&self) -> Result<()> {
        replace(&self.out.join("hunt.json"), self.json()? + "\n")?;
        replace(&self.out.join("junit.xml"), junit::of(self))?;
        replace(&self.page, pages::index(self))
    }
}

/// The chapter that teaches the bug, which the book may not have.
fn chapter_for(plan: &Plan, wrong: &Wrong) -> u32 {
    let is_a_count = matches!(wrong.code, Code::ExtraCreate | Code::ExtraDelete);
    let is_left_behind = wrong
        .differences
        .first()
        .is_some_and(|it| it.path == Difference::NUMBER && it.sides()[0] == "0");
    match &plan.fault {
        _ if wrong.code == Code::TransitionMoved => 15,
        Fault::Restart {} | Fault::LateList { .. } if wrong.code == Code::ExtraDelete => 9,
        Fault::Restart {} => 15,
        Fault::LateList { .. } => 10,
        Fault::Kill { .. } | Fault::LoseReply { .. } => 20,
        Fault::Refuse { request, .. } => match request.verb {
            Some(Verb::Get | Verb::List) if is_a_count || is_left_behind => 30,
            Some(Verb::List | Verb::Watch) => 5,
            _ => 22,
        },
        Fault::Lag { write: Some(write), watch }
            if write.parts().1 == watch.parts().1 && write.verb != Some(Verb::Create) =>
        {
            16
        }
        Fault::Lag { .. } if is_a_count => 18,
        Fault::Lag { .. } => 16,
        Fault::Gap { .. } => 12,
        Fault::RivalEdit { entry: Entry::Finalizer, .. } => 21,
        Fault::RivalEdit { .. } => 14,
        Fault::RivalDelete { .. } => 19,
        Fault::Successor { .. } => 17,
        Fault::TimeTravel { .. } => 29,
    }
}
