//! One step of a workload: what a user does to the cluster, and what must hold once the controller
//! has reacted. Each format of scenario is read into these steps.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    command::{Command, Timeout},
    operation::{Assertion, Operation},
};

#[derive(Clone, Default)]
pub struct Step {
    /// The number by which a plan of faults refers to the step.
    pub number: u32,
    pub name: String,
    /// Performed in order, with no wait for the controller between them.
    pub actions: Vec<Action>,
    pub expectations: Vec<Expectation>,
    /// Commands that must eventually succeed.
    pub checks: Vec<Command>,
    /// The asserts of a Chainsaw test, which may have expressions.
    pub assertions: Vec<Assertion>,
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
pub enum Action {
    /// Deletes the objects, and waits until they are gone.
    Delete(Vec<Deletion>),
    Run(Command),
    /// Creates the object, or sends it as a merge patch if it exists.
    Apply(Value),
    /// An operation of a Chainsaw test, whose expressions each run evaluates.
    Chainsaw(Box<Operation>),
    /// Deletes an object that the controller has created.
    DeleteChild(Child),
    /// Kills the controller, and starts it again.
    Restart,
}

/// An object that the controller has created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Child {
    pub kind: String,
    /// As findings print it, with `*` for a random part.
    pub name: String,
}

/// With no name, it deletes every object that has the labels.
#[derive(Clone, Default)]
pub struct Deletion {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub labels: Value,
}

/// An object that must eventually match, or must eventually not match.
#[derive(Clone)]
pub struct Expectation {
    pub file: String,
    pub object: Value,
    pub must_match: bool,
}

impl Action {
    pub fn applied(&self) -> Option<&Value> {
        match self {
            Self::Apply(object) => Some(object),
            Self::Chainsaw(operation) => operation.applied(),
            _ => None,
        }
    }
}

impl Deletion {
    pub fn of(manifest: &Value) -> Self {
        let paths = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        let [api_version, kind, name, namespace] =
            paths.map(|path| manifest.pointer(path).map_or("", explore::text).to_owned());
        Self { api_version, kind, name, namespace, labels: Value::Null }
    }
}

impl Step {
    /// A step that asserts nothing.
    pub fn new(number: u32, name: String, actions: impl IntoIterator<Item = Action>) -> Self {
        Self { number, name, actions: Vec::from_iter(actions), ..Self::default() }
    }

    pub fn title(&self) -> String {
        match self.name.as_str() {
            "" => format!("step {}", self.number),
            name => format!("step {} ({name})", self.number),
        }
    }

    pub fn applied(&self) -> impl Iterator<Item = &Value> {
        self.actions.iter().filter_map(Action::applied)
    }

    /// The commands of its actions, and then its checks.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        let of_actions = self.actions.iter().filter_map(|action| match action {
            Action::Run(command) => Some(command),
            Action::Chainsaw(operation) => operation.command(),
            _ => None,
        });
        of_actions.chain(&self.checks).chain(self.assertions.iter().flat_map(Assertion::command))
    }

    /// Every object that the step writes or expects, as far as it is known before a run.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        let written = self.operations().filter_map(Operation::object);
        let expected = self.expectations.iter().map(|it| &it.object);
        let asserted = self.assertions.iter().filter_map(Assertion::object);
        self.applied().chain(written).chain(expected).chain(asserted)
    }

    fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.actions.iter().filter_map(|action| match action {
            Action::Chainsaw(operation) => Some(&**operation),
            _ => None,
        })
    }

    /// The sum of the timeouts that the step's asserts and commands set.
    pub fn stated_time(&self) -> Duration {
        let of_commands = self.commands().filter_map(|command| match command.timeout {
            Timeout::After(time) => Some(time),
            Timeout::Usual | Timeout::Never => None,
        });
        let of_sleeps = self.operations().filter_map(Operation::sleep);
        of_commands.chain(of_sleeps).chain(self.timeout).sum()
    }
}
