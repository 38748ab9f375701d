//! Runs a controller under one plan of faults. If the run fails, makes sure that the faults were the
//! cause, and that the failure repeats.
//!
//! The run is compared with reference runs, which have no fault. If a fault changes an object, it is
//! also compared with a control run, which makes the same change with no race.

use std::time::Duration;

use anyhow::{Context, Result};
use explore::{
    Control, Violation,
    confirm::{self, CONFIRMATIONS, RunOutcome},
};
use futures::future::try_join_all;
use trace::Trace;

use crate::{
    environment::{Environment, Job},
    oracle::{ControlBaseline, ControlPhase, Oracle},
    plan_result::{Comparison, PlanResult, REPLAYS, Symptoms},
    reference::Reference,
    run::{Mode, Phase, RunRecord},
};

pub struct ControlRun {
    pub baseline: ControlBaseline,
    /// `None` if the run was made by an earlier hunt.
    pub trace: Option<Trace>,
}

pub enum ControlResult {
    Completed(Box<ControlRun>),
    /// The plan's change could not be made.
    NeverFired,
    /// The control run itself failed, for this reason.
    Failed(String),
}

/// A plan with faults, and what its runs are judged by.
#[derive(Clone, Copy)]
pub struct Trial<'t> {
    pub environment: &'t Environment<'t>,
    pub faults: &'t explore::Plan,
    pub reference: &'t Reference,
    pub control: Option<&'t ControlRun>,
    pub patience: Option<Duration>,
    /// Whether to pause between steps, even if the baseline is not known to need that.
    pub is_paced: bool,
}

impl Trial<'_> {
    fn job<'j>(&'j self, mode: Mode<'j>) -> Job<'j> {
        let Reference { workload, baseline, .. } = self.reference;
        let is_paced = self.is_paced || baseline.needs_pauses.get();
        Job { workload, mode, baseline: Some(baseline), patience: self.patience, is_paced }
    }

    pub fn compare(&self, failing: &RunRecord) -> Box<Comparison> {
        let usual =
            self.control.and_then(|it| it.trace.as_ref()).unwrap_or(&self.reference.runs[0].trace);
        Comparison::of(failing, usual, &self.reference.baseline.mask)
    }

    /// Tests the plan, and tests it again if runs have meanwhile been found to need pauses.
    pub async fn test(
        self,
        symptoms: &Symptoms,
        is_replay: bool,
        on_first_failure: &impl Fn(&Violation),
    ) -> Result<PlanResult> {
        let needs_pauses = &self.reference.baseline.needs_pauses;
        loop {
            let trial = Self { is_paced: needs_pauses.get(), ..self };
            let result = match if is_replay { trial.replay().await? } else { trial.run().await? } {
                (RunOutcome::Failed(violation), run) => {
                    on_first_failure(&violation);
                    trial.investigate(run, violation, symptoms, is_replay).await?
                }
                (outcome, run) => {
                    PlanResult::of_one_run(outcome, run.into(), |run| trial.compare(run))
                }
            };
            let is_undecided =
                matches!(result, PlanResult::NotJudged(_) | PlanResult::Unconfirmed(_));
            if !is_undecided || needs_pauses.get() == trial.is_paced {
                return Ok(result);
            }
        }
    }

    /// Runs a saved plan several times at once, and returns the worst run.
    async fn replay(self) -> Result<(RunOutcome, RunRecord)> {
        let mut runs = try_join_all([(); REPLAYS].map(|()| self.run())).await?;
        runs.sort_by_key(|(outcome, _)| match outcome {
            RunOutcome::Survived(_) => 0,
            RunOutcome::NeverFired | RunOutcome::NotJudged(_) => 1,
            RunOutcome::Failed(_) => 2,
        });
        let has_survived = matches!(runs[0].0, RunOutcome::Survived(_));
        match runs.pop().context("there was no run")? {
            (RunOutcome::NeverFired | RunOutcome::NotJudged(_), _) if has_survived => {
                confirm::until_decided(REPLAYS, async || self.run().await).await
            }
            worst => Ok(worst),
        }
    }

    /// Decides what to make of the `first` failure of a plan.
    async fn investigate(
        self,
        run: RunRecord,
        first: Violation,
        symptoms: &Symptoms,
        is_replay: bool,
    ) -> Result<PlanResult> {
        let mut is_confirmed = symptoms.lock(&first.symptom).await;
        if *is_confirmed {
            return Ok(PlanResult::Duplicate(first));
        }
        let (was_paced, needs_pauses) = (self.is_paced, &self.reference.baseline.needs_pauses);
        if needs_pauses.get() && !was_paced {
            return Ok(PlanResult::Unconfirmed(first));
        }
        // Pauses keep the pace of the steps from being the cause of a confirmed failure.
        let trial = Trial { is_paced: true, ..self };
        // The right outcome can depend on when the other writer acts, with no race involved. That
        // is rare, so this control is run only after a failure.
        let mut timed_control = None;
        if trial.faults.control(Control::WhileStopped).is_some()
            && let ControlResult::Completed(completed) =
                trial.run_control(Control::WhileStopped).await?
        {
            let again = async || Trial { control: Some(&completed), ..trial }.run().await;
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
                        false if is_replay => PlanResult::Failed(first, trial.compare(&run)),
                        false => PlanResult::Unconfirmed(first),
                    },
                );
            }
            timed_control = Some(completed);
        }
        let trial = Trial { control: trial.control.or(timed_control.as_deref()), ..trial };
        if is_replay {
            return Ok(PlanResult::Failed(first, trial.compare(&run)));
        }

        // A failing step lasts far longer than in a reference run, so time alone might be the
        // cause.
        let idle = Mode::Idle { phase: run.phases.len(), wait: run.last_phase_duration };
        let repeat = confirm::failure(&first, async || trial.run().await);
        let (repeated, idle) = tokio::try_join!(repeat, self.environment.run(trial.job(idle)))?;
        let symptom = &repeated.as_ref().map_or(&first, |(violation, _)| violation).symptom;
        if idle.violation.is_some_and(|violation| violation.symptom == *symptom) {
            let reason =
                format!("this also happens with no fault, given enough time. {}", first.message);
            return Ok(PlanResult::NotJudged(reason));
        }
        let Some((violation, run)) = repeated else {
            if !was_paced && trial.fails_without_pauses().await? {
                needs_pauses.set(true);
            }
            return Ok(PlanResult::Unconfirmed(first));
        };
        *is_confirmed = violation.symptom == first.symptom;
        Ok(PlanResult::Failed(violation, trial.compare(&run)))
    }

    /// Whether a run with no fault can fail just because its steps follow each other quickly.
    async fn fails_without_pauses(self) -> Result<bool> {
        let mode = Mode::Idle { phase: self.reference.workload.steps.len(), wait: Duration::ZERO };
        let job = Job { is_paced: false, ..self.job(mode) };
        let runs = try_join_all([(); CONFIRMATIONS].map(|()| self.environment.run(job))).await?;
        Ok(runs.iter().any(|run| run.violation.is_some()))
    }

    pub async fn run(self) -> Result<(RunOutcome, RunRecord)> {
        let mode = Mode::Fault { plan: self.faults, control: self.control.map(|it| &it.baseline) };
        let run = self.environment.run(self.job(mode)).await?;
        if run.violation.is_some() && run.fired.is_empty() && self.patience.is_none() {
            self.reference.baseline.needs_pauses.set(true);
        }
        Ok((run.outcome.clone(), run))
    }

    pub async fn run_control(self, control: Control) -> Result<ControlResult> {
        let (plan, reference) =
            (&self.faults.control(control).context("it needs no control")?, self.reference);
        let run = self
            .environment
            .run(Job {
                patience: None,
                is_paced: true,
                ..self.job(Mode::Control { plan, control })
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
