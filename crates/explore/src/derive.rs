//! Derives plans (lists of faults to inject) from recorded runs of a controller that had no fault.

use std::collections::HashSet;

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
    pub(crate) weight: f64,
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
