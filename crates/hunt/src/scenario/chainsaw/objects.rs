//! Loads the objects that an operation of a Chainsaw test gives as a `file`, a `resource` or a `ref`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use host::files::file_name;
use serde_json::{Map, Value, json};

use super::fields::Fields;
use crate::scenario::documents::relative_path;

/// An object, or the assertion tree for one.
pub struct Located {
    /// The operation's position, and the file if the object is in one.
    pub location: String,
    pub object: Value,
}

/// The objects of an operation's `resource`, or else of its `file`.
pub fn of_resource_or_file(operation: &mut Fields) -> Vec<Located> {
    match operation.take("resource", "a map") {
        Some(map) => inline(operation, Value::Object(map)),
        None => of_file(operation, "resource"),
    }
}

/// The objects of a `delete`.
pub fn of_ref_or_file(operation: &mut Fields) -> Vec<Located> {
    let Some(mut reference) = operation.map("ref") else { return of_file(operation, "ref") };
    let labels: Map<_, _> = reference.take("labels", "a map").unwrap_or_default();
    let [api_version, kind, name, namespace] =
        ["apiVersion", "kind", "name", "namespace"].map(|field| reference.string(field));
    let metadata = json!({ "name": name, "namespace": namespace, "labels": labels });
    inline(operation, json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata }))
}

fn inline(operation: &mut Fields, object: Value) -> Vec<Located> {
    operation.ignore(&["file"]);
    vec![Located { location: operation.location.clone(), object }]
}

fn of_file(operation: &mut Fields, alternative: &str) -> Vec<Located> {
    let (pattern, reading) = (operation.string("file"), operation.reading);
    if pattern.is_empty() {
        operation.error(&format!("it needs `file` or `{alternative}`"));
        return Vec::new();
    }
    let files = files_matching(&pattern, operation);
    let files = files.inspect_err(|error| operation.error(&error.to_string())).unwrap_or_default();
    let mut objects = Vec::new();
    for file in &files {
        let location = format!("{} ({})", operation.location, relative_path(file, reading.folder));
        let Some(documents) = reading.documents(file, &location) else { continue };
        if documents.is_empty() && files.len() == 1 {
            reading.error(&location, "it has no object");
        }
        for document in documents {
            let is_list = document["items"].is_array();
            for object in if is_list { lab::items_of(document) } else { vec![document] } {
                match object.is_object() {
                    true => objects.push(Located { location: location.clone(), object }),
                    false => reading.error(&location, "a document is not a map"),
                }
            }
        }
    }
    objects
}

fn files_matching(pattern: &str, operation: &Fields) -> Result<Vec<PathBuf>> {
    ensure!(!pattern.contains("://"), "a hunt does not fetch URLs: save it as a file");
    ensure!(
        !(pattern.starts_with('(') && pattern.ends_with(')')),
        "an expression in `file` is not supported: a hunt reads every file before it starts"
    );
    // To Go, `**` is the same as `*`, and `^` negates a class.
    let pattern = pattern.replace("**", "*").replace("[^", "[!");
    let folder = glob::Pattern::escape(&operation.reading.folder.to_string_lossy());
    let found = glob::glob(&format!("{folder}/{pattern}")).ok();
    let found = found.context("`file` is not a valid pattern")?.collect::<Result<Vec<_>, _>>()?;
    // macOS leaves a `._` file of attributes beside each file that it copies.
    let files = Vec::from_iter(found.into_iter().filter(|it| !file_name(it).starts_with("._")));
    ensure!(!files.is_empty(), "no file matches `file`");
    Ok(files)
}
