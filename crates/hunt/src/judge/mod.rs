//! Decides whether a run is wrong, from pictures alone.

use std::time::Duration;

use lab::Rule;
use trace::{EventId, history::Effect, text::clip};

use crate::{
    plan::{Fault, Plan, Target},
    state::{Difference, Key, Lens, Picture},
};

/// The ways in which a run can be wrong. The codes are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    ExtraCreate,
    ExtraDelete,
    StateDiffers,
    AssertFails,
    StepFails,
    EntryLost,
    TransitionMoved,
    NeverRests,
    KeepsExiting,
}

impl Code {
    /// The code, and what to look at.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ExtraCreate => ("extra-create", "What told it that there was none yet?"),
            Self::ExtraDelete => ("extra-delete", "What told it that this was no longer wanted?"),
            Self::StateDiffers => ("state-differs", "What would wake it to put this right?"),
            Self::AssertFails => ("assert-fails", "What did it go by when it last wrote this?"),
            Self::StepFails => ("step-fails", "What was the step waiting for?"),
            Self::EntryLost => ("entry-lost", "Which version was that write made from?"),
            Self::TransitionMoved => ("transition-moved", "Where does it take that time from?"),
            Self::NeverRests => ("never-rests", "Does each of its writes wake it for another?"),
            Self::KeepsExiting => ("keeps-exiting", "Its last lines are in the trace."),
        }
    }

    pub fn rule(self) -> Rule {
        Rule::new(self.words().0, self.words().1)
    }
}

#[derive(Clone, Debug)]
pub struct Wrong {
    pub code: Code,
    /// One sentence.
    pub message: String,
    pub differences: Vec<Difference>,
    /// The events in which it was seen.
    pub about: Vec<EventId>,
}

impl Wrong {
    pub fn new(code: Code, message: String) -> Self {
        Self { code, message, differences: Vec::new(), about: Vec::new() }
    }

    /// Plans that agree in this make one finding. It leaves out names and values, which tell one
    /// object from another and not one bug from another.
    pub fn symptom(&self) -> String {
        let place = self.differences.first().map(|first| {
            let kind = first.object.split(' ').next().unwrap_or_default();
            format!("{kind} {}", first.path)
        });
        let what_failed = || self.message.split(':').take(1).collect();
        format!("{} {}", self.code.words().0, place.unwrap_or_else(what_failed))
    }
}

/// What the references have shown of a run with no fault.
#[derive(Default)]
pub struct Norm {
    pub lens: Lens,
    /// At the end of each phase, with the highest tallies that any reference had.
    pub pictures: Vec<Picture>,
    /// The longest that each phase took.
    pub took: Vec<Duration>,
    /// A program that has been silent for this long is not about to act.
    pub hold: Duration,
    /// The watches that the program opens when it starts.
    pub watches: Vec<Target>,
}

/// A run with a rival's or a successor's change, and no race.
pub struct Control {
    /// At the end of each phase that it played, and whether the asserts held.
    pub phases: Vec<(Picture, bool)>,
    /// The rival deleted one of the scenario's own objects, on which later steps rest.
    pub ends_the_scenario: bool,
    /// The program takes the rival's entry off even when it can see it.
    pub drops_the_entry: bool,
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub norm: &'a Norm,
    pub phase: usize,
    /// The plan, once its fault has fired, and the phase in which it did.
    pub spoiled: Option<(&'a Plan, usize)>,
    pub control: Option<&'a Control>,
}

impl Judge<'_> {
    fn control(&self) -> Option<(&Control, &Picture, bool)> {
        let control = self.control.filter(|_| self.spoiled.is_some())?;
        control.phases.get(self.phase).map(|(picture, holds)| (control, picture, *holds))
    }

    /// `None` if the state is wrong, and else whether the step's asserts must hold as well.
    pub fn accepts(&self, found: &Picture) -> Option<bool> {
        match self.control() {
            Some((_, wanted, holds)) if self.unexplained(found, wanted).is_empty() => {
                Some(holds && found.objects == wanted.objects)
            }
            Some((control, ..)) if control.ends_the_scenario => None,
            _ => (found.objects == self.norm.pictures[self.phase].objects).then_some(true),
        }
    }

    fn unexplained<'p>(&self, found: &'p Picture, wanted: &'p Picture) -> Vec<&'p Key> {
        // With its owner deleted in the middle of a step, what outlives the owner may be as it was
        // before the step, or not yet made.
        let was_left_behind = |key: &Key| {
            let before = &self.norm.pictures[self.phase.saturating_sub(1)];
            self.control().is_some_and(|(control, ..)| control.ends_the_scenario)
                && !wanted.of(key).is_empty()
                && (found.of(key).is_empty() || found.of(key) == before.of(key))
        };
        found.unlike(wanted).into_iter().filter(|key| !was_left_behind(key)).collect()
    }

    /// How often objects of `key` are made and deleted if the fault does no harm.
    fn usual(&self, key: &Key) -> [usize; 2] {
        let count = |picture: &Picture| {
            picture.tallies.get(key).map_or([0; 2], |it| [it.made.len(), it.deleted.len()])
        };
        let plain = count(&self.norm.pictures[self.phase]);
        let control = self.control().map_or([0; 2], |(_, picture, _)| count(picture));
        [0, 1].map(|it| plain[it].max(control[it]))
    }

    /// How many more of each the fault explains, if the state comes right in the end.
    fn explained(&self, key: &Key, found: &Picture) -> [usize; 2] {
        let Some((plan, phase)) = self.spoiled else { return [0; 2] };
        let made_by =
            |phase: usize| self.norm.pictures[phase].tallies.get(key).map_or(0, |it| it.made.len());
        match &plan.fault {
            // Nobody can know whether that create happened. Only a drawn name can be a surplus.
            Fault::LoseReply { write } if write.effect == Some(Effect::Created) => {
                [usize::from(key.name.contains('*')); 2]
            }
            // What the step had made when its work was pulled away, it may have to make again.
            Fault::RivalDelete { .. } | Fault::Successor { .. } => {
                [1 + made_by(phase).saturating_sub(made_by(phase.saturating_sub(1))); 2]
            }
            // An old list hides objects, so it explains a surplus, and the removal of that surplus.
            Fault::TimeTravel { .. } => {
                let ([made, deleted], tally) = (self.usual(key), &found.tallies[key]);
                let surplus = tally.made.iter().skip(made);
                let removals = surplus.zip(tally.deleted.iter().skip(deleted));
                let in_order =
                    removals.take_while(|(made, deleted)| made < deleted || self.phase > phase);
                [tally.made.len(), in_order.count()]
            }
            _ => [0; 2],
        }
    }

    /// Whether something has been made or deleted more often than the plan explains.
    pub fn excess(&self, found: &Picture) -> Option<Wrong> {
        self.excess_over(found, |key| self.explained(key, found))
    }

    /// The earliest, since a wrong delete is often followed by a create that mends it.
    fn excess_over(
        &self,
        found: &Picture,
        explained: impl Fn(&Key) -> [usize; 2],
    ) -> Option<Wrong> {
        let mut all = Vec::new();
        for (key, tally) in &found.tallies {
            let (usual, explained) = (self.usual(key), explained(key));
            let sides = [
                (&tally.made, Code::ExtraCreate, "created"),
                (&tally.deleted, Code::ExtraDelete, "deleted"),
            ];
            for (side, (moments, code, done)) in sides.into_iter().enumerate() {
                let Some(moment) = moments.get(usual[side] + explained[side]) else { continue };
                let (wanted, found) = (usual[side], moments.len());
                let message = match wanted {
                    0 => format!("{key} was {done}, which with no race it is not."),
                    _ => format!(
                        "{key} was {done} {}, and with no race only {}.",
                        times(found),
                        times(wanted)
                    ),
                };
                let differences =
                    vec![Difference::in_number(key, &format!("(times {done})"), wanted, found)];
                all.push((moment, Wrong { code, message, differences, about: vec![moment.event] }));
            }
        }
        all.into_iter().min_by_key(|(moment, _)| *moment).map(|(_, wrong)| wrong)
    }

    /// What is wrong with a state that has had its time, if anything is.
    pub fn diagnose(&self, found: &Picture, step: &str) -> Option<Wrong> {
        if self.accepts(found).is_some() {
            return None;
        }
        let wanted = self.control().map_or(&self.norm.pictures[self.phase], |it| it.1);
        let mut keys = self.unexplained(found, wanted);
        // An object too many or too few is the likelier cause of a wrong field than its effect.
        keys.sort_by_key(|key| found.of(key).len() == wanted.of(key).len());
        let differences =
            Vec::from_iter(keys.iter().flat_map(|key| found.differences_from(wanted, key)));
        let has_a_surplus = keys.iter().any(|key| found.of(key).len() > wanted.of(key).len());
        if let Some(mut wrong) = self.excess_over(found, |_| [0; 2]).filter(|_| has_a_surplus) {
            wrong.differences.extend(differences);
            return Some(wrong);
        }
        let first @ Difference { object, path, .. } = differences.first()?;
        let [wanted, found] = first.sides().map(|it| clip(it, 60));
        let state = match (path.as_str(), found.as_str(), wanted.as_str()) {
            (Difference::NUMBER, "0", _) => format!("{object} stayed missing"),
            (Difference::NUMBER, _, "0") => format!("{object} was left behind"),
            (Difference::NUMBER, ..) => {
                format!("the number of {object} stayed {found}, and with no race is {wanted}")
            }
            _ => format!("{path} of {object} stayed {found}, and with no race is {wanted}"),
        };
        let message = format!("After {step}, {state}.");
        Some(Wrong { differences, ..Wrong::new(Code::StateDiffers, message) })
    }
}

fn times(count: usize) -> String {
    match count {
        1 => "once".into(),
        2 => "twice".into(),
        more => format!("{more} times"),
    }
}

#[cfg(test)]
mod tests;
