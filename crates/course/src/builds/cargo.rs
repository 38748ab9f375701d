//! Calls cargo, and tells a fault in the code from a fault in the set-up.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Output,
};

use anyhow::{Context, Result, bail, ensure};
use host::{
    files::{entries, file_name, files_below, read, remove_folder, write},
    last_lines,
    process::ProcessGroup,
};
use serde_json::Value;
use tokio::process::Command;
use trace::Warning;

use crate::{Course, Exercise};

pub enum Built {
    Binary(PathBuf),
    /// The code is at fault, and these are the compiler's own words.
    Rejected(String),
}

/// Builds the learner's crate where it stands, so that the compiler names the files they edit.
pub async fn learners_crate(course: &Course, exercise: &Exercise) -> Result<(Built, Vec<Warning>)> {
    let package = format!("exercise-{:02}", exercise.number);
    warn_if_cold(course);
    let mut command = cargo(course, &course.root);
    let folder = course.root.join(exercise.path());
    let (binary, receipt) = (
        course.target().join("debug").join(&package),
        course.target().join("built").join(&package),
    );
    // cargo goes by times, and a file that was moved into place or unpacked has an old one.
    let sources = contents(&folder);
    let as_built =
        || format!("{sources} {:?}", binary.metadata().and_then(|it| it.modified()).ok());
    if read(&receipt).ok() != Some(as_built()) {
        for fingerprint in entries(&course.target().join("debug/.fingerprint"))? {
            if file_name(&fingerprint).starts_with(&format!("{package}-")) {
                remove_folder(&fingerprint)?;
            }
        }
    }
    let report = Report::of(command.args(["build", "--quiet", "--package", &package])).await?;
    let built = report.outcome(&exercise.path())?;
    if let Built::Rejected(_) = built {
        return Ok((built, Vec::new()));
    }
    write(&receipt, &as_built())?;
    Ok((built, report.warnings(&exercise.path())))
}

/// A hash of all that the compiler might read in a crate's folder.
fn contents(folder: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in files_below(folder).unwrap_or_default() {
        if !file.ends_with("notes.md") {
            (&file, std::fs::read(&file).ok()).hash(&mut hasher);
        }
    }
    hasher.finish()
}

pub(super) fn warn_if_cold(course: &Course) {
    if !course.is_built() {
        anstream::eprintln!("Building a probe's dependencies. The first time takes a few minutes.");
    }
}

/// cargo, without the variables that `cargo run` and `cargo test` set for us. Build scripts
/// watch some of them, and would take the change as a reason to build again.
pub fn cargo(course: &Course, folder: &Path) -> Command {
    let mut command = Command::new("cargo");
    let ours = [
        "CARGO_PKG_",
        "CARGO_MANIFEST_",
        "CARGO_BIN_",
        "CARGO_CRATE_",
        "CARGO_PRIMARY_",
        "OUT_DIR",
    ];
    for (name, _) in std::env::vars_os() {
        if ours.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.current_dir(folder).env("CARGO_TARGET_DIR", course.target());
    command
}

/// Runs a `cargo build`. A failure within `folder` is the code's, and any other is the set-up's.
pub async fn build(command: &mut Command, folder: &str) -> Result<Built> {
    Report::of(command.arg("--quiet")).await?.outcome(folder)
}

/// What one `cargo build` said.
pub(super) struct Report {
    pub succeeded: bool,
    pub messages: Vec<Value>,
    pub stderr: String,
}

impl Report {
    pub async fn of(command: &mut Command) -> Result<Self> {
        command.args(["--color=never", "--message-format=json"]);
        let Output { status, stdout, stderr } = ProcessGroup::new()?
            .output(command)
            .await
            .context("cargo is needed to build a probe. Install Rust from https://rustup.rs")?;
        Ok(Self {
            succeeded: status.success(),
            messages: stdout
                .split(|byte| *byte == b'\n')
                .flat_map(serde_json::from_slice)
                .collect(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }

    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        self.messages.iter().filter_map(|message| Some(message["executable"].as_str()?.into()))
    }

    pub fn errors(&self) -> impl Iterator<Item = &Value> {
        self.messages.iter().filter(|message| message["message"]["level"] == "error")
    }

    /// An unused `Result` or future comes first, because it is the likeliest to be a bug.
    fn warnings(&self, folder: &str) -> Vec<Warning> {
        let messages = self.messages.iter().filter(|it| is_about(it, folder));
        let mut messages: Vec<&Value> =
            messages.map(|it| &it["message"]).filter(|it| it["level"] == "warning").collect();
        messages.sort_by_key(|it| it["code"]["code"] != "unused_must_use");
        let warning = |message: &Value| {
            let span = message["spans"].as_array()?.iter().find(|it| it["is_primary"] == true)?;
            let file = file_name(Path::new(span["file_name"].as_str()?));
            Some(Warning {
                summary: format!("{file}:{}: {}", span["line_start"], message["message"].as_str()?),
                output: message["rendered"]
                    .as_str()?
                    .trim_end()
                    .lines()
                    .map(String::from)
                    .collect(),
            })
        };
        messages.into_iter().filter_map(warning).collect()
    }

    pub fn outcome(&self, folder: &str) -> Result<Built> {
        if self.succeeded {
            return Ok(Built::Binary(self.programs().last().context("cargo built no program")?));
        }
        let said = self.errors().map(Value::to_string).collect::<String>() + &self.stderr;
        // The code that an error quotes may have such words too, so only the system's own count.
        ensure!(
            !["(os error 28)", "(os error 122)", ": No space left on device"]
                .iter()
                .any(|it| said.contains(it)),
            "cargo has no space left for its build."
        );
        let (theirs, others): (Vec<&Value>, Vec<&Value>) =
            self.errors().partition(|message| is_about(message, folder));
        let rendered = |errors: Vec<&Value>| -> String {
            errors.iter().filter_map(|error| error["message"]["rendered"].as_str()).collect()
        };
        if !theirs.is_empty() {
            return Ok(Built::Rejected(rendered(theirs)));
        }
        if others.is_empty() && self.stderr.contains(&format!("{folder}/Cargo.toml")) {
            return Ok(Built::Rejected(self.stderr.clone()));
        }
        bail!(
            "cargo failed, and not over the code in {folder}. It said:\n{}\nMend what it names, then run this again. `make doctor` may say more.",
            last_lines(&(rendered(others) + &self.stderr), 20)
        )
    }
}

/// Whether a message of cargo's is about the crate in `folder`.
fn is_about(message: &Value, folder: &str) -> bool {
    message["manifest_path"].as_str().is_some_and(|path| path.contains(folder))
}
