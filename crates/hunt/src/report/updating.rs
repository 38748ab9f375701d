//! Updates the report of a hunt, which runs a controller under many plans (lists of faults to
//! inject). Adds the result of each plan, and saves each finding (a failure that repeats) as soon
//! as it is confirmed, with its trace (the record of the run).

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use anyhow::Result;
use explore::{Topic, Violation, confirm::CONFIRMATIONS};
use trace::{Trace, Verdict, text::count};

use super::{
    finding_page,
    folder::{self, INDEX, JUNIT, PAGES, PLANS, TRACES},
    index_page, junit,
    results::{Chapter, Counts, Ending, Finding, PlanEntry, Report, Status},
};
use crate::{
    plan::Plan,
    plan_result::{Comparison, PlanResult},
    saved,
    scenario::RESULTS,
    scenario::Selection,
};

/// Returns the command that replays the plan in a file. The second argument redacts secrets, for
/// the part of that command which the user wrote.
pub type ReplayCommand<'a> = dyn Fn(&Path, &dyn Fn(&str) -> String) -> String + 'a;

/// Returns the chapter that explains a class of bug, if the book has one.
pub type ChapterLookup<'a> = dyn Fn(Topic) -> Option<Chapter> + 'a;

/// A recovery that takes longer than this is mentioned in the report.
const SLOW_RECOVERY: Duration = Duration::from_secs(10);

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
            entries: Vec::new(),
            slow: Vec::new(),
            unconfirmed: Vec::new(),
            joined: Default::default(),
            has_untested: false,
        };
        report.save()?;
        Ok(report)
    }

    /// Saves the `selected` plans, which are this machine's share of all that were `derived`, and
    /// lists them as not run.
    pub(crate) fn add_plans(
        &mut self,
        derived: usize,
        selected: &[Plan],
        notes: &[String],
    ) -> Result<()> {
        self.plans.derived += derived;
        self.plans.selected += selected.len();
        notes.iter().for_each(|note| self.observe(note));
        for plan in selected {
            self.save_plan(plan)?;
            self.entries.push(PlanEntry {
                plan: plan.clone(),
                status: Status::NotRun,
                details: String::new(),
            });
        }
        self.save()
    }

    fn observe(&mut self, note: &str) {
        let note = self.secrets.redactor().text(note);
        if !self.observations.contains(&note) {
            self.observations.push(note);
        }
    }

    /// Records why a workload gets no faults.
    pub(crate) fn add_untested(&mut self, reason: String) {
        self.has_untested = true;
        self.observe(&reason);
    }

    fn save_plan(&self, plan: &Plan) -> Result<()> {
        // An equal plan's file is kept, because the user may have added a comment to it.
        if !Plan::open(&self.path_of(plan)).is_ok_and(|saved| saved == *plan) {
            self.folder.write(name_of(plan, PLANS, "toml"), plan.to_toml()?)?;
        }
        Ok(())
    }

    pub(crate) fn save_baseline(&self, plan: &Plan, text: &str) -> Result<()> {
        self.folder.write(saved::path_of(plan), text).map(drop)
    }

    fn path_of(&self, plan: &Plan) -> PathBuf {
        self.folder.path().join(name_of(plan, PLANS, "toml"))
    }

    /// Saves a run with no fault, and returns its path.
    pub(crate) fn save_trace(&self, name: &str, trace: &Trace) -> Result<PathBuf> {
        let text = self.secrets.redactor().trace(trace)?.text()?;
        self.folder.write(Path::new(TRACES).join(name), text)
    }

    pub(crate) fn add_unconfirmed(&mut self, plan: &Plan, violation: &Violation) {
        self.unconfirmed.push((plan.clone(), violation.clone()));
    }

    pub(crate) fn unconfirmed_count(&self) -> usize {
        self.unconfirmed.len()
    }

    /// Records how a plan came out. Returns the finding, if it is a new one.
    pub(crate) fn add(
        &mut self,
        plan: &Plan,
        result: PlanResult,
        replay: &ReplayCommand<'_>,
        chapter: &ChapterLookup<'_>,
    ) -> Result<Option<&Finding>> {
        let (plan_file, known) = (self.path_of(plan), self.findings.len());
        self.unconfirmed.retain(|(other, _)| other != plan);
        let (status, details) = match result {
            PlanResult::Survived(recovery, _) => {
                self.slow.extend((recovery > SLOW_RECOVERY).then(|| (recovery, plan.clone())));
                (Status::Passed, String::new())
            }
            PlanResult::NeverFired => (Status::NeverFired, String::new()),
            PlanResult::DoesNotApply(reason) => {
                if let Selection::Sample { of, steps } = &plan.workload
                    && steps.len() == 1
                {
                    self.observe(&format!("The sample in {} was not tested. {reason}", of.file));
                }
                (Status::DoesNotApply, reason)
            }
            PlanResult::NotJudged(reason) => (Status::NotJudged, reason),
            PlanResult::Unconfirmed(violation) => (Status::Unconfirmed, violation.message),
            PlanResult::Failed(violation, traces)
                if !self.findings.iter().any(|it| it.violation.resembles(&violation)) =>
            {
                let message = violation.message.clone();
                let finding = self.save_finding(plan, violation, &traces, replay, chapter)?;
                self.findings.push(finding);
                self.verdict = Verdict::Fail;
                (Status::Failed, message)
            }
            PlanResult::Failed(violation, _) | PlanResult::Duplicate(violation) => {
                let findings = &mut self.findings;
                let same = findings.iter().position(|it| it.violation.resembles(&violation));
                // A duplicate's symptom may have joined a finding whose differences it lacks.
                if let Some(finding) = same.or(self.joined.get(&violation.symptom).copied()) {
                    findings[finding].also.push(plan_file);
                    self.joined.entry(violation.symptom).or_insert(finding);
                }
                (Status::Failed, violation.message)
            }
        };
        self.plans.run += 1;
        self.plans.fired += usize::from(!matches!(
            status,
            Status::NeverFired | Status::DoesNotApply | Status::NotJudged
        ));
        let details =
            if details.is_empty() { details } else { self.secrets.redactor().text(&details) };
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.plan == *plan) {
            (entry.status, entry.details) = (status, details);
        }
        if status == Status::Failed {
            self.save()?;
        }
        Ok(self.findings.get(known))
    }

    /// Gives the finding of `plan` a `smaller` one, which fails in the same way. Returns that finding.
    pub(crate) fn replace_plan(
        &mut self,
        plan: &Plan,
        smaller: &Plan,
        violation: Violation,
        traces: &Comparison,
        replay: &ReplayCommand<'_>,
        chapter: &ChapterLookup<'_>,
    ) -> Result<Option<&Finding>> {
        self.save_plan(smaller)?;
        let (new, file) =
            (self.save_finding(smaller, violation, traces, replay, chapter)?, self.path_of(plan));
        let Some(index) = self.findings.iter().position(|it| it.plan == file) else {
            return Ok(None);
        };
        let finding = &mut self.findings[index];
        *finding = Finding { also: std::mem::take(&mut finding.also), ..new };
        self.save()?;
        Ok(self.findings.get(index))
    }

    /// Writes the finding's trace and its page, with secrets redacted.
    fn save_finding(
        &self,
        plan: &Plan,
        violation: Violation,
        traces: &Comparison,
        replay: &ReplayCommand<'_>,
        chapter: &ChapterLookup<'_>,
    ) -> Result<Finding> {
        let redactor = self.secrets.redactor();
        let traces = Comparison {
            failing: redactor.trace(&traces.failing)?,
            usual: redactor.trace(&traces.usual)?,
            mask: traces.mask.clone(),
            failed_step: traces.failed_step,
        };
        let topic = plan.faults.as_ref().map_or(violation.topic(), |it| it.topic(&violation));
        let (chapter, rule) = (topic.and_then(chapter), violation.code().finding_type());
        let Violation { message, differences, .. } = redactor.violation(violation.clone());
        let page = name_of(plan, PAGES, "html");
        let finding = Finding {
            code: rule.code,
            kind: plan.kind_name(),
            message,
            look: rule.advice,
            cause: plan.to_string(),
            differences,
            chapter,
            plan: self.path_of(plan),
            trace: self.folder.write(name_of(plan, TRACES, "jsonl"), traces.failing.text()?)?,
            page: self.folder.path().join(&page),
            replay: replay(&self.path_of(plan), &|text| redactor.text(text)),
            also: Vec::new(),
            violation,
        };
        self.folder.write(page, finding_page::render(&finding, plan, &traces)?)?;
        Ok(finding)
    }

    /// Records that the hunt could not start or go on. The findings so far are kept.
    pub fn record_error(&mut self, error: &anyhow::Error) -> Result<()> {
        self.ending = Ending::Error;
        self.observations.push(format!("{error:#}"));
        self.save()
    }

    pub(crate) fn close(&mut self, ending: Ending, took: Duration) -> Result<()> {
        (self.ending, self.seconds) = (ending, (took.as_secs_f64() * 10.0).round() / 10.0);
        for (plan, violation) in std::mem::take(&mut self.unconfirmed) {
            let (message, saved) =
                (self.secrets.redactor().text(&violation.message), self.path_of(&plan));
            self.observations.push(format!(
                "This failed once, and was not yet confirmed. {plan} {message} Its plan is {}",
                saved.display()
            ));
        }
        let first = |status| self.entries.iter().find(|it| it.status == status);
        if let Some(PlanEntry { plan, details, .. }) = first(Status::Unconfirmed) {
            self.observations.push(format!(
                "This failed, but did not fail in the same way in {CONFIRMATIONS} more runs. {plan} {details} Its plan is {}",
                self.path_of(plan).display()
            ));
        }
        if let Some(PlanEntry { details, .. }) = first(Status::NotJudged) {
            self.observations.push(format!("The first plan that could not be judged: {details}"));
        }
        if let Some((took, plan)) = self.slow.iter().max_by_key(|(took, _)| *took) {
            let (plans, took) = (count(self.slow.len(), "plans"), took.as_secs());
            self.observations
                .push(format!("Recovery was slow in {plans}. The slowest took {took} s: {plan}"));
        }
        if self.findings.is_empty() && self.why_incomplete().is_none() {
            self.verdict = Verdict::Pass;
        }
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.folder.write(RESULTS, self.json()? + "\n")?;
        self.folder.write(JUNIT, junit::render(self))?;
        self.folder.write(INDEX, index_page::render(self)).map(drop)
    }
}

fn name_of(plan: &Plan, within: &str, extension: &str) -> PathBuf {
    Path::new(within).join(plan.id()).with_added_extension(extension)
}
