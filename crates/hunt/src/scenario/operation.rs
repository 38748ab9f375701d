//! The operations of a Chainsaw test, with their expressions not yet evaluated. Only a run can
//! evaluate them, because they may use its namespace and the outputs of its commands.

use std::time::Duration;

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::command::Command;

/// An operation that acts on the cluster, or pauses.
#[derive(Clone)]
pub struct Operation {
    /// Unique within the test.
    pub id: usize,
    pub source: Source,
    pub task: Task,
}

/// An operation that only reads, and that must hold once the state has settled.
#[derive(Clone)]
pub struct Assertion {
    pub source: Source,
    pub condition: Condition,
}

/// Where an operation is in its test, and what its expressions can use there.
#[derive(Clone, Default)]
pub struct Source {
    /// The file and the position, for messages.
    pub location: String,
    /// The index of the test's step. The later operations of a step see the outputs of the earlier.
    pub step: usize,
    pub namespace: TestNamespace,
    /// The value of `$values`.
    pub values: Value,
    /// The bindings of the test and then of the step. An output overrides them.
    pub inherited: Vec<Binding>,
    /// The operation's bindings, which override an output.
    pub own: Vec<Binding>,
    /// Whether the expressions in the operation's object are evaluated.
    pub is_template: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum TestNamespace {
    /// The test names none, and gets the run's.
    #[default]
    Unnamed,
    /// The test's name for the run's namespace.
    Alias(String),
    /// The test depends on this very name.
    Fixed(String),
}

/// A name, and a template for its value.
#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub value: Value,
}

#[derive(Clone)]
pub struct Output {
    pub binding: Binding,
    /// An assertion tree. If it does not match, there is no output.
    pub only_if: Option<Value>,
}

/// An assertion tree for the result of a write, which sees the server's refusal as `$error`.
#[derive(Clone)]
pub struct Expect {
    pub check: Value,
    /// An assertion tree that selects the objects to which the check applies.
    pub only_if: Option<Value>,
}

#[derive(Clone)]
pub enum Task {
    Write(Write),
    Run(Process),
    Sleep(Duration),
}

#[derive(Clone)]
pub struct Write {
    pub verb: Verb,
    pub object: Value,
    /// `object` with those expressions evaluated that need no run.
    pub preview: Value,
    pub expect: Vec<Expect>,
    pub outputs: Vec<Output>,
    /// For how long an `apply` that fails is retried.
    pub timeout: Duration,
}

#[derive(Clone, PartialEq)]
pub enum Verb {
    Apply,
    Create,
    Patch,
    PatchStatus,
    Update,
    Delete(PropagationPolicy),
}

/// A `command` or a `script`.
#[derive(Clone)]
pub struct Process {
    pub command: Command,
    pub env: Vec<Binding>,
    /// An assertion tree that decides the result in place of the exit code.
    pub check: Option<Value>,
    pub outputs: Vec<Output>,
}

#[derive(Clone)]
pub enum Condition {
    /// An assertion tree that some object must match, or that none may match.
    Object {
        tree: Value,
        must_match: bool,
    },
    Wait(Box<Wait>),
}

/// A `wait`. Each string may be an expression, and is empty if it was left out.
#[derive(Clone)]
pub struct Wait {
    /// `kubectl wait`, without the arguments that the other fields give.
    pub command: Command,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub selector: String,
    /// The parts of kubectl's `--for`, which are joined by `=`.
    pub until: Vec<String>,
}

impl TestNamespace {
    /// Puts the run's namespace `own` in place of an alias: in each field called `namespace`, and
    /// in the name of a Namespace.
    pub fn replace_in(&self, value: &mut Value, own: &str) {
        let Self::Alias(alias) = self else { return };
        if value["kind"] == "Namespace" && value["metadata"]["name"] == **alias {
            value["metadata"]["name"] = own.into();
        }
        if value["namespace"] == **alias {
            value["namespace"] = own.into();
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| self.replace_in(it, own)),
            Value::Object(map) => map.values_mut().for_each(|it| self.replace_in(it, own)),
            _ => {}
        }
    }
}

impl Operation {
    pub fn object(&self) -> Option<&Value> {
        if let Task::Write(write) = &self.task { Some(&write.preview) } else { None }
    }

    /// The object, if the operation gives all of it and the server is to store it.
    pub fn applied(&self) -> Option<&Value> {
        let Task::Write(Write { verb, expect, preview, .. }) = &self.task else { return None };
        let is_whole = matches!(verb, Verb::Apply | Verb::Create | Verb::Update);
        (is_whole && expect.is_empty()).then_some(preview)
    }

    pub fn command(&self) -> Option<&Command> {
        if let Task::Run(process) = &self.task { Some(&process.command) } else { None }
    }

    pub fn sleep(&self) -> Option<Duration> {
        if let Task::Sleep(time) = self.task { Some(time) } else { None }
    }
}

impl Assertion {
    pub fn object(&self) -> Option<&Value> {
        if let Condition::Object { tree, .. } = &self.condition { Some(tree) } else { None }
    }

    pub fn object_mut(&mut self) -> Option<&mut Value> {
        if let Condition::Object { tree, .. } = &mut self.condition { Some(tree) } else { None }
    }

    pub fn command(&self) -> Option<&Command> {
        if let Condition::Wait(wait) = &self.condition { Some(&wait.command) } else { None }
    }
}
