//! Derives plans (lists of faults to inject) from recorded runs of a controller that had no fault,
//! and puts the plans that are likeliest to find a bug first.

use std::collections::{BTreeMap, HashSet};

use trace::EventId;

use crate::{
    faults::Kind,
    plan::{Plan, PlannedFault},
    recorded::{FaultFreeRun, Traffic},
    selector::{NAMESPACE, RequestSelector},
};

pub struct Derived {
    pub plan: Plan,
    /// How often plans like this one find a bug, relative to others.
    weight: f64,
    /// The recorded request that triggers the fault, if the fault has such a trigger.
    pub(crate) request: Option<(EventId, RequestSelector)>,
}

/// The plans of these `kinds` for the step at `index` in `run.steps`. Each has one fault.
pub fn derive(run: &FaultFreeRun<'_>, index: usize, kinds: &[Kind]) -> Vec<Derived> {
    let step = run.step(index);
    let mut derived: Vec<Derived> = Vec::new();
    for candidate in kinds.iter().flat_map(|kind| kind.derive(&step)) {
        let plan = PlannedFault { step: step.recorded().number, fault: candidate.fault }.into();
        if !derived.iter().any(|earlier| earlier.plan == plan) {
            derived.push(Derived { plan, weight: candidate.weight, request: candidate.request });
        }
    }
    derived
}

/// The plans that more than half of the `runs` give, highest weight first. Each plan lowers the
/// weight of the later ones of its kind, so that a short search tries every kind.
pub fn derive_by_priority(runs: &[FaultFreeRun<'_>], kinds: &[Kind], seed: u64) -> Vec<Plan> {
    let kinds = Vec::from_iter(Kind::ALL.iter().copied().filter(|kind| kinds.contains(kind)));
    let mut by_id = BTreeMap::<String, (Derived, usize)>::new();
    for run in runs {
        for derived in (0..run.steps.len()).flat_map(|index| derive(run, index, &kinds)) {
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

/// The object names and label selectors that occur in every run. Each run comes with its namespace.
pub fn stable_names<'a>(runs: impl Iterator<Item = (&'a Traffic, &'a str)>) -> HashSet<String> {
    let names_in = |(traffic, namespace): (&Traffic, &str)| -> HashSet<String> {
        let requests = traffic.requests.iter().map(|(_, request)| request);
        let names =
            requests.flat_map(|it| [it.name.clone(), it.selector.replace(namespace, NAMESPACE)]);
        // A recorded request has a generated name as its prefix and an ellipsis.
        names.filter(|name| !name.ends_with('…')).collect()
    };
    runs.map(names_in).reduce(|common, next| &common & &next).unwrap_or_default()
}
