//! The options that a Chainsaw configuration sets, and that a test, a step and an operation can
//! each override.

use std::{collections::BTreeMap, time::Duration};

use kube::api::PropagationPolicy;
use serde_json::Value;

use super::fields::{Fields, Reading};

const CONFIGURATION: &str = ".chainsaw.yaml";

#[derive(Clone)]
pub struct Options {
    /// The timeouts that are stated, by their names under `timeouts`.
    pub timeouts: BTreeMap<&'static str, Duration>,
    pub is_template: bool,
    pub propagation: PropagationPolicy,
    /// Replaces the `terminationGracePeriodSeconds` of the Pods that are applied or created.
    pub termination_grace: Option<Duration>,
    /// Empty if none is named.
    pub namespace: String,
    pub namespace_template: Option<Value>,
}

impl Options {
    /// Chainsaw's defaults, changed by the nearest configuration in or above the test's folder,
    /// within its repository. Also returns that file's path from the test's folder.
    pub fn configured<'a>(reading: &'a Reading<'a>) -> (Self, Option<String>) {
        let mut options = Self {
            timeouts: BTreeMap::new(),
            is_template: true,
            propagation: PropagationPolicy::Background,
            termination_grace: None,
            namespace: String::new(),
            namespace_template: None,
        };
        let folders = Vec::from_iter(reading.folder.ancestors());
        let top = folders.iter().position(|it| it.join(".git").exists());
        let level = folders.iter().position(|it| it.join(CONFIGURATION).is_file());
        let Some(level) = level.filter(|level| top.is_none_or(|top| *level <= top)) else {
            return (options, None);
        };
        let name = "../".repeat(level) + CONFIGURATION;
        let file = folders[level].join(CONFIGURATION);
        if let Some(mut spec) = reading.spec(&file, &name, "Configuration") {
            options.read_configuration(&mut spec);
        }
        (options, Some(name))
    }

    fn read_configuration(&mut self, spec: &mut Fields) {
        // v1alpha2 puts into groups what v1alpha1 has at the top, as a test does.
        if let Some(mut templating) = spec.map("templating") {
            self.is_template = templating.flag("enabled").unwrap_or(true);
            templating.compiler("compiler");
        }
        if let Some(mut deletion) = spec.map("deletion") {
            self.read_propagation(&mut deletion, "propagation");
        }
        if let Some(mut execution) = spec.map("execution") {
            self.termination_grace = execution.duration("forceTerminationGracePeriod");
            execution.ignore(&["failFast", "parallel", "repeatCount"]);
        }
        if spec.is_map("namespace")
            && let Some(mut namespace) = spec.map("namespace")
        {
            self.read_namespace(&mut namespace, ["name", "template", "compiler"]);
            namespace.ignore(&["fastDelete"]);
        }
        // A test that uses one of the `clusters` is refused where it does so.
        spec.ignore(&["clusters", "cleanup", "discovery", "error", "catch", "report", "parallel"]);
        spec.ignore(&["reportFormat", "reportPath", "reportName", "fullName", "repeatCount"]);
        spec.ignore(&["excludeTestRegex", "includeTestRegex", "testFile"]);
        self.read_test(spec);
    }

    pub fn read_test(&mut self, spec: &mut Fields) {
        self.read_step(spec);
        self.read_namespace(spec, ["namespace", "namespaceTemplate", "namespaceTemplateCompiler"]);
        let grace = spec.duration("forceTerminationGracePeriod");
        self.termination_grace = grace.or(self.termination_grace);
        spec.ignore(&["concurrent", "failFast", "delayBeforeCleanup", "fastNamespaceDeletion"]);
    }

    pub fn read_step(&mut self, step: &mut Fields) {
        if let Some(mut timeouts) = step.map("timeouts") {
            for name in ["apply", "assert", "cleanup", "delete", "error", "exec"] {
                self.timeouts.extend(timeouts.duration(name).map(|time| (name, time)));
            }
        }
        self.read_template(step);
        self.read_propagation(step, "deletionPropagationPolicy");
        step.compiler("compiler");
        step.refuse_clusters();
        step.ignore(&["description", "skipDelete"]);
    }

    pub fn read_template(&mut self, fields: &mut Fields) {
        self.is_template = fields.flag("template").unwrap_or(self.is_template);
    }

    pub fn read_propagation(&mut self, fields: &mut Fields, field: &str) {
        match &*fields.string(field) {
            "" => {}
            "Background" => self.propagation = PropagationPolicy::Background,
            "Foreground" => self.propagation = PropagationPolicy::Foreground,
            "Orphan" => self.propagation = PropagationPolicy::Orphan,
            _ => fields.error(&format!("`{field}` must be Background, Foreground or Orphan")),
        }
    }

    fn read_namespace(&mut self, fields: &mut Fields, [name, template, compiler]: [&str; 3]) {
        if let Some(name) = fields.take(name, "a string") {
            self.namespace = name;
        }
        fields.compiler(compiler);
        if let Some(map) = fields.take(template, "a map") {
            let (value, location) = (Value::Object(map), format!("{}.{template}", fields.location));
            let metadata = &value["metadata"];
            if !(metadata.is_object() || metadata.is_null()) || !metadata["name"].is_null() {
                let problem = "`metadata` must be a map with no `name`: use `namespace` for that";
                fields.reading.error(&location, problem);
                return;
            }
            fields.reading.check_template(&location, &value);
            self.namespace_template = Some(value);
        }
    }
}
