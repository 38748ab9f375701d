//! Tries one plan, and makes sure that what it finds is the fault's doing and comes again.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use anyhow::Result;
use tokio::sync::{Mutex, OnceCell};
use trace::{Trace, Verdict};

use crate::{
    judge::{Code, Control, Judge, Wrong},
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

/// How a run with a plan's change and no race came out.
enum Controlled {
    /// The plan makes no change of its own.
    NotNeeded,
    Played(Box<(Control, Trace)>),
    /// The change could not be made.
    NeverFired,
    /// For this reason.
    Failed(String),
}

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
        let controlled = match calm.as_ref().zip(cell.as_ref()) {
            Some((calm, cell)) => {
                cell.get_or_try_init(|| self.control(calm, Role::Control(calm))).await?
            }
            None => &Controlled::NotNeeded,
        };
        let at_rest = match controlled {
            Controlled::NotNeeded => None,
            Controlled::Played(played) => Some(&**played),
            Controlled::NeverFired => return Ok(Outcome::NeverFired),
            Controlled::Failed(reason) => {
                return Ok(Outcome::Void(format!(
                    "its change goes wrong with no race too. {reason}"
                )));
            }
        };
        let role = Role::Spoiled(plan, at_rest.map(|it| &it.0));
        let run = match self.is_a_replay {
            true => self.until_it_survives(role, REPLAYS).await?,
            false => self.field.play(role).await?,
        };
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
            Kind::RivalEdit | Kind::RivalDelete => {
                match self.control(plan, Role::Informed(plan)).await? {
                    Controlled::Played(played) => Some(*played),
                    _ => None,
                }
            }
            _ => None,
        };
        if let Some((control, _)) = &informed
            && let Err(survived @ Outcome::Survived(_)) = outcome_of(
                &self.until_it_survives(Role::Spoiled(plan, Some(control)), CONFIRMATIONS).await?,
            )
        {
            let is_explained = self.is_explained_by(control, plan, &run, &first);
            return Ok(if is_explained { survived } else { Outcome::Unrepeated(first) });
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
        let symptom = again.as_ref().map_or(&first, |(wrong, _)| wrong).symptom();
        if idle.wrong.is_some_and(|it| it.symptom() == symptom) {
            return Ok(Outcome::Void(format!(
                "this happens in time with no fault too. {}",
                first.message
            )));
        }
        let Some((wrong, run)) = again else { return Ok(Outcome::Unrepeated(first)) };
        *is_found = symptom == first.symptom();
        Ok(Outcome::Found(wrong, Box::new([run.trace, calm.clone()])))
    }

    /// The run in which the program survives for the `times`th time, or the first that fails. If
    /// too many runs show neither, one of those.
    async fn until_it_survives(&self, role: Role<'_>, times: usize) -> Result<Run> {
        let (mut survived, mut undecided) = (0, 0);
        loop {
            let run = self.field.play(role).await?;
            match outcome_of(&run) {
                Ok(_) => return Ok(run),
                Err(Outcome::Survived(_)) => survived += 1,
                Err(_) => undecided += 1,
            }
            if survived == times || undecided == times {
                return Ok(run);
            }
        }
    }

    /// Whether the `run` that went `wrong` would have been right by `control`, as far as its state shows.
    fn is_explained_by(&self, control: &Control, plan: &Plan, run: &Run, wrong: &Wrong) -> bool {
        let (norm, spoiled) = (&self.field.norm, self.field.phase_of(plan).map(|it| (plan, it)));
        let judge = Judge { norm, phase: run.phases.len(), spoiled, control: Some(control) };
        let picture = norm.lens.view(&run.world);
        match wrong.code {
            // The control ended before the step that went wrong, which then cannot be played.
            _ if control.phases.len() <= run.phases.len() => true,
            Code::StateDiffers => judge.accepts(&picture).is_some(),
            Code::ExtraCreate | Code::ExtraDelete => judge.excess(&picture).is_none(),
            Code::EntryLost => control.drops_the_entry,
            _ => true,
        }
    }

    /// A further run that fails in the same way as the `first`, or as another of these.
    async fn confirm(&self, role: Role<'_>, first: &Wrong) -> Result<Option<(Wrong, Run)>> {
        let mut symptoms = HashSet::from([first.symptom()]);
        for _ in 0..CONFIRMATIONS {
            let run = self.field.play(role).await?;
            if let Ok(wrong) = outcome_of(&run)
                && !symptoms.insert(wrong.symptom())
            {
                return Ok(Some((wrong, run)));
            }
        }
        Ok(None)
    }

    async fn control(&self, calm: &Plan, role: Role<'_>) -> Result<Controlled> {
        let run = self.field.play(role).await?;
        let view = |it: &crate::run::Phase| (self.field.norm.lens.view(&it.world), it.asserts_hold);
        let control = Control {
            phases: run.phases.iter().map(view).collect(),
            ends_the_scenario: run.rival.ends_the_scenario,
            drops_the_entry: run.rival.entry_was_dropped,
        };
        // A later step that cannot be played without the object is left out of both runs.
        let is_whole = self.field.phase_of(calm).is_some_and(|phase| phase < run.phases.len());
        let failure = run.trace.findings().next().map(|it| it.message.clone());
        Ok(match failure {
            Some(reason) if !is_whole || run.trace.header.verdict == Verdict::Inconclusive => {
                Controlled::Failed(reason)
            }
            _ if run.fired && is_whole => Controlled::Played(Box::new((control, run.trace))),
            _ => Controlled::NeverFired,
        })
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
