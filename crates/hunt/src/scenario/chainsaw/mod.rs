//! Reads a Chainsaw test into the steps of a hunt, which runs them against a controller while it
//! injects faults. `docs/chainsaw.md` says what is supported.

mod fields;
mod namespace;
mod objects;
mod operations;
mod options;
mod steps;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::{
    fields::{Fields, Reading},
    options::Options,
    steps::Named,
};
use super::{
    operation::{Source, TestNamespace},
    step::Step,
};

const TEST_FILES: [&str; 2] = ["chainsaw-test.yaml", "chainsaw-test.yml"];
/// Holds what Chainsaw gets from `--values`.
const VALUES_FILE: &str = "chainsaw-values.yaml";
const ONLY_ON_FAILURE: &str = "runs only after a failure, so a hunt does not run it";

pub fn is_in(folder: &Path) -> bool {
    test_file(folder).is_some()
}

fn test_file(folder: &Path) -> Option<&'static str> {
    TEST_FILES.into_iter().find(|name| folder.join(name).exists())
}

/// The steps in order, and notes on what is ignored. `env` is the `[env]` table of the settings file
/// `hunt.toml`.
pub fn read(folder: &Path, env: &BTreeMap<String, String>) -> Result<(Vec<Step>, Vec<String>)> {
    let (reading, file) = (Reading::new(folder, env), test_file(folder).unwrap_or(TEST_FILES[0]));
    let (mut options, configuration) = Options::configured(&reading);
    let mut notes =
        Vec::from_iter(configuration.map(|it| format!("Chainsaw's options are from {it}.")));
    let values = values(&reading);
    let has_values = values.is_some();
    let mut source = Source { values: values.unwrap_or(json!({})), ..Source::default() };
    let mut entries = Vec::new();
    if let Some(mut spec) = reading.spec(&folder.join(file), file, "Test") {
        options.read_test(&mut spec);
        spec.refuse("scenarios", "a hunt runs one set of bindings. Put them under `bindings`");
        spec.skip("skip", "is ignored, because you have named this test");
        spec.skip("catch", ONLY_ON_FAILURE);
        source.inherited = spec.bindings("bindings");
        for (step, fields) in spec.list("steps").into_iter().enumerate() {
            entries.extend(read_step(fields, Source { step, ..source.clone() }, options.clone()));
        }
    }
    let errors = reading.errors.take();
    ensure!(errors.is_empty(), "\n  {}", errors.join("\n  "));
    ensure!(!entries.is_empty(), "{file} has no operation that a hunt runs");

    notes.extend(set_up_namespace(&mut entries, options, file, &reading));
    if !has_values && reading.used.borrow().contains("values") {
        notes.push(format!("`$values` is empty, because there is no {VALUES_FILE}."));
    }
    for (note, locations) in reading.skipped.take() {
        let more = match locations.len() - 1 {
            0 => String::new(),
            count => format!(" The same goes for {count} more."),
        };
        notes.push(format!("{} {note}.{more}", locations[0]));
    }
    Ok((steps::cut(entries), notes))
}

fn values(reading: &Reading) -> Option<Value> {
    let file = Some(reading.folder.join(VALUES_FILE)).filter(|it| it.exists())?;
    let mut documents = reading.documents(&file, VALUES_FILE)?;
    if documents.len() > 1 || !documents.iter().all(Value::is_object) {
        reading.error(VALUES_FILE, "it must have one map");
    }
    documents.pop()
}

fn read_step(mut step: Fields, mut source: Source, mut options: Options) -> Vec<Named> {
    let reading = step.reading;
    let name = Some(step.string("name")).filter(|it| !it.is_empty());
    let name = name.unwrap_or(format!("steps[{}]", source.step));
    options.read_step(&mut step);
    source.inherited.extend(step.bindings("bindings"));
    let mut template = None;
    if let Some(mut using) = step.map("use") {
        let file = using.required_string("template");
        if !file.is_empty() {
            template = reading.spec(&reading.folder.join(&file), &file, "StepTemplate");
        }
        source.inherited.extend(template.iter_mut().flat_map(|it| it.bindings("bindings")));
        source
            .inherited
            .extend(using.map("with").iter_mut().flat_map(|it| it.bindings("bindings")));
    }
    let mut parts = Vec::from_iter([step].into_iter().chain(template));
    for part in &mut parts {
        part.skip("catch", ONLY_ON_FAILURE);
        part.skip("cleanup", "is not run, because a hunt removes a run's objects itself");
    }
    let mut entries = Vec::new();
    for section in ["try", "finally"] {
        for (index, fields) in parts.iter_mut().flat_map(|it| it.list(section)).enumerate() {
            let name = match entries.is_empty() {
                true => name.clone(),
                false => format!("{name}, {section}[{index}]"),
            };
            let read = operations::read(fields, &source, &options);
            entries.extend(read.into_iter().map(|entry| Named { name: name.clone(), entry }));
        }
    }
    entries
}

/// Gives each entry its namespace, and begins with an entry that prepares the namespace if it
/// needs that. Returns a note if the test cannot run in a run's own namespace.
fn set_up_namespace(
    entries: &mut Vec<Named>,
    Options { namespace: name, namespace_template, .. }: Options,
    file: &str,
    reading: &Reading,
) -> Option<String> {
    let all = Vec::from_iter(entries.iter().map(|it| &it.entry));
    let fixed_use = Some(&name).filter(|it| !it.is_empty());
    let fixed_use = fixed_use.and_then(|name| namespace::first_fixed_use(name, &all, reading));
    if fixed_use.is_some() || namespace_template.is_some() {
        let mut object = namespace_template.unwrap_or(json!({}));
        let identity = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "($namespace)" } });
        json_patch::merge(&mut object, &identity);
        let Named { name, entry: first } = &entries[0];
        let source = Source {
            location: format!("{file}: the namespace"),
            step: first.source.step,
            values: first.source.values.clone(),
            is_template: true,
            ..Source::default()
        };
        entries.insert(0, Named { name: name.clone(), entry: operations::apply(object, source) });
    }
    let namespace = match fixed_use {
        Some(_) => TestNamespace::Fixed(name),
        None if name.is_empty() => TestNamespace::Unnamed,
        None => TestNamespace::Alias(name),
    };
    entries.iter_mut().for_each(|it| it.entry.source.namespace = namespace.clone());
    fixed_use.map(|location| {
        format!(
            "{location} depends on the name of the test's namespace, so the test runs there and \
             each run needs its own cluster. The controller must watch that namespace, and not \
             only its $NAMESPACE."
        )
    })
}
