//! Builds sources that have no place in the workspace: a starter, a solution or a variant.
//!
//! They take turns as the crates of a workspace under `target`, so each reuses the incremental
//! build of the last, and a learner's broken manifest stops none. A binary is kept under its label
//! until its sources or their dependencies change.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use host::files::{entries, lock, read, write};

use super::cargo::{Built, Report, cargo, warn_if_cold};
use crate::{Course, sources::Sources};

/// The name of the first crate. The others have a number after it.
pub(super) const CRATE: &str = "staged";

pub async fn staged(course: &Course, label: &str, sources: &Sources) -> Result<Built> {
    let stage = Stage::take(course).await?;
    let kept = stage.place_for(label, sources);
    if !kept.exists() {
        match stage.build(&[sources], "--quiet").await?.outcome(CRATE)? {
            Built::Binary(binary) => keep(&binary, &kept)?,
            rejected => return Ok(rejected),
        }
    }
    Ok(Built::Binary(kept))
}

/// Builds many programs, one on each core, so that [`staged`] finds them built. It stops at the
/// first that does not compile, and leaves it to `staged` to say why.
pub async fn stage_all(course: &Course, programs: &[(String, Sources)]) -> Result<()> {
    let stage = Stage::take(course).await?;
    let places = programs.iter().map(|(label, sources)| (stage.place_for(label, sources), sources));
    let missing: Vec<_> = places.filter(|(kept, _)| !kept.exists()).collect();
    // Neighbours are alike, so each crate gets a run of them. A short run would not repay the
    // crate's first build.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let turns = missing.len().div_ceil(cores).max(4);
    for turn in 0..turns.min(missing.len()) {
        let (places, sources): (Vec<_>, Vec<_>) =
            missing.iter().skip(turn).step_by(turns).cloned().unzip();
        let report = stage.build(&sources, "--quiet").await?;
        if !report.succeeded {
            break;
        }
        for (index, kept) in places.iter().enumerate() {
            let binary = report.programs().find(|it| it.ends_with(crate_name(index)));
            keep(&binary.context("cargo built no program")?, kept)?;
        }
    }
    Ok(())
}

fn crate_name(index: usize) -> String {
    if index == 0 { CRATE.into() } else { format!("{CRATE}{index}") }
}

fn keep(binary: &Path, kept: &Path) -> Result<()> {
    let shelf = kept.parent().context("a probe is kept in a folder")?;
    fs::create_dir_all(shelf)?;
    entries(shelf)?.iter().try_for_each(fs::remove_file)?;
    // A move, because a copy is open for writing, and a child that another thread forks at that
    // moment would keep it so: starting the probe would then fail with "text file busy".
    Ok(fs::rename(binary, kept)?)
}

/// The use of the stage, which one command has at a time.
pub(super) struct Stage<'a> {
    course: &'a Course,
    manifest: String,
    lock_file: String,
    probe: Sources,
    _turn: File,
}

impl<'a> Stage<'a> {
    pub async fn take(course: &'a Course) -> Result<Self> {
        Ok(Self {
            course,
            manifest: read(&course.root.join("Cargo.toml"))?,
            lock_file: read(&course.root.join("Cargo.lock"))?,
            probe: Sources::read(&course.root.join("crates/probe"))?,
            _turn: lock(&course.target().join("stage.lock")).await?,
        })
    }

    fn place_for(&self, label: &str, sources: &Sources) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (sources, &self.manifest, &self.lock_file, &self.probe).hash(&mut hasher);
        self.course.target().join(format!("probes/{label}/probe-{:016x}", hasher.finish()))
    }

    pub async fn build(&self, crates: &[&Sources], verbosity: &str) -> Result<Report> {
        let folder = self.course.target().join("stage");
        self.lay(&folder, crates)?;
        warn_if_cold(self.course);
        let build = async |more: &[&str]| {
            Report::of(cargo(self.course, &folder).args(["build", verbosity]).args(more)).await
        };
        // Online, cargo would ask the registry about the staged crate's dependencies every time. But
        // a checker that was installed ready built has not downloaded them yet.
        match build(&["--offline"]).await? {
            report if report.succeeded || report.errors().next().is_some() => Ok(report),
            _ => build(&[]).await,
        }
    }

    fn lay(&self, folder: &Path, crates: &[&Sources]) -> Result<()> {
        // Every source gets a fresh time, or cargo might take the last occupant's build for this one's.
        let _ = fs::remove_dir_all(folder);
        let names: Vec<String> = (0..crates.len()).map(crate_name).collect();
        for (name, sources) in names.iter().zip(crates) {
            for (path, text) in &sources.0 {
                write(&folder.join(name).join(path), text)?;
            }
            let mut package: toml::Table = sources.0["Cargo.toml"].parse()?;
            package["package"]["name"] = name.as_str().into();
            package.remove("bin");
            write(&folder.join(name).join("Cargo.toml"), &package.to_string())?;
        }
        let mut workspace: toml::Table = self.manifest.parse()?;
        let section = workspace.get_mut("workspace").and_then(toml::Value::as_table_mut);
        let section = section.context("Cargo.toml has no [workspace]")?;
        for key in ["members", "default-members"] {
            section.insert(key.into(), names.clone().into());
        }
        // Nobody steps through these, and hundreds are built.
        let packages =
            ["profile", "dev", "package"].into_iter().try_fold(&mut workspace, |table, key| {
                table.entry(key).or_insert_with(|| toml::Table::new().into()).as_table_mut()
            });
        let lean = |name| (name, toml::Value::from(toml::toml! { debug = false }));
        packages.context("Cargo.toml has a broken [profile]")?.extend(names.into_iter().map(lean));
        write(&folder.join("Cargo.toml"), &workspace.to_string())?;
        write(&folder.join("Cargo.lock"), &self.lock_file)?;
        // At the same relative path, `probe` is the same package to cargo, and is not built again.
        Ok(std::os::unix::fs::symlink(self.course.root.join("crates"), folder.join("crates"))?)
    }
}
