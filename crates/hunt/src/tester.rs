//! Tests a controller under each plan, with the reference runs and the control runs that plans share.
//! Those are made when the first plan needs them.

use std::{rc::Rc, time::Duration};

use anyhow::Result;
use explore::{Control, Kind, Symptom, Violation};

use crate::{
    checker::{Checker, Effort},
    environment::Environment,
    once_map::OnceMap,
    plan::Plan,
    plan_result::{Comparison, PlanResult, Symptoms},
    reference::Reference,
    run::RunRecord,
    saved::Saved,
    scenario::Selection,
    trial::{ControlResult, ControlRun, Trial},
};

/// The error is a reference run that failed.
pub type Recorded = Result<Reference, Box<RunRecord>>;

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
    /// By the id of the selection.
    references: OnceMap<Option<String>, Recorded>,
    /// By the id of the control run's plan.
    controls: OnceMap<String, ControlResult>,
    symptoms: Symptoms,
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

    pub async fn reference(&self, selection: &Selection) -> Result<Rc<Recorded>> {
        self.reference_within(selection, None).await
    }

    async fn reference_within(
        &self,
        selection: &Selection,
        patience: Option<Duration>,
    ) -> Result<Rc<Recorded>> {
        let record = async || Reference::record(self.environment, selection, patience).await;
        let recorded = self.references.get_or_compute(selection.id(), record).await?;
        // The runs may still pass for a caller that has more patience.
        if patience.is_some() && recorded.is_err() {
            self.references.remove(&selection.id());
        }
        Ok(recorded)
    }

    /// What a later replay of `plan` can reuse.
    pub fn learned_for(&self, plan: &Plan) -> Saved {
        let recorded = plan.faults.as_ref().and(self.references.get(&plan.workload.id()));
        let baseline = match recorded.as_deref() {
            Some(Ok(reference)) => Some(reference.baseline.clone()),
            _ => None,
        };
        let control = match control_of(plan).and_then(|it| self.controls.get(&it.id())).as_deref() {
            Some(ControlResult::Completed(run)) => Some(run.baseline.clone()),
            _ => None,
        };
        Saved { survey: self.environment.survey(), baseline, control }
    }

    /// Judges `plan` by what was `saved`, if the controller still matches that with no fault.
    pub async fn adopt(&self, plan: &Plan, saved: Saved) -> Result<bool> {
        let Some(baseline) = saved.baseline else { return self.checker.matches_survey(plan).await };
        let Some(reference) = Reference::check(self.environment, &plan.workload, baseline).await?
        else {
            return Ok(false);
        };
        self.references.insert(plan.workload.id(), Ok(reference));
        if let Some((control, baseline)) = control_of(plan).zip(saved.control) {
            let run = Box::new(ControlRun { baseline, trace: None });
            self.controls.insert(control.id(), ControlResult::Completed(run));
        }
        Ok(true)
    }

    /// The plans that add a second fault to `plan`, which the controller survived in `run`.
    pub fn derive_pairs(&self, plan: &Plan, run: &RunRecord, kinds: &[Kind]) -> Vec<Plan> {
        let recorded = self.references.get(&plan.workload.id());
        let (Some(Ok(reference)), Some(first)) = (recorded.as_deref(), &plan.faults) else {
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
            trial.test(&self.symptoms, self.is_replay, &on_first_failure).await
        };
        self.with_trial(plan, None, test).await
    }

    /// Runs `plan` once, and returns its failure if that has this `symptom`.
    pub async fn fails_with(
        &self,
        plan: &Plan,
        symptom: &Symptom,
        patience: Option<Duration>,
    ) -> Result<Option<(Violation, Comparison)>> {
        let once = async |trial: Trial<'_>| {
            let (outcome, run) = trial.run().await?;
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
        let trial = Trial {
            environment: self.environment,
            faults,
            reference,
            control: None,
            patience,
            is_paced: false,
        };
        let Some(control_plan) = control_of(plan) else { return test(trial).await };
        let run = async || trial.run_control(Control::AfterStep).await;
        match &*self.controls.get_or_compute(control_plan.id(), run).await? {
            ControlResult::Completed(control) => {
                test(Trial { control: Some(control), ..trial }).await
            }
            ControlResult::NeverFired => Ok(PlanResult::NeverFired),
            ControlResult::Failed(reason) => Ok(PlanResult::NotJudged(format!(
                "the plan's change also fails without the race. {reason}"
            ))),
        }
    }
}
