//! Derives plans with two faults, from a run in which the controller survived the first.
//!
//! Most pairs of faults do not interact, and are as harmless as each alone. So a second fault is
//! used only where the first matters: while that is in force, or at a request that it has caused.

use trace::{Event, EventKind};

use crate::{
    derive::{Derived, derive},
    faults::{Kind, Timing},
    likeness::one_of_each,
    plan::{Plan, PlannedFault},
    recorded::FaultFreeRun,
};

/// `run` is the run with the `first` fault, and `events` is its record. `usual` are runs with none.
pub fn derive_pairs(
    first: &PlannedFault,
    run: &FaultFreeRun<'_>,
    events: &[Event],
    usual: &[FaultFreeRun<'_>],
    kinds: &[Kind],
) -> Vec<Plan> {
    let Some(first_step) = run.steps.iter().position(|step| step.number == first.step) else {
        return Vec::new();
    };
    let fired = events.iter().position(|it| matches!(it.kind, EventKind::FaultFired { .. }));
    let lifted = events.iter().rposition(|it| matches!(it.kind, EventKind::FaultLifted { .. }));
    // A fault that changes an object would need a control run in which the first one happens too.
    let kinds =
        Vec::from_iter(kinds.iter().copied().filter(|it| it.properties().controls.is_empty()));
    let is_after_its_step = first.fault.kind().properties().timing == Timing::AfterStep;

    let mut plans = Vec::new();
    for index in first_step + usize::from(is_after_its_step)..run.steps.len() {
        let known = Vec::from_iter(usual.iter().flat_map(|run| derive(run, index, &kinds)));
        let mut seconds = derive(run, index, &kinds);
        seconds.retain(|Derived { plan, request, .. }| {
            let Some((request, _)) = request else { return false };
            let is_counted = plan.last().fault.selectors().iter().any(|it| it.nth.is_some());
            let is_new = !known.iter().any(|it| it.plan == *plan);
            Some(*request) > fired && (is_new || (is_counted && Some(*request) < lifted))
        });
        let pair = |second: Derived| Plan::new(vec![first.clone(), second.plan.last().clone()]);
        plans.extend(one_of_each(run, index, seconds).into_iter().filter_map(pair));
    }
    plans
}
