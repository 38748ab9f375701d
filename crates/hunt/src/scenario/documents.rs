//! Files of YAML, as the objects in them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use host::files::{entries, file_name, read};
use serde_json::Value;

use super::yaml;

/// More than the API server takes for one object, several times over.
const MOST_MEGABYTES: u64 = 16;

pub fn is_yaml(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|it| name.ends_with(it))
}

/// A file's path from the scenario's folder, for messages.
pub fn shown(file: &Path, scenario: &Path) -> String {
    file.strip_prefix(scenario).unwrap_or(file).display().to_string()
}

/// The objects in a file, or in the YAML files of a folder. Each comes with its file's path from
/// `scenario`.
pub fn at(path: &Path, scenario: &Path) -> Result<Vec<(String, Value)>> {
    let files = match path.is_dir() {
        true => entries(path)?.into_iter().filter(|it| is_yaml(it)).collect(),
        false => vec![path.to_owned()],
    };
    let mut objects = Vec::new();
    for file in files {
        let shown = shown(&file, scenario);
        let found = within(&file).context(shown.clone())?;
        objects.extend(found.into_iter().map(|object| (shown.clone(), object)));
    }
    Ok(objects)
}

pub fn within(file: &Path) -> Result<Vec<Value>> {
    let size = file.metadata().map_or(0, |it| it.len());
    ensure!(size <= MOST_MEGABYTES << 20, "it is larger than {MOST_MEGABYTES} MB");
    let documents = yaml::documents(&read(file)?)?;
    let unwrap = |(document, number): (Value, usize)| {
        let items =
            if document["kind"] == "List" { lab::items_of(document) } else { vec![document] };
        items.into_iter().map(move |item| (item, number))
    };
    let mut objects = Vec::new();
    for (document, number) in
        documents.into_iter().zip(1..).flat_map(unwrap).filter(|it| !it.0.is_null())
    {
        let is_typed = document["kind"].is_string() && document["apiVersion"].is_string();
        let is_kustomization = file_name(file).starts_with("kustomization.");
        ensure!(is_typed || is_kustomization, "document {number} lacks `apiVersion` or `kind`");
        let metadata = &document["metadata"];
        ensure!(
            metadata.is_object() || metadata.is_null(),
            "the `metadata` of document {number} is not a map"
        );
        objects.extend(is_typed.then_some(document));
    }
    Ok(objects)
}
