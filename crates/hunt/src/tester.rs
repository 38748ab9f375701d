//! Tests a controller under one plan, a list of faults to inject. If the run fails, makes sure that
//! the fault was the cause, and that the failure repeats.
//!
//! A run is compared with reference runs, which have no fault. If a fault changes an object, the
//! run is also compared with a control run, which makes the same change with no race. A symptom is
//! a failure without its object names and values.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use anyhow::Result;
use explore::{
    Control, Plan, Symptom, Violation,
    confirm::{self, CONFIRMATIONS, RunOutcome},
};
use tokio::sync::{Mutex, OnceCell};
use trace::Trace;

use crate::{
    environment::Environment,
    oracle::{ControlBaseline, ControlPhase, Oracle},
    run::{Mode, Phase, RunRecord},
};

/// A saved plan passes only if the controller survives this many runs of it.
const REPLAYS: usize = 3;

pub enum PlanResult {
    /// The controller reached the right state, this long after the fault had ended.
    Survived(Duration),
    NeverFired,
    /// The run failed, and the failure repeated.
    Confirmed(Violation, Box<Comparison>),
    /// The run failed with a symptom that has been confirmed for another plan.
    Duplicate(Violation),
    /// The run failed, and later runs did not fail in the same way.
    Unconfirmed(Violation),
    /// The runs say nothing about the fault, for this reason.
    NotJudged(String),
}

pub struct Comparison {
    pub with_fault: Trace,
    pub without_race: Trace,
}

struct ControlRun {
    baseline: ControlBaseline,
    trace: Trace,
}

enum ControlResult {
    Completed(Box<ControlRun>),
    /// The plan's change could not be made.
    NeverFired,
    /// The control run itself failed, for this reason.
    Failed(String),
}

pub struct Tester<'a> {
    environment: &'a Environment<'a>,
    /// The plan is a saved one, whose failure was confirmed when it was found.
    is_replay: bool,
    /// The control runs, by the id of the control's plan. Several plans can share one.
    controls: RefCell<HashMap<String, Rc<OnceCell<ControlResult>>>>,
    /// Whether each symptom has been confirmed. The lock is held while a plan is being repeated, so
    /// that other plans with the same symptom wait for that result.
    symptoms: RefCell<HashMap<Symptom, Rc<Mutex<bool>>>>,
}

impl<'a> Tester<'a> {
    pub fn new(environment: &'a Environment<'a>, is_replay: bool) -> Self {
        Self { environment, is_replay, controls: RefCell::default(), symptoms: RefCell::default() }
    }

    pub async fn test(
        &self,
        plan: &Plan,
        on_first_failure: impl Fn(&Violation),
    ) -> Result<PlanResult> {
        let cell;
        let mut control = None;
        if let Some(control_plan) = plan.control(Control::AfterStep) {
            cell = self.controls.borrow_mut().entry(control_plan.id()).or_default().clone();
            match cell
                .get_or_try_init(|| self.run_control(&control_plan, Control::AfterStep))
                .await?
            {
                ControlResult::Completed(completed) => control = Some(&**completed),
                ControlResult::NeverFired => return Ok(PlanResult::NeverFired),
                ControlResult::Failed(reason) => {
                    let reason = format!("the plan's change also fails without the race. {reason}");
                    return Ok(PlanResult::NotJudged(reason));
                }
            }
        }
        let runs = if self.is_replay { REPLAYS } else { 1 };
        let (outcome, run) =
            confirm::until_decided(runs, async || self.run_plan(plan, control).await).await?;
        match outcome {
            RunOutcome::Survived(recovery) => Ok(PlanResult::Survived(recovery)),
            RunOutcome::NeverFired => Ok(PlanResult::NeverFired),
            RunOutcome::NotJudged(reason) => Ok(PlanResult::NotJudged(reason)),
            RunOutcome::Failed(violation) => {
                on_first_failure(&violation);
                self.investigate(plan, control, run, violation).await
            }
        }
    }

    /// Decides what to make of the `first` failure of a plan.
    async fn investigate(
        &self,
        plan: &Plan,
        control: Option<&ControlRun>,
        run: RunRecord,
        first: Violation,
    ) -> Result<PlanResult> {
        let is_confirmed =
            self.symptoms.borrow_mut().entry(first.symptom.clone()).or_default().clone();
        let mut is_confirmed = is_confirmed.lock().await;
        if *is_confirmed {
            return Ok(PlanResult::Duplicate(first));
        }
        // The right outcome can depend on when the other writer acts, with no race involved. That
        // is rare, so this control is run only after a failure.
        let mut timed_control = None;
        if let Some(control_plan) = plan.control(Control::WhileStopped)
            && let ControlResult::Completed(completed) =
                self.run_control(&control_plan, Control::WhileStopped).await?
        {
            let again = async || self.run_plan(plan, Some(&completed)).await;
            if let (RunOutcome::Survived(recovery), _) =
                confirm::until_decided(CONFIRMATIONS, again).await?
            {
                return Ok(match self.is_explained_by(&completed.baseline, &run, &first) {
                    true => PlanResult::Survived(recovery),
                    false => PlanResult::Unconfirmed(first),
                });
            }
            timed_control = Some(completed);
        }
        let control = control.or(timed_control.as_deref());
        let confirmed = |violation, run: RunRecord| {
            let without_race =
                control.map_or(&self.environment.references[0].trace, |it| &it.trace).clone();
            Ok(PlanResult::Confirmed(
                violation,
                Box::new(Comparison { with_fault: run.trace, without_race }),
            ))
        };
        if self.is_replay {
            return confirmed(first, run);
        }

        // A failing step lasts far longer than in a reference run, so time alone might be the
        // cause.
        let idle = Mode::Idle { phase: run.phases.len(), wait: run.last_phase_duration };
        let repeat = confirm::failure(&first, async || self.run_plan(plan, control).await);
        let (repeated, idle) = tokio::try_join!(repeat, self.environment.run(idle))?;
        let symptom = &repeated.as_ref().map_or(&first, |(violation, _)| violation).symptom;
        if idle.violation.is_some_and(|violation| violation.symptom == *symptom) {
            let reason =
                format!("this also happens with no fault, given enough time. {}", first.message);
            return Ok(PlanResult::NotJudged(reason));
        }
        let Some((violation, run)) = repeated else { return Ok(PlanResult::Unconfirmed(first)) };
        *is_confirmed = violation.symptom == first.symptom;
        confirmed(violation, run)
    }

    async fn run_plan(
        &self,
        plan: &Plan,
        control: Option<&ControlRun>,
    ) -> Result<(RunOutcome, RunRecord)> {
        let run = self
            .environment
            .run(Mode::Fault { plan, control: control.map(|it| &it.baseline) })
            .await?;
        Ok((run.outcome.clone(), run))
    }

    fn is_explained_by(
        &self,
        control: &ControlBaseline,
        run: &RunRecord,
        violation: &Violation,
    ) -> bool {
        let baseline = &self.environment.baseline;
        let oracle = Oracle {
            baseline,
            phase: run.phases.len(),
            fired: run.fired.clone(),
            control: Some(control),
        };
        oracle.control_explains(violation, &baseline.mask.snapshot(&run.final_state))
    }

    async fn run_control(&self, plan: &Plan, control: Control) -> Result<ControlResult> {
        let run = self.environment.run(Mode::Control { plan, control }).await?;
        let phase = |phase: &Phase| ControlPhase {
            snapshot: self.environment.baseline.mask.snapshot(&phase.state),
            asserts_hold: phase.asserts_hold,
        };
        let baseline = ControlBaseline {
            phases: run.phases.iter().map(phase).collect(),
            ends_the_scenario: run.side_effects.ends_the_workload.get(),
            drops_the_entry: run.side_effects.entry_was_dropped.get(),
        };
        // A later step may fail without the deleted object. It is then left out of both runs.
        let scenario = self.environment.target.scenario;
        let is_complete = (plan.faults().iter()).all(|fault| {
            scenario.workload.phase_of(fault.step).is_some_and(|phase| phase < run.phases.len())
        });
        let failure = run.trace.findings().next().map(|finding| finding.message.clone());
        Ok(match failure {
            Some(reason) if !is_complete || run.is_inconclusive => ControlResult::Failed(reason),
            _ if is_complete && run.fired.len() == plan.faults().len() => {
                ControlResult::Completed(Box::new(ControlRun { baseline, trace: run.trace }))
            }
            _ => ControlResult::NeverFired,
        })
    }
}
