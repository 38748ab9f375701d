//! How a plan came out, and which failures have been confirmed so far. A symptom is a failure without
//! its object names and values.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc, time::Duration};

use explore::{Symptom, Violation, confirm::RunOutcome};
use tokio::sync::{Mutex, OwnedMutexGuard};
use trace::Trace;

use crate::{run::RunRecord, state::Mask};

/// A saved plan passes only if the controller survives this many runs of it.
pub const REPLAYS: usize = 3;

pub enum PlanResult {
    /// The controller reached the right state, this long after the fault had ended.
    Survived(Duration, Rc<RunRecord>),
    NeverFired,
    /// The plan's steps are not valid input for the controller, for this reason.
    DoesNotApply(String),
    /// The run failed. For a whole test of a plan, the failure has also repeated.
    Failed(Violation, Box<Comparison>),
    /// The run failed with a symptom that has been confirmed for another plan.
    Duplicate(Violation),
    /// The run failed, and later runs did not fail in the same way.
    Unconfirmed(Violation),
    /// The runs say nothing about the fault, for this reason.
    NotJudged(String),
}

impl PlanResult {
    /// The result of a single `run`, with no confirmation.
    pub fn of_one_run(
        outcome: RunOutcome,
        run: Rc<RunRecord>,
        compare: impl FnOnce(&RunRecord) -> Box<Comparison>,
    ) -> Self {
        match outcome {
            RunOutcome::Survived(recovery) => Self::Survived(recovery, run),
            RunOutcome::Failed(violation) => Self::Failed(violation, compare(&run)),
            RunOutcome::NeverFired => Self::NeverFired,
            RunOutcome::NotJudged(reason) => Self::NotJudged(reason),
        }
    }
}

/// A run that failed, and the one that it was compared with.
pub struct Comparison {
    pub failing: Trace,
    pub usual: Trace,
    pub mask: Mask,
    pub failed_step: Option<u32>,
}

impl Comparison {
    pub fn of(failing: &RunRecord, usual: &Trace, mask: &Mask) -> Box<Self> {
        let (failed_step, failing) = (failing.last_step, failing.trace.clone());
        Box::new(Self { failing, usual: usual.clone(), mask: mask.clone(), failed_step })
    }
}

#[derive(Default)]
pub struct Symptoms(RefCell<HashMap<Symptom, Arc<Mutex<bool>>>>);

impl Symptoms {
    /// Whether `symptom` has been confirmed. Hold the guard while a plan is being repeated, so that
    /// other plans with the same symptom wait for that result.
    pub async fn lock(&self, symptom: &Symptom) -> OwnedMutexGuard<bool> {
        let is_confirmed = self.0.borrow_mut().entry(symptom.clone()).or_default().clone();
        is_confirmed.lock_owned().await
    }
}
