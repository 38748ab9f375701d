//! Works out which files of a kuttl test case belong to which step, by kuttl's rules for their
//! names. `hunt.toml`, in the same folder, has this tool's own settings.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result};
use host::files::{entries, file_name, read};
use regex::Regex;

use super::directives::Diagnostics;
use crate::scenario::documents::{is_yaml, relative_path};

/// What is done with the objects in a file: they are applied, must exist, or must not exist.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Apply,
    Assert,
    Errors,
}

pub struct StepFile {
    pub path: PathBuf,
    pub role: Role,
}

#[derive(Default)]
pub struct StepFiles {
    /// The step's name, from its first numbered file or folder that is not for asserts or errors.
    pub name: String,
    pub files: Vec<StepFile>,
}

/// A name of the form `NUMBER-TITLE.gotmpl.yaml`, in which only the title is required.
struct FileName {
    number: Option<String>,
    title: String,
    is_template: bool,
}

impl FileName {
    fn of(path: &Path) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:([0-9]+)-)?([^-.]+(?:-[^.]+)?)(?:(\.gotmpl)?\.yaml)?$")
                .expect("it is valid")
        });
        let name = file_name(path);
        let parts = NAME.captures(&name)?;
        Some(Self {
            number: parts.get(1).map(|it| it.as_str().to_owned()),
            title: parts[2].to_owned(),
            is_template: parts.get(3).is_some(),
        })
    }
}

fn role_of(title: &str) -> Role {
    match title.split('-').next().unwrap_or_default().to_lowercase().as_str() {
        "assert" => Role::Assert,
        "errors" => Role::Errors,
        _ => Role::Apply,
    }
}

/// The files of each step, by its number, in the order in which kuttl loads them.
pub fn steps(folder: &Path, diagnostics: &mut Diagnostics) -> Result<BTreeMap<u32, StepFiles>> {
    let (mut steps, mut skipped) = (BTreeMap::<u32, StepFiles>::new(), Vec::new());
    for path in entries(folder)? {
        let Some(FileName { number: Some(number), title, .. }) = FileName::of(&path) else {
            skipped.extend(is_yaml(&path).then(|| file_name(&path)));
            continue;
        };
        let too_large = || format!("{} has too large a number", file_name(&path));
        let step = steps.entry(number.parse().with_context(too_large)?).or_default();
        if role_of(&title) == Role::Apply && step.name.is_empty() {
            step.name = title;
        }
        let paths = if path.is_dir() { entries(&path)? } else { vec![path] };
        step.files.extend(paths.into_iter().filter_map(|it| step_file(it, folder, diagnostics)));
    }

    // A file that a step, a command or a setting names is in use, and needs no note.
    let paths = steps.values().flat_map(|step| &step.files).map(|file| file.path.clone());
    let texts = Vec::from_iter(paths.chain([folder.join("hunt.toml")]).flat_map(|it| read(&it)));
    for name in skipped.iter().filter(|name| !texts.iter().any(|text| text.contains(*name))) {
        diagnostics.notes.push(format!(
            "{name}: as in kuttl, this file is skipped. A step's file is named NN-name.yaml."
        ));
    }
    Ok(steps)
}

/// Gives a file its role by its own name, even inside a numbered folder. `None` if the file is
/// skipped or refused.
fn step_file(path: PathBuf, folder: &Path, diagnostics: &mut Diagnostics) -> Option<StepFile> {
    let file = relative_path(&path, folder);
    let refusal = match FileName::of(&path) {
        _ if path.is_dir() => "kuttl fails on a folder inside a step's folder",
        Some(FileName { is_template: true, .. }) => "templates are not supported",
        Some(FileName { title, .. }) => {
            let role = role_of(&title);
            let after_numbers =
                title.trim_start_matches(|it: char| it.is_ascii_digit() || it == '-');
            if role != role_of(after_numbers) {
                diagnostics.notes.push(format!(
                    "{file}: as in kuttl, its objects are applied, because `assert` or `errors` \
                     does not come right after the step's number."
                ));
            }
            return Some(StepFile { path, role });
        }
        None if is_yaml(&path) => "kuttl fails on this name in a step's folder. Use NAME.yaml",
        None => return None,
    };
    diagnostics.errors.push(format!("{file}: {refusal}"));
    None
}

/// The files that a path in a `TestStep` stands for. In a folder, kuttl reads only `*.yaml`.
pub fn files_at(
    path: PathBuf,
    folder: &Path,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let mut files = Vec::new();
    for file in entries(&path)?.into_iter().filter(|it| !it.is_dir()) {
        let name = file_name(&file);
        // macOS leaves a `._` file of attributes beside each file that it copies.
        if name.ends_with(".yaml") && !name.starts_with("._") {
            files.push(file);
        } else if is_yaml(&file) {
            diagnostics.notes.push(format!(
                "{}: as in kuttl, this file is skipped. Only a folder's .yaml files are read.",
                relative_path(&file, folder)
            ));
        }
    }
    Ok(files)
}

/// Whether `folder` is a test case.
pub fn is_in(folder: &Path) -> bool {
    let is_step = |path: &PathBuf| FileName::of(path).is_some_and(|it| it.number.is_some());
    entries(folder).is_ok_and(|it| it.iter().any(is_step))
}

/// The names of the folders in `folder` that are test cases.
pub fn cases_in(folder: &Path) -> Result<Vec<String>> {
    Ok(entries(folder)?.iter().filter(|it| is_in(it)).map(|it| file_name(it)).collect())
}
