//! A workload: the steps that one run takes a controller through.
//!
//! A run has phases. Phase 0 is the controller's start, and each step is one more.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::step::{Action, Step};

#[derive(Clone, Default)]
pub struct Workload {
    pub steps: Vec<Step>,
}

impl Workload {
    /// The phase of the step with this number. A `step` of `None` is the controller's start.
    pub fn phase_of(&self, step: Option<u32>) -> Option<usize> {
        let Some(number) = step else { return Some(0) };
        self.steps.iter().position(|step| step.number == number).map(|index| index + 1)
    }

    /// Fails unless a plan can refer to a step by this number.
    pub fn ensure_has(&self, number: u32) -> Result<()> {
        ensure!(
            self.phase_of(Some(number)).is_some(),
            "the plan is for step {number}, and this scenario has no step with that number"
        );
        Ok(())
    }

    pub fn step_in(&self, phase: usize) -> Option<&Step> {
        self.steps.get(phase.checked_sub(1)?)
    }

    pub fn title_of(&self, phase: usize) -> String {
        self.step_in(phase).map_or("the start".into(), Step::title)
    }

    /// What the steps up to `phase` have made of an object, as one manifest.
    pub fn manifest(&self, phase: usize, kind: &str, name: &str) -> Option<Value> {
        let mut merged: Option<Value> = None;
        for action in self.steps[..phase].iter().flat_map(|step| &step.actions) {
            match action {
                Action::Delete(all) if all.iter().any(|it| it.kind == kind && it.name == name) => {
                    merged = None
                }
                Action::Apply(object) if object["kind"] == kind && lab::name_of(object) == name => {
                    json_patch::merge(merged.get_or_insert_default(), object)
                }
                _ => {}
            }
        }
        merged
    }
}
