//! Takes in how each plan came out, and saves it at once.

use std::{path::Path, time::Duration};

use anyhow::Result;
use host::files::replace;
use trace::{Trace, Verb, Verdict, text::count};

use super::{
    junit, pages,
    results::{Case, Counts, Ending, Finding, Report, State},
};
use crate::{
    judge::{Code, Wrong},
    plan::{Entry, Fault, Plan},
    state::Difference,
    trial::Outcome,
};

/// A recovery that takes longer than this is worth a word.
const SLOW: Duration = Duration::from_secs(10);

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
            first_finding: None,
            page: out.join("index.html"),
            out,
            cases: Vec::new(),
            slow: Vec::new(),
            suspects: Vec::new(),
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
        replay: &dyn Fn(&Path) -> String,
        chapter_title: &dyn Fn(u32) -> Option<String>,
    ) -> Result<Option<&Finding>> {
        let file = |folder: &str, ending| {
            self.out.join(folder).join(plan.id()).with_added_extension(ending)
        };
        let (saved, known) = (file("plans", "toml"), self.findings.len());
        replace(&saved, plan.text()?)?;
        self.suspects.retain(|(suspect, _)| suspect != plan);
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
        for (plan, wrong) in std::mem::take(&mut self.suspects) {
            let saved = self.out.join("plans").join(plan.id()).with_added_extension("toml");
            replace(&saved, plan.text()?)?;
            let (message, saved) = (wrong.message, saved.display());
            self.observations.push(format!(
                "This failed once, and was not yet confirmed. {plan} {message} Its plan is {saved}"
            ));
        }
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
