//! Builds probes with cargo, on the dependencies that the checker's own build left.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use cluster::{
    last_lines,
    process::{Group, lock},
};
use serde_json::Value;
use tokio::process::Command;

use crate::{
    course::{Course, Exercise, entries, read, write},
    sources::Sources,
};

const NO_CARGO: &str = "cargo is needed to build a probe. Install Rust from https://rustup.rs";

pub enum Built {
    Binary(PathBuf),
    /// The code is at fault, and these are the compiler's own words.
    Rejected(String),
}

/// Builds the learner's crate where it stands, so that the compiler names the files they edit.
pub async fn learners_crate(course: &Course, exercise: &Exercise) -> Result<Built> {
    let package = format!("exercise-{:02}", exercise.number);
    warn_if_cold(course);
    let mut command = cargo(course, &course.root);
    build(command.args(["build", "--package", &package]), &exercise.path()).await
}

/// Builds sources that have no place in the workspace: a starter, a solution or a variant.
///
/// They take turns as one crate in a workspace under `target`, so each reuses the incremental
/// build of the last, and a learner's broken manifest stops none. The binary is kept under
/// `label` until its sources or their dependencies change.
pub async fn staged(course: &Course, label: &str, sources: &Sources) -> Result<Built> {
    let (manifest, lock_file) =
        (read(&course.root.join("Cargo.toml"))?, read(&course.root.join("Cargo.lock"))?);
    let mut hasher = DefaultHasher::new();
    (sources, &manifest, &lock_file, Sources::read(&course.root.join("crates/probe"))?)
        .hash(&mut hasher);
    let shelf = course.target().join("probes").join(label);
    let kept = shelf.join(format!("probe-{:016x}", hasher.finish()));

    let stage = course.target().join("stage");
    let _lock = lock(&course.target().join("stage.lock")).await?;
    if kept.exists() {
        return Ok(Built::Binary(kept));
    }
    lay_stage(course, &stage, &manifest, &lock_file, sources)?;
    warn_if_cold(course);
    // Online, cargo would ask the registry about the staged crate's dependencies every time. But a
    // checker that was installed ready built has not downloaded them yet.
    let built = match build(cargo(course, &stage).args(["build", "--offline"]), "staged").await {
        Err(_) => build(cargo(course, &stage).arg("build"), "staged").await?,
        Ok(built) => built,
    };
    let Built::Binary(binary) = built else { return Ok(built) };

    fs::create_dir_all(&shelf)?;
    entries(&shelf)?.iter().try_for_each(fs::remove_file)?;
    // A move, because a copy is open for writing, and a child that another thread forks at that
    // moment would keep it so: starting the probe would then fail with "text file busy".
    fs::rename(binary, &kept)?;
    Ok(Built::Binary(kept))
}

/// What a crate with this manifest is compiled against, so that rustc can be called without cargo.
pub struct Libraries {
    /// The crate's own dependencies: each name, and its file's.
    pub direct: Vec<(String, String)>,
    /// Every compiled file that those need.
    pub files: Vec<PathBuf>,
}

pub async fn libraries(course: &Course, manifest: &str) -> Result<Libraries> {
    let files = [("Cargo.toml", manifest), ("src/main.rs", "fn main() {}")];
    let empty = Sources(files.map(|(path, text)| (path.to_owned(), text.to_owned())).into());
    let (stage, root) = (course.target().join("stage"), &course.root);
    let _lock = lock(&course.target().join("stage.lock")).await?;
    let (workspace, lock_file) = (read(&root.join("Cargo.toml"))?, read(&root.join("Cargo.lock"))?);
    lay_stage(course, &stage, &workspace, &lock_file, &empty)?;
    warn_if_cold(course);

    let run = async |more: &[&str]| {
        let mut command = cargo(course, &stage);
        command.args(["build", "--verbose", "--color=never", "--message-format=json"]).args(more);
        Group::new()?.output(&mut command).await.context(NO_CARGO)
    };
    let output = match run(&["--offline"]).await? {
        output if output.status.success() => output,
        _ => run(&[]).await?,
    };
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "cargo failed. It said:\n{}", last_lines(&said, 20));

    // A crate may be built both for macros and for the program, and only the call says which is meant.
    let call = said.lines().find(|line| line.contains("--crate-name staged "));
    let direct = call.context("cargo did not say how it calls rustc")?.split("--extern ").skip(1);
    let direct = direct.filter_map(|rest| {
        let (name, path) = rest.trim_start_matches('\'').split_once('=')?;
        let file = path.split_once("/debug/deps/")?.1.split([' ', '\'', '`']).next()?;
        Some((name.to_owned(), file.to_owned()))
    });
    let messages =
        output.stdout.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Value>);
    let files = messages
        .flat_map(|it| serde_json::from_value::<Vec<PathBuf>>(it["filenames"].clone()))
        .flatten();
    let files = files.filter(|file| file.parent().is_some_and(|it| it.ends_with("deps")));
    Ok(Libraries { direct: direct.collect(), files: files.collect() })
}

fn warn_if_cold(course: &Course) {
    if !course.is_built() {
        anstream::eprintln!("Building a probe's dependencies. The first time takes a few minutes.");
    }
}

fn lay_stage(
    course: &Course,
    stage: &Path,
    manifest: &str,
    lock_file: &str,
    sources: &Sources,
) -> Result<()> {
    // Every source gets a fresh time, or cargo might take the last occupant's build for this one's.
    let _ = fs::remove_dir_all(stage);
    for (path, text) in &sources.0 {
        write(&stage.join("staged").join(path), text)?;
    }
    let mut workspace: toml::Table = manifest.parse()?;
    let section = workspace.get_mut("workspace").and_then(toml::Value::as_table_mut);
    let section = section.context("Cargo.toml has no [workspace]")?;
    for key in ["members", "default-members"] {
        section.insert(key.into(), vec!["staged"].into());
    }
    write(&stage.join("Cargo.toml"), &workspace.to_string())?;
    write(&stage.join("Cargo.lock"), lock_file)?;

    let mut package: toml::Table = sources.0["Cargo.toml"].parse()?;
    package["package"]["name"] = "staged".into();
    package.remove("bin");
    write(&stage.join("staged/Cargo.toml"), &package.to_string())?;
    // At the same relative path, `probe` is the same package to cargo, and is not built again.
    Ok(std::os::unix::fs::symlink(course.root.join("crates"), stage.join("crates"))?)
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
    command.args(["--quiet", "--color=never", "--message-format=json"]);
    let output = Group::new()?.output(command).await;
    let output = output.context(NO_CARGO)?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let messages: Vec<Value> =
        stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if output.status.success() {
        let binary = messages.iter().rev().find_map(|message| message["executable"].as_str());
        return Ok(Built::Binary(binary.context("cargo built no program")?.into()));
    }

    let in_folder = |message: &Value| {
        message["manifest_path"].as_str().is_some_and(|path| path.contains(folder))
    };
    let errors = messages.iter().filter(|message| message["message"]["level"] == "error");
    let (theirs, others): (Vec<&Value>, Vec<&Value>) =
        errors.partition(|message| in_folder(message));
    let rendered = |errors: Vec<&Value>| -> String {
        errors.iter().filter_map(|error| error["message"]["rendered"].as_str()).collect()
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    if !theirs.is_empty() {
        return Ok(Built::Rejected(rendered(theirs)));
    }
    if others.is_empty() && stderr.contains(&format!("{folder}/Cargo.toml")) {
        return Ok(Built::Rejected(stderr.into_owned()));
    }
    bail!(
        "cargo failed, and not over the code in {folder}. It said:\n{}\nMend what it names, then run this again. `make doctor` may say more.",
        last_lines(&(rendered(others) + &stderr), 20)
    )
}
