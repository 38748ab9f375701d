//! Tests a controller under each plan, with the reference runs and the control runs that plans share.
//! Those are made when the first plan needs them.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use anyhow::Result;
use explore::{Control, Kind, Symptom, Violation};
use tokio::sync::OnceCell;

use crate::{
    checker::{Checker, Effort},
    environment::Environment,
    plan::Plan,
    plan_result::{Comparison, PlanResult, Symptoms},
    reference::Reference,
    run::RunRecord,
    saved::Saved,
    scenario::Selection,
    trial::{ControlResult, ControlRun, Trial},
};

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
        let run = async || trial.run_control(Control::AfterStep).await.map(Rc::new);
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
}
