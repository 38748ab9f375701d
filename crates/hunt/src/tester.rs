//! Tests a controller under one plan. If the run fails, makes sure that the plan was the cause, and
//! that the failure repeats.
//!
//! A run under faults is compared with reference runs, which have none. If a fault changes an
//! object, the run is also compared with a control run, which makes the same change with no race. A
//! symptom is a failure without its object names and values.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use anyhow::{Context, Result};
use explore::{
    Control, Kind, Symptom, Violation,
    confirm::{self, CONFIRMATIONS, RunOutcome},
};
use futures::future::try_join_all;
use tokio::sync::OnceCell;
use trace::Trace;

use crate::{
    checker::{Checker, Effort},
    environment::{Environment, Job},
    oracle::{ControlBaseline, ControlPhase, Oracle},
    plan::Plan,
    plan_result::{Comparison, PlanResult, REPLAYS, Symptoms},
    reference::Reference,
    run::{Mode, Phase, RunRecord},
    saved::Saved,
    scenario::Selection,
};

struct ControlRun {
    baseline: ControlBaseline,
    /// `None` if the run was made by an earlier hunt.
    trace: Option<Trace>,
}

enum ControlResult {
    Completed(Box<ControlRun>),
    /// The plan's change could not be made.
    NeverFired,
    /// The control run itself failed, for this reason.
    Failed(String),
}

/// The error is a reference run that failed.
pub type Recorded = Rc<Result<Reference, Box<RunRecord>>>;

/// Values that are computed once for each id, even if several plans ask at the same time.
type Cache<T> = RefCell<HashMap<String, Rc<OnceCell<T>>>>;

fn entry<T>(cache: &Cache<T>, id: String) -> Rc<OnceCell<T>> {
    cache.borrow_mut().entry(id).or_default().clone()
}

/// The plan for the control run of `plan` that most faults which need one can share.
fn control_of(plan: &Plan) -> Option<Plan> {
    let faults = plan.faults.as_ref()?.control(Control::AfterStep)?;
    Some(Plan { workload: plan.workload.clone(), faults: Some(faults) })
}

pub struct Tester<'a> {
    pub environment: &'a Environment<'a>,
    pub checker: Checker<'a>,
    /// The plan is a saved one, whose failure was confirmed when it was found.
    pub is_replay: bool,
    references: Cache<Recorded>,
    controls: Cache<Rc<ControlResult>>,
    symptoms: Symptoms,
}

/// A plan with faults, and what its runs are judged by.
#[derive(Clone, Copy)]
struct Trial<'t> {
    faults: &'t explore::Plan,
    reference: &'t Reference,
    control: Option<&'t ControlRun>,
    patience: Option<Duration>,
    /// Whether to pause between steps, even if the baseline is not known to need that.
    is_paced: bool,
}

impl Trial<'_> {
    fn job<'j>(&'j self, mode: Mode<'j>) -> Job<'j> {
        let Reference { workload, baseline, .. } = self.reference;
        let is_paced = self.is_paced || baseline.needs_pauses.get();
        Job { workload, mode, baseline: Some(baseline), patience: self.patience, is_paced }
    }

    fn compare(&self, failing: &RunRecord) -> Box<Comparison> {
        let usual =
            self.control.and_then(|it| it.trace.as_ref()).unwrap_or(&self.reference.runs[0].trace);
        Comparison::of(failing, usual, &self.reference.baseline.mask)
    }
}

impl<'a> Tester<'a> {
    pub fn new(environment: &'a Environment<'a>, is_replay: bool) -> Self {
        let (references, controls, symptoms) = Default::default();
        Self {
            environment,
            checker: Checker::new(environment),
            is_replay,
            references,
            controls,
            symptoms,
        }
    }

    pub async fn reference(&self, selection: &Selection) -> Result<Recorded> {
        self.reference_within(selection, None).await
    }

    async fn reference_within(
        &self,
        selection: &Selection,
        patience: Option<Duration>,
    ) -> Result<Recorded> {
        let record =
            async || Reference::record(self.environment, selection, patience).await.map(Rc::new);
        entry(&self.references, selection.id().unwrap_or_default())
            .get_or_try_init(record)
            .await
            .cloned()
    }

    /// What a later replay of `plan` can reuse.
    pub fn learned_for(&self, plan: &Plan) -> Saved {
        let reference = entry(&self.references, plan.workload.id().unwrap_or_default());
        let recorded = plan.faults.as_ref().and(reference.get());
        let baseline = recorded.and_then(|it| Some(it.as_ref().as_ref().ok()?.baseline.clone()));
        let control =
            control_of(plan).and_then(|it| match &**entry(&self.controls, it.id()).get()? {
                ControlResult::Completed(run) => Some(run.baseline.clone()),
                _ => None,
            });
        Saved { survey: self.environment.survey(), baseline, control }
    }

    /// Judges `plan` by what was `saved`, if the controller still matches that with no fault.
    pub async fn adopt(&self, plan: &Plan, saved: Saved) -> Result<bool> {
        let Some(baseline) = saved.baseline else { return self.checker.matches_survey(plan).await };
        let Some(reference) = Reference::check(self.environment, &plan.workload, baseline).await?
        else {
            return Ok(false);
        };
        _ = entry(&self.references, plan.workload.id().unwrap_or_default())
            .set(Rc::new(Ok(reference)));
        if let Some((control, baseline)) = control_of(plan).zip(saved.control) {
            let run = Box::new(ControlRun { baseline, trace: None });
            _ = entry(&self.controls, control.id()).set(Rc::new(ControlResult::Completed(run)));
        }
        Ok(true)
    }

    /// The plans that add a second fault to `plan`, which the controller survived in `run`.
    pub fn derive_pairs(&self, plan: &Plan, run: &RunRecord, kinds: &[Kind]) -> Vec<Plan> {
        let reference = entry(&self.references, plan.workload.id().unwrap_or_default());
        let (Some(Ok(reference)), Some(first)) = (reference.get().map(|it| &**it), &plan.faults)
        else {
            return Vec::new();
        };
        let pairs = reference.derive_pairs(first, run, kinds).into_iter();
        pairs.map(|pair| Plan { workload: plan.workload.clone(), faults: Some(pair) }).collect()
    }

    pub async fn test(
        &self,
        plan: &Plan,
        on_first_failure: impl Fn(&Violation),
    ) -> Result<PlanResult> {
        if plan.faults.is_none() {
            return self.checker.test(plan, self.is_replay, on_first_failure).await;
        }
        let test = async |trial: Trial<'_>| {
            let until_decided =
                |runs| confirm::until_decided(runs, async || self.run_plan(trial).await);
            let mut runs = try_join_all(
                (0..if self.is_replay { REPLAYS } else { 1 }).map(|_| until_decided(1)),
            )
            .await?;
            runs.sort_by_key(|(outcome, _)| match outcome {
                RunOutcome::Survived(_) => 0,
                RunOutcome::NeverFired | RunOutcome::NotJudged(_) => 1,
                RunOutcome::Failed(_) => 2,
            });
            let survived =
                runs.iter().filter(|(it, _)| matches!(it, RunOutcome::Survived(_))).count();
            let (outcome, run) = match runs.pop().context("there was no run")? {
                (RunOutcome::NeverFired | RunOutcome::NotJudged(_), _) if survived > 0 => {
                    until_decided(REPLAYS).await?
                }
                worst => worst,
            };
            match outcome {
                RunOutcome::Survived(recovery) => Ok(PlanResult::Survived(recovery, run.into())),
                RunOutcome::NeverFired => Ok(PlanResult::NeverFired),
                RunOutcome::NotJudged(reason) => Ok(PlanResult::NotJudged(reason)),
                RunOutcome::Failed(violation) => {
                    on_first_failure(&violation);
                    // Pauses keep the pace of the steps from being the cause of a confirmed failure.
                    self.investigate(Trial { is_paced: true, ..trial }, run, violation).await
                }
            }
        };
        let test_at_the_right_pace = async |trial: Trial<'_>| {
            let needs_pauses = &trial.reference.baseline.needs_pauses;
            match (needs_pauses.get(), test(trial).await?) {
                (false, PlanResult::NotJudged(_) | PlanResult::Unconfirmed(_))
                    if needs_pauses.get() =>
                {
                    test(trial).await
                }
                (_, result) => Ok(result),
            }
        };
        self.with_trial(plan, None, test_at_the_right_pace).await
    }

    /// Runs `plan` once, and returns its failure if that has this `symptom`.
    pub async fn fails_with(
        &self,
        plan: &Plan,
        symptom: &Symptom,
        patience: Option<Duration>,
    ) -> Result<Option<(Violation, Comparison)>> {
        let once = async |trial: Trial<'_>| {
            let (outcome, run) = self.run_plan(trial).await?;
            Ok(PlanResult::of_one_run(outcome, run.into(), |run| trial.compare(run)))
        };
        let result = match (&plan.faults, patience) {
            (Some(_), _) => self.with_trial(plan, patience, once).await?,
            (None, Some(_)) => self.checker.run(plan, Effort::FirstTry).await?,
            (None, None) => self.checker.run(plan, Effort::Full).await?,
        };
        Ok(match result {
            PlanResult::Failed(violation, traces) if violation.symptom == *symptom => {
                Some((violation, *traces))
            }
            _ => None,
        })
    }

    /// Makes the reference runs and the control run that `plan` needs, and then calls `test`.
    async fn with_trial(
        &self,
        plan: &Plan,
        patience: Option<Duration>,
        test: impl AsyncFnOnce(Trial<'_>) -> Result<PlanResult>,
    ) -> Result<PlanResult> {
        let recorded = self.reference_within(&plan.workload, patience).await?;
        let (Ok(reference), Some(faults)) = (&*recorded, &plan.faults) else {
            return Ok(PlanResult::NotJudged("its steps fail with no fault.".into()));
        };
        let trial = Trial { faults, reference, control: None, patience, is_paced: false };
        let Some(control_plan) = control_of(plan) else { return test(trial).await };
        let run = async || self.run_control(trial, Control::AfterStep).await.map(Rc::new);
        match &**entry(&self.controls, control_plan.id()).get_or_try_init(run).await? {
            ControlResult::Completed(control) => {
                test(Trial { control: Some(control), ..trial }).await
            }
            ControlResult::NeverFired => Ok(PlanResult::NeverFired),
            ControlResult::Failed(reason) => Ok(PlanResult::NotJudged(format!(
                "the plan's change also fails without the race. {reason}"
            ))),
        }
    }

    /// Decides what to make of the `first` failure of a plan.
    async fn investigate(
        &self,
        trial: Trial<'_>,
        run: RunRecord,
        first: Violation,
    ) -> Result<PlanResult> {
        let mut is_confirmed = self.symptoms.lock(&first.symptom).await;
        if *is_confirmed {
            return Ok(PlanResult::Duplicate(first));
        }
        // The right outcome can depend on when the other writer acts, with no race involved. That
        // is rare, so this control is run only after a failure.
        let mut timed_control = None;
        if trial.faults.control(Control::WhileStopped).is_some()
            && let ControlResult::Completed(completed) =
                self.run_control(trial, Control::WhileStopped).await?
        {
            let again = async || self.run_plan(Trial { control: Some(&completed), ..trial }).await;
            if let (RunOutcome::Survived(recovery), survived) =
                confirm::until_decided(CONFIRMATIONS, again).await?
            {
                let baseline = &trial.reference.baseline;
                let (phase, fired) = (run.phases.len(), run.fired.clone());
                let oracle = Oracle { baseline, phase, fired, control: Some(&completed.baseline) };
                return Ok(
                    match oracle.control_explains(&first, &baseline.mask.snapshot(&run.final_state))
                    {
                        true => PlanResult::Survived(recovery, survived.into()),
                        false => PlanResult::Unconfirmed(first),
                    },
                );
            }
            timed_control = Some(completed);
        }
        let trial = Trial { control: trial.control.or(timed_control.as_deref()), ..trial };
        if self.is_replay {
            return Ok(PlanResult::Failed(first, trial.compare(&run)));
        }

        // A failing step lasts far longer than in a reference run, so time alone might be the
        // cause.
        let idle = Mode::Idle { phase: run.phases.len(), wait: run.last_phase_duration };
        let repeat = confirm::failure(&first, async || self.run_plan(trial).await);
        let (repeated, idle) = tokio::try_join!(repeat, self.environment.run(trial.job(idle)))?;
        let symptom = &repeated.as_ref().map_or(&first, |(violation, _)| violation).symptom;
        if idle.violation.is_some_and(|violation| violation.symptom == *symptom) {
            let reason =
                format!("this also happens with no fault, given enough time. {}", first.message);
            return Ok(PlanResult::NotJudged(reason));
        }
        let Some((violation, run)) = repeated else { return Ok(PlanResult::Unconfirmed(first)) };
        *is_confirmed = violation.symptom == first.symptom;
        Ok(PlanResult::Failed(violation, trial.compare(&run)))
    }

    async fn run_plan(&self, trial: Trial<'_>) -> Result<(RunOutcome, RunRecord)> {
        let mode =
            Mode::Fault { plan: trial.faults, control: trial.control.map(|it| &it.baseline) };
        let run = self.environment.run(trial.job(mode)).await?;
        if run.violation.is_some() && run.fired.is_empty() && trial.patience.is_none() {
            trial.reference.baseline.needs_pauses.set(true);
        }
        Ok((run.outcome.clone(), run))
    }

    async fn run_control(&self, trial: Trial<'_>, control: Control) -> Result<ControlResult> {
        let (plan, reference) =
            (&trial.faults.control(control).context("it needs no control")?, trial.reference);
        let run = self
            .environment
            .run(Job {
                patience: None,
                is_paced: true,
                ..trial.job(Mode::Control { plan, control })
            })
            .await?;
        let phase = |phase: &Phase| ControlPhase {
            snapshot: reference.baseline.mask.snapshot(&phase.state),
            asserts_hold: phase.asserts_hold,
        };
        let baseline = ControlBaseline {
            phases: run.phases.iter().map(phase).collect(),
            ends_the_scenario: run.side_effects.ends_the_workload.get(),
            drops_the_entry: run.side_effects.entry_was_dropped.get(),
        };
        // A later step may fail without the deleted object. It is then left out of both runs.
        let is_complete = (plan.faults().iter()).all(|fault| {
            reference.workload.phase_of(fault.step).is_some_and(|phase| phase < run.phases.len())
        });
        let failure = run.trace.findings().next().map(|finding| finding.message.clone());
        Ok(match failure {
            Some(reason) if !is_complete || run.is_inconclusive => ControlResult::Failed(reason),
            _ if is_complete && run.fired.len() == plan.faults().len() => {
                ControlResult::Completed(Box::new(ControlRun { baseline, trace: Some(run.trace) }))
            }
            _ => ControlResult::NeverFired,
        })
    }
}
