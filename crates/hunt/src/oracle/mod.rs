//! The test oracle: decides whether a run of a controller under injected faults went wrong, by
//! comparing snapshots of the cluster's state with those of runs that had no race. It needs no
//! cluster.
//!
//! Every run follows the same workload. A `Key` identifies an object across runs
//! by its kind, namespace and name, with `*` for the random part of a name.

pub mod health;
mod no_fault;

use std::{cell::Cell, time::Duration};

use explore::{Code, Difference, RequestSelector, Tolerance, Violation};
use serde::{Deserialize, Serialize};
use trace::text::clip;

pub use self::{
    health::{find, has_finished, health, lacks_pods},
    no_fault::{Authorship, FreshState, Judgement, NoFaultOracle, PhaseEnd},
};
use crate::state::{Counts, Key, Mask, Snapshot};

/// What the reference runs, which have no fault, have shown. A phase is the controller's start, or
/// one step of the scenario.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub mask: Mask,
    /// The state at the end of each phase, with the highest counts that any reference run had.
    pub snapshots: Vec<Snapshot>,
    /// The longest that each phase took.
    pub durations: Vec<Duration>,
    /// A controller that has changed nothing for this long is not about to act.
    pub idle_threshold: Duration,
    /// The watches that the controller opens when it starts.
    pub watches: Vec<RequestSelector>,
    /// Whether runs must pause between steps to match the reference runs, as with a controller that
    /// sorts objects by age. Otherwise a step begins as soon as the state is right.
    pub needs_pauses: Cell<bool>,
}

/// What a control run has shown. Some faults change an object, which alters the right outcome. A
/// control run makes the same change with no race.
#[derive(Clone, Serialize, Deserialize)]
pub struct ControlBaseline {
    /// The phases that the control run completed.
    pub phases: Vec<ControlPhase>,
    /// The change deleted one of the scenario's own objects, which the later steps need.
    pub ends_the_scenario: bool,
    /// The controller removes the annotation, finalizer or condition that the fault adds, even with
    /// no race.
    pub drops_the_entry: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ControlPhase {
    pub snapshot: Snapshot,
    pub asserts_hold: bool,
}

/// A fault that has fired, that is, taken effect.
#[derive(Clone, Copy)]
pub struct FiredFault {
    pub phase: usize,
    /// The extra creates and deletes that this fault excuses.
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Acceptance {
    Rejected,
    /// The state is right if the step's asserts also hold.
    IfAssertsHold,
    /// The state is that of a control run in which the asserts do not hold either.
    Accepted,
}

/// Judges one phase of one run.
pub struct Oracle<'a> {
    pub baseline: &'a Baseline,
    pub phase: usize,
    pub fired: Vec<FiredFault>,
    pub control: Option<&'a ControlBaseline>,
}

impl Oracle<'_> {
    /// The control run's result for this phase. `None` until a fault has fired.
    fn control_phase(&self) -> Option<&ControlPhase> {
        self.control.filter(|_| !self.fired.is_empty())?.phases.get(self.phase)
    }

    fn scenario_has_ended(&self) -> bool {
        self.control_phase().is_some() && self.control.is_some_and(|it| it.ends_the_scenario)
    }

    pub fn judge(&self, found: &Snapshot) -> Acceptance {
        match self.control_phase() {
            Some(control) if self.wrong_keys(found, &control.snapshot).is_empty() => {
                match control.asserts_hold && found.objects == control.snapshot.objects {
                    true => Acceptance::IfAssertsHold,
                    false => Acceptance::Accepted,
                }
            }
            _ if self.scenario_has_ended() => Acceptance::Rejected,
            _ if found.objects == self.baseline.snapshots[self.phase].objects => {
                Acceptance::IfAssertsHold
            }
            _ => Acceptance::Rejected,
        }
    }

    pub fn accepts(&self, found: &Snapshot) -> bool {
        self.judge(found) != Acceptance::Rejected
    }

    fn wrong_keys<'s>(&self, found: &'s Snapshot, wanted: &'s Snapshot) -> Vec<&'s Key> {
        // If an owner is deleted in the middle of a step, an object that outlives it may rightly be
        // as it was before the step, or not yet exist.
        let is_unfinished_work = |key: &Key| {
            let before = &self.baseline.snapshots[self.phase.saturating_sub(1)];
            self.scenario_has_ended()
                && !wanted.get(key).is_empty()
                && (found.get(key).is_empty() || found.get(key) == before.get(key))
        };
        found.differing_keys(wanted).into_iter().filter(|key| !is_unfinished_work(key)).collect()
    }

    /// How often objects of `key` are created and deleted with no race.
    fn usual_counts(&self, key: &Key) -> Counts {
        let plain = self.baseline.snapshots[self.phase].counts(key);
        let control = self.control_phase().map_or(plain, |it| it.snapshot.counts(key));
        Counts {
            created: plain.created.max(control.created),
            deleted: plain.deleted.max(control.deleted),
        }
    }

    /// How many more creates and deletes `fault` justifies, if the state comes right in the end.
    fn tolerated(&self, fault: FiredFault, key: &Key, found: &Snapshot) -> Counts {
        let both = |count| Counts { created: count, deleted: count };
        let created_by = |phase: usize| self.baseline.snapshots[phase].counts(key).created;
        match fault.tolerance {
            Tolerance::None => both(0),
            Tolerance::OneGeneratedName => both(key.name.contains('*').into()),
            Tolerance::RepeatedStep => both(
                1 + created_by(fault.phase)
                    .saturating_sub(created_by(fault.phase.saturating_sub(1))),
            ),
            Tolerance::HiddenObjects => {
                let (usual, lifecycle) = (self.usual_counts(key), &found.lifecycles[key]);
                let surplus = lifecycle.created.iter().skip(usual.created);
                let removals = surplus.zip(lifecycle.deleted.iter().skip(usual.deleted));
                // A delete that comes before the surplus object was created has removed a wanted
                // one.
                let of_surplus = removals
                    .take_while(|(created, deleted)| created < deleted || self.phase > fault.phase);
                Counts { created: lifecycle.created.len(), deleted: of_surplus.count() }
            }
        }
    }

    /// A create or a delete that neither the baseline nor the faults account for.
    pub fn extra_write(&self, found: &Snapshot) -> Option<Violation> {
        self.first_extra_write(found, &self.fired)
    }

    /// The earliest extra create or delete, because a wrong delete is often followed by a create
    /// that repairs it.
    fn first_extra_write(&self, found: &Snapshot, faults: &[FiredFault]) -> Option<Violation> {
        let mut all = Vec::new();
        for (key, lifecycle) in &found.lifecycles {
            let (usual, mut limit) = (self.usual_counts(key), self.usual_counts(key));
            for tolerated in faults.iter().map(|fault| self.tolerated(*fault, key, found)) {
                limit.created += tolerated.created;
                limit.deleted += tolerated.deleted;
            }
            for (code, verb, moments, usual, limit) in [
                (Code::ExtraCreate, "created", &lifecycle.created, usual.created, limit.created),
                (Code::ExtraDelete, "deleted", &lifecycle.deleted, usual.deleted, limit.deleted),
            ] {
                let Some(moment) = moments.get(limit) else { continue };
                let count = moments.len();
                let message = match usual {
                    0 => format!("{key} was {verb}, which does not happen without the race."),
                    _ => format!(
                        "{key} was {verb} {}, but only {} without the race.",
                        times(count),
                        times(usual)
                    ),
                };
                let difference =
                    Difference::in_count(key.to_string(), &format!("(times {verb})"), usual, count);
                let violation = Violation::in_object(code, &key.kind, vec![difference], message);
                all.push((moment, violation.at(moment.event)));
            }
        }
        all.into_iter().min_by_key(|(moment, _)| *moment).map(|(_, violation)| violation)
    }

    /// What is wrong with a state that has had its full time to converge, if anything is.
    pub fn diagnose(&self, found: &Snapshot, step: &str) -> Option<Violation> {
        if self.accepts(found) {
            return None;
        }
        let wanted =
            self.control_phase().map_or(&self.baseline.snapshots[self.phase], |it| &it.snapshot);
        let keys = self.wrong_keys(found, wanted);
        let of_key = |key: &&'_ Key| {
            found
                .differences_from(wanted, key)
                .into_iter()
                .map(|it| (key.kind.clone(), it))
                .collect::<Vec<_>>()
        };
        let mut differences = Vec::from_iter(keys.iter().flat_map(of_key));
        differences.sort_by_key(|(_, difference)| difference.seriousness());
        let (kinds, differences): (Vec<_>, Vec<_>) = differences.into_iter().unzip();
        let has_a_surplus = keys.iter().any(|key| found.get(key).len() > wanted.get(key).len());
        if let Some(mut violation) = self.first_extra_write(found, &[]).filter(|_| has_a_surplus) {
            violation.differences.extend(differences);
            return Some(violation);
        }
        let first @ Difference { object, path, .. } = differences.first()?;
        let [wanted, found] = first.values().map(|value| clip(value, 60));
        let state = match (path.as_str(), found.as_str(), wanted.as_str()) {
            (Difference::NUMBER, "0", _) => format!("{object} stayed missing"),
            (Difference::NUMBER, _, "0") => format!("{object} was left behind"),
            (Difference::NUMBER, ..) => {
                format!("the number of {object} stayed {found}, but is {wanted} without the race")
            }
            _ => format!("{path} of {object} stayed {found}, but is {wanted} without the race"),
        };
        let message = format!("After {step}, {state}.");
        Some(Violation::in_object(Code::StateDiffers, &kinds[0], differences, message))
    }

    /// Whether the control run shows that a run which ended in `found` with this violation was in
    /// fact correct.
    pub fn control_explains(&self, violation: &Violation, found: &Snapshot) -> bool {
        let Some(control) = self.control else { return false };
        match violation.code() {
            // The control run ended before this step, which cannot be run after such a change.
            _ if control.phases.len() <= self.phase => true,
            Code::StateDiffers => self.accepts(found),
            Code::ExtraCreate | Code::ExtraDelete => self.extra_write(found).is_none(),
            Code::EntryLost => control.drops_the_entry,
            Code::AssertFails => !control.phases[self.phase].asserts_hold,
            _ => false,
        }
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
mod no_fault_tests;
#[cfg(test)]
mod tests;
