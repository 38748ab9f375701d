//! Tries one plan, and makes sure that what it finds is the fault's doing and comes again.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use anyhow::{Result, bail};
use tokio::sync::{Mutex, OnceCell};
use trace::{Trace, Verdict};

use crate::{
    judge::{Code, Control, Wrong},
    plan::{Kind, Plan},
    references::Field,
    run::{Role, Run},
};

/// A plan that has failed is run again up to this many times. A bug that shows in four runs of five
/// then escapes confirmation less than once in 600 hunts.
pub const CONFIRMATIONS: usize = 4;
/// A saved plan passes only if it survives this many runs.
const REPLAYS: usize = 3;

pub enum Outcome {
    /// The program came right, this long after the fault had ended.
    Survived(Duration),
    NeverFired,
    /// It has failed again. The traces are of that run, and of one with no race.
    Found(Wrong, Box<[Trace; 2]>),
    /// It failed with a symptom that another plan has been found to give.
    Again(Wrong),
    /// It failed, and then did not fail in the same way.
    Unrepeated(Wrong),
    /// The run says nothing about the fault, for this reason.
    Void(String),
}

/// A control, and its trace. `None` if the change could not be made, or all never came to rest.
type Controlled = Option<(Control, Trace)>;

pub struct Trials<'a> {
    field: &'a Field<'a>,
    /// The plan is a saved one, whose failure was confirmed when it was found.
    is_a_replay: bool,
    controls: RefCell<HashMap<String, Rc<OnceCell<Controlled>>>>,
    /// By symptom, whether it has been found. Its lock is held while a plan is played again.
    symptoms: RefCell<HashMap<String, Rc<Mutex<bool>>>>,
}

impl<'a> Trials<'a> {
    pub fn new(field: &'a Field<'a>, is_a_replay: bool) -> Self {
        Self { field, is_a_replay, controls: RefCell::default(), symptoms: RefCell::default() }
    }

    /// `has_failed` is called when the plan has failed once.
    pub async fn try_out(&self, plan: &Plan, has_failed: impl Fn(&Wrong)) -> Result<Outcome> {
        let calm = plan.without_the_race();
        let cell =
            calm.as_ref().map(|it| self.controls.borrow_mut().entry(it.id()).or_default().clone());
        let at_rest = match calm.as_ref().zip(cell.as_ref()) {
            Some((calm, cell)) => {
                cell.get_or_try_init(|| self.control(calm, Role::Control(calm))).await?.as_ref()
            }
            None => None,
        };
        if calm.is_some() && at_rest.is_none() {
            return Ok(Outcome::NeverFired);
        }
        let role = Role::Spoiled(plan, at_rest.map(|it| &it.0));
        let run = self.until_it_fails(role, if self.is_a_replay { REPLAYS } else { 1 }).await?;
        let first = match outcome_of(&run) {
            Ok(wrong) => wrong,
            Err(outcome) => return Ok(outcome),
        };
        has_failed(&first);

        let is_found = self.symptoms.borrow_mut().entry(first.symptom()).or_default().clone();
        let mut is_found = is_found.lock().await;
        if *is_found {
            return Ok(Outcome::Again(first));
        }
        // When a rival strikes can matter too. That seldom shows, so this control is played only now.
        let informed = match plan.kind() {
            Kind::RivalEdit | Kind::RivalDelete => self.control(plan, Role::Informed(plan)).await?,
            _ => None,
        };
        if let Some((control, _)) = &informed
            && let Err(survived @ Outcome::Survived(_)) = outcome_of(
                &self.until_it_fails(Role::Spoiled(plan, Some(control)), CONFIRMATIONS).await?,
            )
        {
            return Ok(survived);
        }
        let control = at_rest.or(informed.as_ref());
        let calm = control.map_or(&self.field.references[0].trace, |it| &it.1);
        if self.is_a_replay {
            return Ok(Outcome::Found(first, Box::new([run.trace, calm.clone()])));
        }
        let role = Role::Spoiled(plan, control.map(|it| &it.0));
        // A step that is given this long may change with no fault, which references are too short to show.
        let idle = Role::Idle(run.phases.len(), run.last_took);
        let (again, idle) = tokio::try_join!(self.confirm(role, &first), self.field.play(idle))?;
        if idle.wrong.is_some_and(|it| it.symptom() == first.symptom()) {
            return Ok(Outcome::Void(format!(
                "this happens in time with no fault too. {}",
                first.message
            )));
        }
        let Some((wrong, run)) = again else { return Ok(Outcome::Unrepeated(first)) };
        *is_found = true;
        Ok(Outcome::Found(wrong, Box::new([run.trace, calm.clone()])))
    }

    /// The first of up to `tries` runs that fails. Otherwise one that survived, if any did.
    async fn until_it_fails(&self, role: Role<'_>, tries: usize) -> Result<Run> {
        let mut kept = self.field.play(role).await?;
        for _ in 1..tries {
            if outcome_of(&kept).is_ok() {
                break;
            }
            let run = self.field.play(role).await?;
            if matches!(outcome_of(&run), Ok(_) | Err(Outcome::Survived(_))) {
                kept = run;
            }
        }
        Ok(kept)
    }

    /// A further run that fails in the same way as the `first`.
    async fn confirm(&self, role: Role<'_>, first: &Wrong) -> Result<Option<(Wrong, Run)>> {
        for _ in 0..CONFIRMATIONS {
            let run = self.field.play(role).await?;
            if let Ok(wrong) = outcome_of(&run)
                && wrong.symptom() == first.symptom()
            {
                return Ok(Some((wrong, run)));
            }
        }
        Ok(None)
    }

    async fn control(&self, calm: &Plan, role: Role<'_>) -> Result<Controlled> {
        let run = self.field.play(role).await?;
        if let Err(Outcome::Void(reason)) = outcome_of(&run)
            && run.trace.header.verdict == Verdict::Inconclusive
        {
            bail!("its control has no verdict: {reason}");
        }
        let view = |it: &crate::run::Phase| (self.field.norm.lens.view(&it.world), it.asserts_hold);
        let control = Control {
            phases: run.phases.iter().map(view).collect(),
            ends_the_scenario: run.rival.ends_the_scenario,
            drops_the_entry: run.rival.entry_was_dropped,
        };
        // A later step that cannot be played without the object is left out of both runs.
        let is_whole = self.field.phase_of(calm).is_some_and(|phase| phase < run.phases.len());
        Ok((run.fired && is_whole).then_some((control, run.trace)))
    }
}

/// What is wrong with the run by its fault's doing, or else how it came out.
fn outcome_of(run: &Run) -> Result<Wrong, Outcome> {
    let Some(finding) = run.trace.findings().next() else {
        return Err(if run.fired { Outcome::Survived(run.recovery) } else { Outcome::NeverFired });
    };
    if run.trace.header.verdict == Verdict::Inconclusive {
        return Err(Outcome::Void(finding.message.replace("The drill", "the run")));
    }
    if !run.fired {
        return Err(Outcome::Void(format!("it went wrong before the fault. {}", finding.message)));
    }
    // The lab's own findings here are floods.
    Ok(run.wrong.clone().unwrap_or_else(|| Wrong::new(Code::NeverRests, finding.message.clone())))
}
