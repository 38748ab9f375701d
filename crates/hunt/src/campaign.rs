//! Tests lists of plans concurrently, within the hunt's time budget, and reports each result as it
//! comes. A new finding is reported at once, and again when its plan has been shrunk.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    time::Instant,
};

use anyhow::Result;
use explore::Violation;
use futures::{StreamExt, TryStreamExt};

use crate::{
    plan::Plan,
    plan_result::PlanResult,
    progress::{Failures, Progress},
    report::{ChapterLookup, Ending, Finding, ReplayCommand, Report},
    run::RunRecord,
    shrink::{Shrunk, shrink},
    tester::Tester,
};

/// How many plans may be in progress for each run that may be active. The others are only waiting.
const WAITING_PER_ACTIVE_RUN: usize = 4;
/// If this many plans cannot be judged before one can, the rest are not tried.
const MAX_NOT_JUDGED: usize = 10;

/// Where a hunt's results and its progress go.
pub struct Reporting<'a> {
    pub report: RefCell<&'a mut Report>,
    pub progress: Progress,
    pub began: Instant,
    pub deadline: Option<Instant>,
    pub replay: &'a ReplayCommand<'a>,
    pub chapter: &'a ChapterLookup<'a>,
}

pub struct Campaign<'a, 'r> {
    pub tester: &'a Tester<'a>,
    pub reporting: &'a Reporting<'r>,
    ending: Cell<Ending>,
}

impl<'a, 'r> Campaign<'a, 'r> {
    pub fn new(tester: &'a Tester<'a>, reporting: &'a Reporting<'r>) -> Self {
        Self { tester, reporting, ending: Ending::Complete.into() }
    }

    /// `Complete`, unless plans have been left untried.
    pub fn ending(&self) -> Ending {
        self.ending.get()
    }

    /// Tests `plans`, which are this shard's part of `derived` ones. Returns for each what `on_pass`
    /// has made of its run, or `None` if it did not pass.
    pub async fn run<T>(
        &self,
        derived: usize,
        plans: &[Plan],
        on_pass: impl Fn(&Plan, &RunRecord) -> T,
    ) -> Result<Vec<Option<T>>> {
        let (Reporting { report, progress, deadline, .. }, environment) =
            (self.reporting, self.tester.environment);
        report.borrow_mut().add_plans(derived, plans, &environment.notes.borrow())?;
        progress.add_plans(plans.len());
        let results = RefCell::new(Vec::from_iter(plans.iter().map(|_| None)));
        // `None` once a plan has been judged.
        let not_judged = Cell::new(Some(0));
        let test = async |(index, plan)| {
            let Some(result) = self.test(plan).await else { return Ok(()) };
            match &result {
                PlanResult::NotJudged(_) => not_judged.update(|count| count.map(|it| it + 1)),
                PlanResult::NeverFired | PlanResult::DoesNotApply(_) => {}
                _ => not_judged.set(None),
            }
            if not_judged.get() == Some(MAX_NOT_JUDGED) {
                self.ending.set(Ending::NotJudged);
            }
            if let PlanResult::Survived(_, run) = &result {
                results.borrow_mut()[index] = Some(on_pass(plan, run));
            }
            self.report(plan, result).await
        };
        let concurrency = environment.target.concurrency;
        let runs = if environment.clusters.is_shared() {
            concurrency.shared_runs
        } else {
            concurrency.clusters
        };
        let at_once =
            if concurrency.overlaps_waiting { runs * WAITING_PER_ACTIVE_RUN } else { runs };
        let failures = || Failures {
            findings: report.borrow().findings.len(),
            unconfirmed: report.borrow().unconfirmed_count(),
        };
        let all = futures::stream::iter(plans.iter().enumerate()).map(Ok);
        tokio::select! {
            done = all.try_for_each_concurrent(at_once, test) => done?,
            () = progress.update_forever(*deadline, environment.target.scenario.settings.patience, failures) => {}
        }
        Ok(results.into_inner())
    }

    async fn time_is_up(&self) {
        match self.reporting.deadline {
            Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
            None => pending().await,
        }
    }

    /// `None` if the plan was not tried to its end. One that has failed once always is.
    async fn test(&self, plan: &Plan) -> Option<PlanResult> {
        if self.ending() != Ending::Complete {
            return None;
        }
        let has_failed = Cell::new(false);
        let on_first_failure = |violation: &Violation| {
            has_failed.set(true);
            self.reporting.report.borrow_mut().add_unconfirmed(plan, violation);
        };
        let out_of_time = async {
            self.time_is_up().await;
            if has_failed.get() {
                pending::<()>().await;
            }
            self.ending.set(Ending::OutOfTime);
        };
        tokio::select! {
            biased;
            () = out_of_time => None,
            // Trouble with one plan's cluster is no reason to give up the others.
            result = self.tester.test(plan, on_first_failure) => {
                Some(result.unwrap_or_else(|error| PlanResult::NotJudged(format!("{error:#}"))))
            }
        }
    }

    async fn report(&self, plan: &Plan, result: PlanResult) -> Result<()> {
        let Reporting { report, progress, began, replay, chapter, .. } = self.reporting;
        let failure = match &result {
            PlanResult::Failed(violation, traces) => Some((violation.clone(), traces.failed_step)),
            _ => None,
        };
        let is_new = {
            let mut report = report.borrow_mut();
            let finding = report.add(plan, result, replay, chapter)?;
            if let Some(finding) = finding {
                self.print(&format!("Found {}: {}", finding.code, finding.message), finding);
            }
            finding.is_some()
        };
        progress.advance();
        if is_new || self.tester.is_replay {
            self.save_baseline(plan, failure.as_ref().map(|(violation, _)| violation))?;
        }
        let Some((violation, failed_step)) = failure.filter(|_| is_new) else { return Ok(()) };
        report.borrow_mut().first_finding.get_or_insert(began.elapsed());
        if self.tester.is_replay {
            return Ok(());
        }
        progress.print("  The hunt goes on, and looks for a smaller plan with this symptom.");
        let scenario = self.tester.environment.target.scenario;
        let shrunk = tokio::select! {
            biased;
            () = self.time_is_up() => None,
            // The plan as it stands is good enough if anything goes wrong here.
            shrunk = shrink(self.tester, scenario, plan, &violation.symptom, failed_step) => shrunk.unwrap_or(None),
        };
        let Some(Shrunk { plan: smaller, violation, traces }) = shrunk else { return Ok(()) };
        self.save_baseline(&smaller, Some(&violation))?;
        let mut report = report.borrow_mut();
        if let Some(finding) =
            report.replace_plan(plan, &smaller, violation, &traces, replay, chapter)?
        {
            self.print(&format!("Shrunk the plan for {}. Keep this one:", finding.code), finding);
        }
        Ok(())
    }

    fn print(&self, heading: &str, Finding { cause, page, replay, .. }: &Finding) {
        let lines = [
            heading.into(),
            format!("  {cause}"),
            format!("  page   {}", page.display()),
            format!("  again  {replay}"),
        ];
        lines.iter().for_each(|line| self.reporting.progress.print(line));
    }

    fn save_baseline(&self, plan: &Plan, violation: Option<&Violation>) -> Result<()> {
        let redactor = self.tester.environment.target.secrets.redactor();
        let text = self.tester.learned_for(plan).into_text(violation, &redactor);
        text.map_or(Ok(()), |text| self.reporting.report.borrow().save_baseline(plan, &text))
    }
}
