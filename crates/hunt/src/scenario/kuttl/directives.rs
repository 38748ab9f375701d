//! Reads kuttl's own kinds, `TestStep` and `TestAssert`, for a hunt, which runs a kuttl test case
//! (its scenario) with injected faults.
//!
//! Fields are read one by one, so that each problem is reported by the field's name and never by
//! its value, which may be a secret.

use std::{collections::BTreeMap, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::scenario::{
    command::{Command, Timeout},
    step::Deletion,
};

const ONE_CLUSTER: &str = "a hunt has one cluster";
const NO_CEL: &str = "a hunt does not evaluate CEL";

/// The messages for a scenario's author that come from reading it.
#[derive(Default)]
pub struct Diagnostics {
    /// Reasons to refuse the scenario.
    pub errors: Vec<String>,
    /// What is ignored, as kuttl ignores it.
    pub notes: Vec<String>,
}

pub struct TestStep {
    pub name: Option<String>,
    pub delete: Vec<Deletion>,
    pub commands: Vec<Command>,
    pub apply: Vec<String>,
    pub assert: Vec<String>,
    pub error: Vec<String>,
}

pub struct TestAssert {
    pub timeout: Option<Duration>,
    pub commands: Vec<Command>,
}

/// The fields of one map that have not been read yet.
pub struct Fields<'a> {
    map: Map<String, Value>,
    /// The file, and the map's path within the document.
    location: String,
    env: &'a BTreeMap<String, String>,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Fields<'a> {
    /// `env` is the `[env]` table of `hunt.toml`.
    pub fn of(
        object: Value,
        file: &str,
        env: &'a BTreeMap<String, String>,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        let map = if let Value::Object(map) = object { map } else { Map::new() };
        Self { map, location: file.to_owned(), env, diagnostics }
    }

    pub fn test_step(mut self) -> TestStep {
        self.refuse("kubeconfig", ONE_CLUSTER);
        self.refuse("context", ONE_CLUSTER);
        let name = self.map.get("metadata").and_then(|it| it["name"].as_str()).map(String::from);
        let [apply, assert, error] =
            ["apply", "assert", "error"].map(|field| self.take(field, "a list of paths"));
        let delete = self.list("delete", |it| it.object_to_delete());
        let commands = self.list("commands", |it| it.step_command());
        // kuttl takes the index from the file's name, and does nothing with `unitTest`.
        self.finish(&["apiVersion", "kind", "metadata", "index", "unitTest", "kubeconfigLoading"]);
        TestStep { name, delete, commands, apply, assert, error }
    }

    pub fn test_assert(mut self) -> TestAssert {
        for field in ["resourceRefs", "assertAll", "assertAny"] {
            self.refuse(field, NO_CEL);
        }
        if self.map.remove("collectors").is_some() {
            self.note("`collectors` only gather logs, so a hunt does not run them.");
        }
        let seconds: u32 = self.take("timeout", "a whole number of seconds, 0 or more");
        let commands = self.list("commands", |it| it.command());
        self.finish(&["apiVersion", "kind", "metadata"]);
        TestAssert { timeout: (seconds > 0).then(|| Duration::from_secs(seconds.into())), commands }
    }

    fn object_to_delete(&mut self) -> Deletion {
        let [api_version, kind, name, namespace]: [String; 4] =
            ["apiVersion", "kind", "name", "namespace"].map(|field| self.take(field, "a string"));
        if api_version.is_empty() || kind.is_empty() {
            self.error("it needs `apiVersion` and `kind`");
        }
        if kind == "CustomResourceDefinition" {
            self.error("a hunt cannot delete a CustomResourceDefinition, which all its runs share");
        }
        if name.is_empty() && self.map.remove("metadata").is_some() {
            self.note(
                "as in kuttl, `metadata` is ignored. With no `name` beside `kind`, all objects of \
                 that kind are deleted.",
            );
        }
        let labels: Map<_, _> = self.take("labels", "a map");
        Deletion { api_version, kind, name, namespace, labels: labels.into() }
    }

    /// The fields that a step's command has in common with an assert's.
    fn command(&mut self) -> Command {
        let [command, script] = ["command", "script"].map(|field| self.take(field, "a string"));
        let [namespaced, skip_log_output] =
            ["namespaced", "skipLogOutput"].map(|field| self.take(field, "true or false"));
        let command =
            Command { command, script, namespaced, skip_log_output, ..Command::default() };
        if let Err(error) = command.validate(self.env) {
            self.error(&error.to_string());
        }
        command
    }

    fn step_command(&mut self) -> Command {
        self.refuse("background", "give the controller with --probe");
        let timeout = match self.take::<i32>("timeout", "a whole number of seconds") {
            ..0 => Timeout::Never,
            0 => Timeout::Usual,
            seconds => Timeout::After(Duration::from_secs(seconds.unsigned_abs().into())),
        };
        let ignore_failure = self.take("ignoreFailure", "true or false");
        Command { timeout, ignore_failure, ..self.command() }
    }

    /// Removes and parses `field`. A field that is absent or null has its default value.
    fn take<T: DeserializeOwned + Default>(&mut self, field: &str, expected: &str) -> T {
        let value = self.map.remove(field).unwrap_or_default();
        let read = serde_json::from_value::<Option<T>>(value);
        if read.is_err() {
            self.error(&format!("`{field}` must be {expected}"));
        }
        read.ok().flatten().unwrap_or_default()
    }

    fn list<T>(&mut self, field: &str, read: impl Fn(&mut Fields) -> T) -> Vec<T> {
        let maps: Vec<Map<_, _>> = self.take(field, "a list of maps");
        let mut items = Vec::new();
        for (index, map) in maps.into_iter().enumerate() {
            let location = format!("{}: {field}[{index}]", self.location);
            let mut fields = Fields { map, location, env: self.env, diagnostics: self.diagnostics };
            items.push(read(&mut fields));
            fields.finish(&[]);
        }
        items
    }

    fn refuse(&mut self, field: &str, reason: &str) {
        let value = self.map.remove(field).unwrap_or_default();
        if ![Value::Null, false.into(), "".into(), Value::Array(Vec::new())].contains(&value) {
            self.error(&format!("`{field}` is not supported: {reason}"));
        }
    }

    fn finish(mut self, without_effect: &[&str]) {
        for field in std::mem::take(&mut self.map).keys() {
            if !without_effect.contains(&field.as_str()) {
                self.note(&format!("as in kuttl, `{field}` is ignored."));
            }
        }
    }

    fn error(&mut self, text: &str) {
        self.diagnostics.errors.push(format!("{}: {text}", self.location));
    }

    fn note(&mut self, text: &str) {
        self.diagnostics.notes.push(format!("{}: {text}", self.location));
    }
}
