//! Chooses the plans (lists of faults to inject) for a hunt from several runs that had no fault, and
//! puts those that are likeliest to find a bug first.

use std::collections::BTreeMap;

use crate::{
    derive::{Derived, derive},
    faults::Kind,
    likeness::one_of_each,
    plan::Plan,
    recorded::FaultFreeRun,
};

/// The plans that more than half of the `runs` give, highest weight first. Each plan lowers the
/// weight of the later ones of its kind, so that a short search tries every kind.
pub fn derive_by_priority(runs: &[FaultFreeRun<'_>], kinds: &[Kind], seed: u64) -> Vec<Plan> {
    let kinds = Vec::from_iter(Kind::ALL.iter().copied().filter(|kind| kinds.contains(kind)));
    let mut by_id = BTreeMap::<String, (Derived, usize)>::new();
    for run in runs {
        for derived in (0..run.steps.len())
            .flat_map(|index| one_of_each(run, index, derive(run, index, &kinds)))
        {
            let (_, runs_with_it) = by_id.entry(derived.plan.id()).or_insert((derived, 0));
            *runs_with_it += 1;
        }
    }
    let mut plans = Vec::new();
    for (derived, count) in by_id.into_values().filter(|(_, count)| count * 2 > runs.len()) {
        plans.push(Derived { weight: derived.weight * (count * count) as f64, ..derived });
    }
    fastrand::Rng::with_seed(seed).shuffle(&mut plans);
    plans.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut divisors = BTreeMap::<Kind, f64>::new();
    for Derived { plan, weight, .. } in &mut plans {
        *weight /= *divisors.entry(plan.kind()).and_modify(|it| *it += 0.3).or_insert(1.0);
    }
    plans.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    plans.into_iter().map(|derived| derived.plan).collect()
}
