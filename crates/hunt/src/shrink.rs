//! Shrinks a failing plan to the fewest faults and steps that still show the same failure.

use std::time::Duration;

use anyhow::Result;
use explore::{Symptom, Violation};

use crate::{
    plan::Plan,
    plan_result::Comparison,
    scenario::{Sample, Scenario, Selection},
    tester::Tester,
};

/// How long a trial waits for the controller. The result is then run with the full `patience`.
const TRIAL_PATIENCE: Duration = Duration::from_secs(5);
const MAX_TRIALS: usize = 12;

pub struct Shrunk {
    pub plan: Plan,
    pub violation: Violation,
    pub traces: Comparison,
}

/// `failed_step` is the step in which `plan` failed. Returns `None` if nothing can be left out.
pub async fn shrink(
    tester: &Tester<'_>,
    scenario: &Scenario,
    plan: &Plan,
    symptom: &Symptom,
    failed_step: Option<u32>,
) -> Result<Option<Shrunk>> {
    let mut steps = numbers(scenario, &plan.workload)?;
    steps.retain(|it| Some(*it) <= failed_step);
    let truncated = Plan { workload: plan.workload.with_only(&steps), ..plan.clone() };
    let (mut smallest, mut trials) = (truncated.clone(), 0);
    'smaller: while trials < MAX_TRIALS {
        for candidate in candidates(scenario, &smallest)?.into_iter().take(MAX_TRIALS - trials) {
            trials += 1;
            if tester.fails_with(&candidate, symptom, Some(TRIAL_PATIENCE)).await?.is_some() {
                smallest = candidate;
                continue 'smaller;
            }
        }
        break;
    }
    // A run ends where it fails, so leaving out a test's later steps gains nothing.
    let is_a_test = !matches!(plan.workload, Selection::Sample { .. });
    if smallest == *plan || (is_a_test && smallest == truncated) || steps.is_empty() {
        return Ok(None);
    }
    let failure = tester.fails_with(&smallest, symptom, None).await?;
    Ok(failure.map(|(violation, traces)| Shrunk { plan: smallest, violation, traces }))
}

/// The numbers of the steps that could be left out. A sample's set-up cannot.
fn numbers(scenario: &Scenario, selection: &Selection) -> Result<Vec<u32>> {
    let all = scenario.workload_of(selection)?.steps.into_iter().map(|it| it.number);
    let is_a_sample = matches!(selection, Selection::Sample { .. });
    Ok(all.filter(|it| !is_a_sample || *it != Sample::SET_UP).collect())
}

/// The plans that lack one of the faults, or a range of steps that has no fault. The smallest come
/// first.
fn candidates(scenario: &Scenario, plan: &Plan) -> Result<Vec<Plan>> {
    let (faults, steps) = (plan.fault_list(), numbers(scenario, &plan.workload)?);
    let without_fault = |index| {
        let others = faults.iter().enumerate().filter(|(other, _)| *other != index);
        Plan::new(&plan.workload, others.map(|(_, fault)| fault.clone()))
    };
    let mut candidates =
        Vec::from_iter((0..faults.len()).filter(|_| faults.len() > 1).map(without_fault));
    // The last step is the one that fails.
    for length in (1..steps.len()).rev() {
        for left_out in steps[..steps.len() - 1].windows(length) {
            let kept = Vec::from_iter(steps.iter().copied().filter(|it| !left_out.contains(it)));
            let workload = plan.workload.with_only(&kept);
            let has_a_fault =
                faults.iter().any(|it| it.step.is_some_and(|step| left_out.contains(&step)));
            if !has_a_fault && scenario.workload_of(&workload).is_ok() {
                candidates.push(Plan { workload, ..plan.clone() });
            }
        }
    }
    Ok(candidates)
}
