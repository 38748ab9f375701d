//! One sample, and the workloads that are made from it.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use explore::text;
use serde_json::{Value, json};

use super::action::{SampleAction, SampleId, SampleStep};
use crate::scenario::{
    step::{Action, Deletion, Step},
    workload::Workload,
};

pub struct Sample {
    pub id: SampleId,
    pub manifest: Value,
    /// The schema of its version, from its CustomResourceDefinition.
    pub(super) schema: Value,
    /// The objects that it may need, which are created before it.
    pub prerequisites: Vec<Value>,
}

impl Sample {
    /// The step that creates the prerequisites, if there are any, has this number.
    pub const SET_UP: u32 = 0;

    /// The manifest that the object has after each of the `steps`. `None` while it is deleted.
    pub fn manifests(&self, steps: &[SampleStep]) -> Result<Vec<Option<Value>>> {
        let mut manifests: Vec<Option<Value>> = Vec::new();
        for SampleStep { step, action } in steps {
            manifests.push(match (action, manifests.last().and_then(Option::as_ref)) {
                (SampleAction::Create {}, None) => Some(self.manifest.clone()),
                (SampleAction::Edit(edit), Some(current)) => Some(edit.applied_to(current)?),
                (SampleAction::Revert {}, Some(current)) if *current != self.manifest => {
                    Some(self.manifest.clone())
                }
                (SampleAction::DeleteChild(_) | SampleAction::Restart {}, Some(same)) => {
                    Some(same.clone())
                }
                (SampleAction::Delete {}, Some(_)) => None,
                _ => bail!("step {step} ({action}) cannot follow the steps before it"),
            });
        }
        Ok(manifests)
    }

    pub fn workload(&self, steps: &[SampleStep]) -> Result<Workload> {
        let numbers =
            Vec::from_iter([Self::SET_UP].into_iter().chain(steps.iter().map(|it| it.step)));
        ensure!(
            !steps.is_empty() && numbers.is_sorted_by(|a, b| a < b),
            "the steps for a sample must be numbered upwards from 1"
        );
        let (mut workload, mut before) = (self.set_up(), None);
        for (SampleStep { step, action }, after) in steps.iter().zip(self.manifests(steps)?) {
            let performed = match (action, &before, &after) {
                (SampleAction::DeleteChild(child), ..) => Action::DeleteChild(child.clone()),
                (SampleAction::Restart {}, ..) => Action::Restart,
                (_, _, None) => Action::Delete(vec![Deletion::of(&self.manifest)]),
                (_, None, Some(after)) => Action::Apply(after.clone()),
                (_, Some(before), Some(after)) => Action::Apply(with_removals(after, before)),
            };
            workload.steps.push(Step::new(*step, action.to_string(), [performed]));
            before = after;
        }
        Ok(workload)
    }

    /// A workload that only creates the object, from `manifest`.
    pub fn creation(&self, manifest: &Value) -> Workload {
        let mut workload = self.set_up();
        let name = SampleAction::Create {}.to_string();
        workload.steps.push(Step::new(1, name, [Action::Apply(manifest.clone())]));
        workload
    }

    fn set_up(&self) -> Workload {
        let actions = self.prerequisites.iter().cloned().map(Action::Apply);
        let step = Step::new(Self::SET_UP, "create what it needs".into(), actions);
        Workload { steps: Vec::from_iter((!step.actions.is_empty()).then_some(step)) }
    }
}

/// A workload that creates all the samples together, and then deletes them. Samples that have the
/// same kind and name take turns.
pub fn survey(samples: &[Sample]) -> Workload {
    let identity = |it: &Value| [text(&it["kind"]), lab::name_of(it)].map(String::from);
    let (mut left, mut steps) = (Vec::from_iter(samples), Vec::new());
    while !left.is_empty() {
        let (mut taken, mut created) = (HashSet::new(), HashSet::new());
        let turn = Vec::from_iter(left.extract_if(.., |it| taken.insert(identity(&it.manifest))));
        let objects = turn.iter().flat_map(|it| it.prerequisites.iter().chain([&it.manifest]));
        let creates = objects.filter(|it| created.insert(identity(it))).cloned().map(Action::Apply);
        let deletes = Action::Delete(turn.iter().map(|it| Deletion::of(&it.manifest)).collect());
        let number = steps.len() as u32 + 1;
        steps.push(Step::new(number, "create the samples".into(), creates));
        steps.push(Step::new(number + 1, "delete the samples".into(), [deletes]));
    }
    Workload { steps }
}

/// The merge patch that turns `before` into `after`: all of `after`, and a null for each field that
/// only `before` has.
fn with_removals(after: &Value, before: &Value) -> Value {
    let mut patch = after.clone();
    for (key, old) in before.as_object().into_iter().flatten().filter(|_| after.is_object()) {
        patch[key] = after.get(key).map_or(json!(null), |new| with_removals(new, old));
    }
    patch
}
