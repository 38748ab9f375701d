//! Reads the steps of a kuttl test case, and names all in it that a hunt does not support.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use host::files::{entries, file_name, read as read_text};
use regex::Regex;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use super::documents;

/// kuttl's rule: a number, a name, and anything after another hyphen.
static STEP_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^([0-9]+)-([^-.]+)(-[^.]+)?(\.yaml)?$").expect("it is valid"));

const UNSUPPORTED: [(&str, &str); 8] = [
    ("kubeconfig", "a hunt has one cluster"),
    ("kubeconfigLoading", "a hunt has one cluster"),
    ("context", "a hunt has one cluster"),
    ("collectors", "the trace of a run stands in for them"),
    ("resourceRefs", "a hunt evaluates no CEL"),
    ("assertAll", "a hunt evaluates no CEL"),
    ("assertAny", "a hunt evaluates no CEL"),
    ("background", "give the controller with --probe"),
];

#[derive(Default)]
pub struct Step {
    pub number: u32,
    name: String,
    pub delete: Vec<Doomed>,
    pub commands: Vec<Command>,
    pub apply: Vec<Value>,
    pub expectations: Vec<Expectation>,
    /// Commands that must come to succeed.
    pub checks: Vec<Command>,
    pub timeout: Option<Duration>,
    /// The objects of the files that a TestStep names, which are applied after the others.
    named: Vec<Value>,
    notes: Vec<&'static str>,
}

pub struct Expectation {
    pub file: String,
    pub object: Value,
    /// False in an errors file: then nothing may match.
    pub must_match: bool,
}

/// With no name, every object of the kind that has the labels.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Doomed {
    pub api_version: String,
    pub kind: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub labels: Value,
    /// No part of the format, though people write it.
    metadata: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Command {
    pub command: String,
    pub script: String,
    pub namespaced: bool,
    pub ignore_failure: bool,
    pub skip_log_output: bool,
    /// In seconds. 0 is the usual time, and less than that is no limit of its own.
    pub timeout: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TestStep {
    delete: Vec<Doomed>,
    commands: Vec<Command>,
    apply: Vec<String>,
    assert: Vec<String>,
    error: Vec<String>,
    /// No part of the format, though people write it.
    timeout: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TestAssert {
    timeout: u32,
    commands: Vec<Command>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Apply,
    Assert,
    Errors,
}

impl Step {
    pub fn title(&self) -> String {
        match self.name.as_str() {
            "" => format!("step {}", self.number),
            name => format!("step {} ({name})", self.number),
        }
    }

    fn add(&mut self, role: Role, path: &Path, folder: &Path, refused: &mut Vec<String>) {
        let objects = documents::at(path, folder).unwrap_or_else(|error| {
            refused.push(format!("{error:#}"));
            Vec::new()
        });
        for (file, object) in objects {
            let version = object["apiVersion"].as_str().unwrap_or_default();
            let is_kuttls = matches!(version, "kuttl.dev/v1beta1" | "kudo.dev/v1beta1");
            if is_kuttls && object["kind"].as_str().is_some_and(|it| it.starts_with("Test")) {
                let mut reasons = Vec::new();
                let obeyed = self.obey(role, object, folder, &mut reasons);
                reasons.extend(obeyed.err().map(|error| format!("{error:#}")));
                refused.extend(reasons.iter().map(|reason| format!("{file}: {reason}")));
            } else if role == Role::Apply {
                self.apply.push(object);
            } else {
                let must_match = role == Role::Assert;
                self.expectations.push(Expectation { file, object, must_match });
            }
        }
    }

    fn obey(
        &mut self,
        role: Role,
        object: Value,
        folder: &Path,
        refused: &mut Vec<String>,
    ) -> Result<()> {
        match (object["kind"].as_str().unwrap_or_default(), role) {
            ("TestStep", Role::Apply) => {
                if let Some(name) = object["metadata"]["name"].as_str() {
                    self.name = name.to_owned();
                }
                let TestStep { delete, commands, apply, assert, error, timeout } =
                    fields(object, refused)?;
                self.notes
                    .extend(timeout.map(|_| "As in kuttl, `timeout` does nothing in a TestStep."));
                self.notes.extend(delete.iter().find(|it| it.metadata.is_some()).map(|_| {
                    "As in kuttl, `metadata` does nothing under `delete`. With no `name` beside `kind`, all of that kind are deleted."
                }));
                ensure!(
                    delete.iter().all(|it| it.kind != "CustomResourceDefinition"),
                    "a hunt cannot `delete` a CustomResourceDefinition, which all its runs share"
                );
                self.delete.extend(delete);
                self.commands.extend(valid(commands)?);
                for (role, paths) in
                    [(Role::Apply, apply), (Role::Assert, assert), (Role::Errors, error)]
                {
                    for path in paths {
                        ensure!(
                            !path.contains("://"),
                            "a hunt fetches no URL: save {path} as a file"
                        );
                        ensure!(
                            !path.contains('$'),
                            "a hunt expands no variable in the path {path}"
                        );
                        let objects = documents::at(&folder.join(&path), folder)?;
                        ensure!(
                            objects.iter().all(|(_, it)| it["kind"] != "TestStep"),
                            "{path} has a TestStep of its own"
                        );
                        let inline = self.apply.len();
                        self.add(role, &folder.join(path), folder, refused);
                        self.named.extend(self.apply.drain(inline..));
                    }
                }
            }
            ("TestAssert", Role::Assert | Role::Errors) => {
                let TestAssert { timeout, commands } = fields(object, refused)?;
                self.timeout = (timeout > 0).then(|| Duration::from_secs(timeout.into()));
                // As in kuttl, an assert cannot be told to ignore its failure.
                self.checks.extend(
                    valid(commands)?.into_iter().map(|it| Command { ignore_failure: false, ..it }),
                );
            }
            ("TestStep", _) => bail!("a TestStep does not belong in a file of asserts"),
            ("TestAssert", _) => bail!("a TestAssert belongs in {:02}-assert.yaml", self.number),
            (other, _) => bail!("a hunt does not support {other}"),
        }
        Ok(())
    }
}

fn fields<T: DeserializeOwned>(mut object: Value, refused: &mut Vec<String>) -> Result<T> {
    let mut sift = |map: &mut Value| {
        let Some(map) = map.as_object_mut() else { return };
        map.retain(|_, value| !value.is_null());
        for (field, reason) in UNSUPPORTED {
            if map.remove(field).is_some_and(|value| value != false) {
                refused.push(format!("`{field}` is not supported: {reason}"));
            }
        }
        // kuttl takes the index from the file's name, and does nothing with `unitTest`.
        map.retain(|key, _| {
            !["apiVersion", "kind", "metadata", "index", "unitTest"].contains(&&**key)
        });
    };
    sift(&mut object);
    object.get_mut("commands").and_then(Value::as_array_mut).into_iter().flatten().for_each(sift);
    Ok(serde_json::from_value(object)?)
}

fn valid(commands: Vec<Command>) -> Result<Vec<Command>> {
    for Command { command, script, namespaced, .. } in &commands {
        ensure!(
            command.is_empty() != script.is_empty(),
            "give a `command` or a `script`, one of them"
        );
        ensure!(
            script.is_empty() || !namespaced,
            "a `script` cannot be `namespaced`: use $NAMESPACE"
        );
        shlex::split(command).with_context(|| format!("a quote is left open in {command}"))?;
    }
    Ok(commands)
}

/// The steps in order, and notes on the files that are in none.
pub fn read(folder: &Path) -> Result<(Vec<Step>, Vec<String>)> {
    let (mut steps, mut refused) = (BTreeMap::<u32, Step>::new(), Vec::new());
    let (mut others, mut texts) = (Vec::new(), String::new());
    let all = entries(folder)?;
    for path in &all {
        let name = file_name(path);
        texts += &if name == "hunt.toml" || STEP_FILE.is_match(&name) {
            read_text(path).unwrap_or_default()
        } else {
            String::new()
        };
        let Some(parts) = STEP_FILE.captures(&name).filter(|_| !name.ends_with('~')) else {
            others.extend(documents::is_yaml(path).then_some(name));
            continue;
        };
        let number = parts[1].parse().with_context(|| format!("{name} has too large a number"))?;
        let step = steps.entry(number).or_insert_with(|| Step { number, ..Step::default() });
        let role = role_of(&name);
        if role == Role::Apply && step.name.is_empty() {
            step.name = parts[2].to_owned() + parts.get(3).map_or("", |it| it.as_str());
        }
        // In a numbered folder, too, each file's own name says what it is.
        let files = if path.is_dir() { entries(path)? } else { vec![path.clone()] };
        for file in files.iter().filter(|it| it == &path || documents::is_yaml(it)) {
            step.add(role_of(&file_name(file)), file, folder, &mut refused);
        }
    }
    for step in steps.values_mut() {
        let named = std::mem::take(&mut step.named);
        step.apply.extend(named);
    }

    let notes = BTreeSet::from_iter(steps.values().flat_map(|step| &step.notes));
    let mut notes = Vec::from_iter(notes.iter().map(ToString::to_string));
    // A file that a step or a command names is that step's business.
    for name in others.iter().filter(|name| !texts.contains(*name)) {
        if name.contains(".gotmpl.") {
            refused.push(format!("{name}: templates are not supported"));
        } else if name.starts_with("chainsaw-test.") {
            refused.push(format!("{name}: a hunt reads kuttl's numbered files, and not this"));
        } else if name.starts_with(|first: char| first.is_ascii_digit()) {
            refused
                .push(format!("{name}: kuttl skips a file of this name. A step is NN-name.yaml"));
        } else {
            notes.push(format!("{name} has no number, so as in kuttl it is not a step."));
        }
    }
    ensure!(refused.is_empty(), "\n  {}", refused.join("\n  "));
    if steps.is_empty() {
        bail!("it has no step, such as 00-create.yaml.{}", cases_among(&all));
    }
    Ok((steps.into_values().collect(), notes))
}

fn role_of(name: &str) -> Role {
    let mut words = name.split(['-', '.']).skip_while(|word| word.parse::<u64>().is_ok());
    match words.next().unwrap_or_default().to_lowercase().as_str() {
        "assert" => Role::Assert,
        "errors" => Role::Errors,
        _ => Role::Apply,
    }
}

fn cases_among(paths: &[PathBuf]) -> String {
    let has_steps = |path: &&PathBuf| {
        entries(path).unwrap_or_default().iter().any(|it| STEP_FILE.is_match(&file_name(it)))
    };
    match Vec::from_iter(paths.iter().filter(has_steps).map(|it| file_name(it))).join(", ") {
        none if none.is_empty() => none,
        cases => format!(" A hunt takes one test case. Name one of its folders: {cases}."),
    }
}
