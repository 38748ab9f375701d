//! Cuts the operations of a Chainsaw test into a hunt's steps. Each is a run of actions, and then
//! the run of asserts that follows them.

use std::time::Duration;

use serde_json::Value;

use super::operations::{Body, Entry};
use crate::scenario::{
    expression::{Bindings, template},
    operation::{Assertion, Binding, Operation, Source, Task, TestNamespace, Verb},
    step::{Action, Step},
};

/// What an assert with no stated timeout counts as, beside one that states its own.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// An entry with the name for a step that begins with it.
pub struct Named {
    pub name: String,
    pub entry: Entry,
}

pub fn cut(entries: Vec<Named>) -> Vec<Step> {
    let (mut steps, mut timeouts) = (Vec::<Step>::new(), Vec::new());
    // The test's step that has the latest action, and the names of its outputs so far.
    let (mut current, mut outputs) = (None, Vec::new());
    for (id, Named { name, entry }) in entries.into_iter().enumerate() {
        let Entry { source, body, timeout } = entry;
        let is_action = matches!(body, Body::Task(_));
        let is_new = is_action && current.replace(source.step) != Some(source.step);
        if is_new {
            outputs.clear();
        }
        // Asserts that begin a step of the test are about the actions before them.
        if is_new || steps.last().is_none_or(|it| is_action && !it.assertions.is_empty()) {
            steps.push(Step { number: steps.len() as u32 + 1, name, ..Step::default() });
            timeouts.clear();
        }
        let step = steps.last_mut().expect("one has been added");
        match body {
            Body::Condition(condition) => {
                timeouts.push(timeout);
                step.assertions.push(Assertion { source, condition });
            }
            Body::Task(task) => {
                let own_outputs = match &task {
                    Task::Write(write) => {
                        timeouts.extend(matches!(write.verb, Verb::Delete(_)).then_some(timeout));
                        write.outputs.clone()
                    }
                    Task::Run(process) => process.outputs.clone(),
                    Task::Sleep(_) => Vec::new(),
                };
                step.actions.push(action(Operation { id, source, task }, &outputs));
                outputs.extend(own_outputs.into_iter().map(|it| it.binding.name));
            }
        }
        if timeouts.iter().any(Option::is_some) {
            step.timeout = timeouts.iter().map(|it| it.unwrap_or(DEFAULT_TIMEOUT)).max();
        }
    }
    steps
}

/// Evaluates what needs no run. An `apply` that needs nothing else becomes a plain action.
fn action(mut operation: Operation, outputs: &[String]) -> Action {
    let Operation { source, task, .. } = &mut operation;
    if let Task::Write(write) = task {
        let bindings = known_bindings(source, outputs);
        let is_known = !source.is_template
            || template::replace(&mut write.preview, &write.object, &bindings, "").is_ok();
        let is_plain = write.expect.is_empty() && write.outputs.is_empty();
        let is_in_own_namespace = source.namespace == TestNamespace::Unnamed;
        if write.verb == Verb::Apply && is_known && is_plain && is_in_own_namespace {
            return Action::Apply(write.preview.take());
        }
    }
    Action::Chainsaw(operation.into())
}

/// The bindings that have the same value in every run.
fn known_bindings(source: &Source, outputs: &[String]) -> Bindings {
    let add = |bindings: &mut Bindings, all: &[Binding]| {
        for Binding { name, value } in all {
            match template::render(value, &Value::Null, bindings) {
                Ok(value) => bindings.insert(name.clone(), value),
                Err(_) => bindings.remove(name),
            };
        }
    };
    let mut bindings = Bindings::from([("values".to_owned(), source.values.clone())]);
    add(&mut bindings, &source.inherited);
    bindings.retain(|name, _| !outputs.contains(name));
    add(&mut bindings, &source.own);
    bindings
}
