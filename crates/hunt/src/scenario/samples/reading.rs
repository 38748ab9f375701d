//! Reads the files of a project's samples, and works out which other objects each sample needs.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use explore::text;
use lab::name_of;
use serde_json::Value;

use super::{action::SampleId, sample::Sample};
use crate::scenario::documents;

struct Document {
    file: String,
    object: Value,
    /// `None` unless the object is one of the project's custom resources.
    schema: Option<Value>,
}

/// The samples in these files and folders, and notes on what was left out. A sample is an object
/// whose type is among the `definitions`.
pub fn read(
    paths: &[PathBuf],
    folder: &Path,
    definitions: &[Value],
) -> Result<(Vec<Sample>, Vec<String>)> {
    let (mut all, mut notes) = (Vec::new(), Vec::new());
    for path in paths {
        for path in documents::yaml_files_at(&folder.join(path))? {
            let file = documents::relative_path(&path, folder);
            match documents::read_file(&path) {
                Ok(objects) => all.extend(objects.into_iter().map(|object| Document {
                    file: file.clone(),
                    schema: schema_of(&object, definitions),
                    object,
                })),
                Err(error) => notes.push(format!("{file} was left out: {error:#}.")),
            }
        }
    }
    all.retain(|it| {
        let is_usable = is_built_in(&it.object) || it.schema.is_some();
        if !is_usable && !text(&it.object["apiVersion"]).starts_with("kustomize.") {
            let (kind, version) = (text(&it.object["kind"]), text(&it.object["apiVersion"]));
            notes.push(format!(
                "{}: its {kind} was left out, because no CRD serves it in {version}.",
                it.file
            ));
        }
        is_usable
    });
    move_to_the_runs_namespace(&mut all);

    let mut samples = Vec::new();
    for document in all.iter() {
        let (Some(schema), Document { file, object, .. }) = (&document.schema, document) else {
            continue;
        };
        let (kind, name) = (text(&object["kind"]).to_owned(), name_of(object).to_owned());
        if name.is_empty() {
            notes.push(format!("{file}: its {kind} was left out, because it has no name."));
            continue;
        }
        let id = SampleId { file: file.clone(), kind, name };
        if samples.iter().any(|it: &Sample| it.id == id) {
            notes.push(format!("{file}: a second {id} was left out. Give it a file of its own."));
            continue;
        }
        let mut manifest = object.clone();
        manifest.as_object_mut().map(|it| it.remove("status"));
        samples.push(Sample {
            id,
            manifest,
            schema: schema.clone(),
            prerequisites: prerequisites(document, &all),
        });
    }
    let listed = Vec::from_iter(paths.iter().map(|it| it.display().to_string())).join(", ");
    ensure!(
        !samples.is_empty(),
        "{listed} has no object of a type that the project's CRDs define. Add one, or name other \
         files under `samples` in hunt.toml.{}",
        String::from_iter(notes.iter().map(|note| format!("\n  {note}")))
    );
    Ok((samples, notes))
}

fn group_and_version(object: &Value) -> (&str, &str) {
    let api_version = text(&object["apiVersion"]);
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn is_built_in(object: &Value) -> bool {
    let (group, _) = group_and_version(object);
    let is_an_add_on =
        ["gateway.", "kustomize.", "snapshot."].iter().any(|it| group.starts_with(it));
    !group.contains('.') || (group.ends_with(".k8s.io") && !is_an_add_on)
}

fn schema_of(object: &Value, definitions: &[Value]) -> Option<Value> {
    let (group, version) = group_and_version(object);
    let mut specs = definitions.iter().map(|it| &it["spec"]);
    let spec = specs.find(|it| it["group"] == group && it["names"]["kind"] == object["kind"])?;
    let mut versions = spec["versions"].as_array()?.iter();
    let version = versions.find(|it| it["name"] == version && it["served"] == true)?;
    Some(version["schema"]["openAPIV3Schema"].clone())
}

/// Samples often name a namespace such as `default` for no reason. Only one that the samples also
/// create is kept.
fn move_to_the_runs_namespace(all: &mut [Document]) {
    let namespaces = all.iter().filter(|it| it.object["kind"] == "Namespace");
    let created = Vec::from_iter(namespaces.map(|it| it.object["metadata"]["name"].clone()));
    for metadata in all.iter_mut().filter_map(|it| it.object["metadata"].as_object_mut()) {
        metadata.retain(|key, value| key != "namespace" || created.contains(value));
    }
}

/// The built-in objects in the sample's own file or in a file with no sample, and any object that
/// is mentioned by name. Namespaces come first, and otherwise each object follows those it needs.
fn prerequisites(sample: &Document, all: &[Document]) -> Vec<Value> {
    let has_samples = |file: &str| all.iter().any(|it| it.file == file && it.schema.is_some());
    let is_support =
        |it: &&Document| it.schema.is_none() && (it.file == sample.file || !has_samples(&it.file));
    // If several files have an object of the same kind and name, the sample's own file wins.
    let mut candidates = Vec::from_iter(all);
    candidates.sort_by_key(|it| it.file != sample.file);
    let (mut needed, mut next) = (vec![sample], 0);
    let mut add = |needed: &mut Vec<_>, wanted: &dyn Fn(&&Document) -> bool| {
        for new in candidates.extract_if(.., |it| wanted(it)) {
            let is_same = |it: &&Document| {
                it.object["kind"] == new.object["kind"]
                    && name_of(&it.object) == name_of(&new.object)
            };
            if !needed.iter().any(is_same) {
                needed.push(new);
            }
        }
    };
    add(&mut needed, &is_support);
    while let Some(document) = needed.get(next).copied() {
        add(&mut needed, &|other| document.refers_to(other));
        next += 1;
    }
    let (mut left, mut objects) = (needed.split_off(1), Vec::new());
    left.sort_by_key(|it| (it.object["kind"] != "Namespace", !is_built_in(&it.object)));
    while !left.is_empty() {
        let is_ready = |it: &&Document| !left.iter().any(|other| it.refers_to(other));
        // Objects that refer to each other keep their order.
        let next = left.iter().position(is_ready).unwrap_or(0);
        objects.push(left.remove(next).object.clone());
    }
    objects
}

impl Document {
    fn refers_to(&self, other: &Self) -> bool {
        let (spec, name) = (&self.object["spec"], name_of(&other.object));
        if std::ptr::eq(self, other) {
            false
        } else if other.schema.is_some() && name == name_of(&self.object) {
            // A sample's spec often repeats its own name, which other samples may share.
            mentions_as(spec, &text(&other.object["kind"]).to_lowercase(), name)
        } else {
            mentions(spec, name) || self.object["metadata"]["namespace"] == name
        }
    }
}

/// Whether `name` occurs under a key that has `kind` in it, such as `clusterName` or `clusterRef`.
fn mentions_as(value: &Value, kind: &str, name: &str) -> bool {
    value.as_object().into_iter().flatten().any(|(key, it)| {
        (key.to_lowercase().contains(kind) && mentions(it, name)) || mentions_as(it, kind, name)
    })
}

fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::String(string) => !name.is_empty() && string == name,
        Value::Array(items) => items.iter().any(|it| mentions(it, name)),
        Value::Object(map) => map.values().any(|it| mentions(it, name)),
        _ => false,
    }
}
