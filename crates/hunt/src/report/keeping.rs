//! Takes in how each plan came out, and saves it at once.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use anyhow::Result;
use trace::{Trace, Verb, Verdict, text::count};

use super::{
    folder::{self, INDEX, JUNIT, PAGES, PLANS, RESULTS, TRACES},
    junit, pages,
    results::{Case, Counts, Ending, Finding, Report, State},
};
use crate::{
    judge::{Code, Wrong},
    plan::{Entry, Fault, Plan},
    state::Difference,
    trial::{CONFIRMATIONS, Outcome},
};

/// Gives the command that tries the plan in a file again. The second argument redacts secrets, for
/// the part of that command which the user wrote.
pub type Replay<'a> = dyn Fn(&Path, &dyn Fn(&str) -> String) -> String + 'a;

/// A recovery that takes longer than this is worth a word.
const SLOW: Duration = Duration::from_secs(10);

impl Report {
    /// Starts the results in the folder `out`. Call it before anything that can fail, so that the
    /// verdict of an earlier hunt is never taken for this one's.
    pub fn open(scenario: &str, out: &Path, seed: u64) -> Result<Self> {
        let (folder, earlier) = folder::open(out)?;
        let report = Self {
            format: 1,
            verdict: Verdict::Inconclusive,
            plans: Counts::default(),
            findings: Vec::new(),
            observations: Vec::from_iter(earlier),
            scenario: scenario.to_owned(),
            ending: Ending::Interrupted,
            seed,
            seconds: 0.0,
            first_finding: None,
            page: folder.path().join(INDEX),
            folder,
            secrets: Rc::default(),
            cases: Vec::new(),
            slow: Vec::new(),
            suspects: Vec::new(),
        };
        report.save()?;
        Ok(report)
    }

    /// `selected` are the plans of this shard, out of all that were `derived`.
    pub(crate) fn begin(
        &mut self,
        derived: usize,
        selected: &[Plan],
        notes: &[String],
    ) -> Result<()> {
        (self.plans.derived, self.plans.selected) = (derived, selected.len());
        let redactor = self.secrets.redactor();
        self.observations.extend(notes.iter().map(|note| redactor.text(note)));
        for plan in selected {
            // The user may have added a comment to the one that is there.
            if !Plan::open(&self.path_of(plan)).is_ok_and(|saved| saved == *plan) {
                self.folder.write(name_of(plan, PLANS, "toml"), plan.text()?)?;
            }
            self.cases.push(Case {
                plan: plan.clone(),
                state: State::NotRun,
                words: String::new(),
            });
        }
        self.save()
    }

    fn path_of(&self, plan: &Plan) -> PathBuf {
        self.folder.path().join(name_of(plan, PLANS, "toml"))
    }

    /// Saves a run with no fault, and returns its path.
    pub(crate) fn save_trace(&self, name: &str, trace: &Trace) -> Result<PathBuf> {
        let text = self.secrets.redactor().trace(trace)?.text()?;
        self.folder.write(Path::new(TRACES).join(name), text)
    }

    pub(crate) fn suspect(&mut self, plan: &Plan, wrong: &Wrong) {
        self.suspects.push((plan.clone(), wrong.clone()));
    }

    pub(crate) fn suspects(&self) -> usize {
        self.suspects.len()
    }

    /// Returns the finding, if it is a new one.
    pub(crate) fn add(
        &mut self,
        plan: &Plan,
        outcome: Outcome,
        replay: &Replay<'_>,
        chapter_title: &dyn Fn(u32) -> Option<String>,
    ) -> Result<Option<&Finding>> {
        let (saved, known) = (self.path_of(plan), self.findings.len());
        self.suspects.retain(|(suspect, _)| suspect != plan);
        let is_known = |wrong: &Wrong| self.findings.iter().any(|it| it.symptom == wrong.symptom());
        let outcome = match outcome {
            Outcome::Found(wrong, _) if is_known(&wrong) => Outcome::Again(wrong),
            other => other,
        };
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
                let (chapter, symptom) = (chapter_for(plan, &wrong), wrong.symptom());
                let redactor = self.secrets.redactor();
                let traces = [redactor.trace(&traces[0])?, redactor.trace(&traces[1])?];
                let (wrong, page) = (redactor.wrong(wrong), name_of(plan, PAGES, "html"));
                let (chapter_title, (code, look)) = (chapter_title(chapter), wrong.code.words());
                let finding = Finding {
                    code,
                    kind: plan.kind(),
                    look,
                    cause: plan.to_string(),
                    chapter: chapter_title.is_some().then_some(chapter),
                    chapter_title,
                    trace: self.folder.write(name_of(plan, TRACES, "jsonl"), traces[0].text()?)?,
                    page: self.folder.path().join(&page),
                    replay: replay(&saved, &|text| redactor.text(text)),
                    plan: saved,
                    also: Vec::new(),
                    symptom,
                    message: wrong.message.clone(),
                    differences: wrong.differences,
                };
                self.folder.write(page, pages::finding(&finding, plan, &traces)?)?;
                self.findings.push(finding);
                self.verdict = Verdict::Fail;
                (State::Failed, wrong.message)
            }
        };
        self.plans.run += 1;
        self.plans.fired += usize::from(!matches!(state, State::NeverFired | State::Void));
        self.set(plan, state, &words);
        if state == State::Failed {
            self.save()?;
        }
        Ok(self.findings.get(known))
    }

    fn set(&mut self, plan: &Plan, state: State, words: &str) {
        let words =
            if words.is_empty() { String::new() } else { self.secrets.redactor().text(words) };
        if let Some(case) = self.cases.iter_mut().find(|it| it.plan == *plan) {
            (case.state, case.words) = (state, words);
        }
    }

    /// Records that the hunt could not start or go on. The findings so far stay.
    pub fn record_error(&mut self, error: &anyhow::Error) -> Result<()> {
        self.ending = Ending::Error;
        self.observations.push(format!("{error:#}"));
        self.save()
    }

    pub(crate) fn close(&mut self, ending: Ending, took: Duration) -> Result<()> {
        (self.ending, self.seconds) = (ending, (took.as_secs_f64() * 10.0).round() / 10.0);
        for (plan, wrong) in std::mem::take(&mut self.suspects) {
            let (message, saved) =
                (self.secrets.redactor().text(&wrong.message), self.path_of(&plan));
            self.observations.push(format!(
                "This failed once, and was not yet confirmed. {plan} {message} Its plan is {}",
                saved.display()
            ));
        }
        let first = |state| self.cases.iter().find(|it| it.state == state);
        if let Some(Case { plan, words, .. }) = first(State::Unrepeated) {
            self.observations.push(format!(
                "This failed, and not in the same way in {CONFIRMATIONS} more runs. {plan} {words} Its plan is {}",
                self.path_of(plan).display()
            ));
        }
        if let Some(Case { words, .. }) = first(State::Void) {
            self.observations.push(format!("The first plan that could not be judged: {words}"));
        }
        if let Some((took, plan)) = self.slow.iter().max_by_key(|(took, _)| *took) {
            let (plans, took) = (count(self.slow.len(), "plans"), took.as_secs());
            self.observations
                .push(format!("Recovery was slow in {plans}. The slowest took {took} s: {plan}"));
        }
        if self.findings.is_empty() && self.shortfall().is_none() {
            self.verdict = Verdict::Pass;
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.folder.write(RESULTS, self.json()? + "\n")?;
        self.folder.write(JUNIT, junit::of(self))?;
        self.folder.write(INDEX, pages::index(self)).map(drop)
    }
}

fn name_of(plan: &Plan, within: &str, extension: &str) -> PathBuf {
    Path::new(within).join(plan.id()).with_added_extension(extension)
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
