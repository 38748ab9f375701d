//! Reads the Kubernetes objects in the YAML files of a scenario.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host::files::{file_name, files_below, read};
use serde_json::Value;

use super::yaml;

/// A folder with this file holds a hunt's results, and is no part of a scenario.
pub const RESULTS: &str = "hunt.json";

/// Several times the size of the largest object that the API server accepts.
const MAX_FILE_MEGABYTES: u64 = 16;

pub fn is_yaml(path: &Path) -> bool {
    let name = file_name(path).to_lowercase();
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|it| name.ends_with(it))
}

/// A file's path from the scenario's folder, for messages.
pub fn relative_path(file: &Path, scenario: &Path) -> String {
    file.strip_prefix(scenario).unwrap_or(file).display().to_string()
}

/// The items of a list in an object. A field that is absent has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The file at `path`, or the YAML files in the folder there and in its subfolders.
pub fn yaml_files_at(path: &Path) -> Result<Vec<PathBuf>> {
    ensure!(path.exists(), "there is no {}", path.display());
    Ok(match path.is_dir() {
        true => files_below(path)?.into_iter().filter(|it| is_yaml(it)).collect(),
        false => vec![path.to_owned()],
    })
}

/// The objects in a file, or in the YAML files of a folder. Each comes with its file's path from
/// `scenario`.
pub fn read_file_or_folder(path: &Path, scenario: &Path) -> Result<Vec<(String, Value)>> {
    let mut files = yaml_files_at(path)?;
    // A project's definitions are in `bases`. Its other subfolders hold patches.
    files.retain(|it| it == path || [path, &path.join("bases")].map(Some).contains(&it.parent()));
    let mut objects = Vec::new();
    for file in files {
        let name = relative_path(&file, scenario);
        let found = read_file(&file).context(name.clone())?;
        objects.extend(found.into_iter().map(|object| (name.clone(), object)));
    }
    Ok(objects)
}

/// The documents in a file, whatever they hold.
pub fn read_documents(file: &Path) -> Result<Vec<Value>> {
    // A file that is missing is reported by `read`.
    let size = file.metadata().map_or(0, |it| it.len());
    ensure!(size <= MAX_FILE_MEGABYTES << 20, "it is larger than {MAX_FILE_MEGABYTES} MB");
    yaml::documents(&read(file)?)
}

pub fn read_file(file: &Path) -> Result<Vec<Value>> {
    objects_in(read_documents(file)?, file_name(file).starts_with("kustomiz"))
}

/// The objects in a program's output.
pub fn parse(text: &str) -> Result<Vec<Value>> {
    objects_in(yaml::documents(text)?, false)
}

/// In kustomize's own files, documents with no type are left out.
fn objects_in(documents: Vec<Value>, is_for_kustomize: bool) -> Result<Vec<Value>> {
    let expand_list = |(document, number): (Value, usize)| {
        let items =
            if document["kind"] == "List" { lab::items_of(document) } else { vec![document] };
        items.into_iter().map(move |item| (item, number))
    };
    let mut objects = Vec::new();
    for (document, number) in
        documents.into_iter().zip(1..).flat_map(expand_list).filter(|it| !it.0.is_null())
    {
        let is_typed = document["kind"].is_string() && document["apiVersion"].is_string();
        ensure!(is_typed || is_for_kustomize, "document {number} lacks `apiVersion` or `kind`");
        let metadata = &document["metadata"];
        ensure!(
            metadata.is_object() || metadata.is_null(),
            "the `metadata` of document {number} is not a map"
        );
        objects.extend(is_typed.then_some(document));
    }
    Ok(objects)
}
