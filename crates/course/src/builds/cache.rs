//! Builds and caches programs outside the course's cargo workspace: an exercise's starting code,
//! its solution, or a patched copy of the solution. Such a program under test is called a probe,
//! and `probe` is also the name of the library that it links.
//!
//! The sources are copied into a scratch workspace under `target`. Its crates always have the same
//! names, so each build reuses the incremental state of the previous one, and a broken manifest in
//! a learner's exercise cannot stop it. A binary stays in the cache until its sources or its
//! dependencies change.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use host::files::{self, entries, read, write};

use super::cargo::{BuildOutcome, CargoOutput, cargo, warn_if_first_build};
use crate::{Course, sources::Sources};

/// The name of the scratch workspace's first crate. The others have a number after this name.
pub(super) const FIRST_CRATE: &str = "scratch_crate";

/// Builds `sources`, unless the cache has them already. `label`, such as `09-solution`, names the
/// cache folder, which keeps only its latest binary.
pub async fn build_cached(course: &Course, label: &str, sources: &Sources) -> Result<BuildOutcome> {
    let scratch = ScratchWorkspace::lock(course).await?;
    let cached = scratch.cache_path(label, sources);
    if !cached.exists() {
        match scratch.build(&[sources], "--quiet").await?.outcome(FIRST_CRATE)? {
            BuildOutcome::Binary(binary) => move_to_cache(&binary, &cached)?,
            compile_error => return Ok(compile_error),
        }
    }
    Ok(BuildOutcome::Binary(cached))
}

/// Fills the cache for many pairs of a label and its sources, with one build on each core. It stops
/// at the first compile error, which a later call of [`build_cached`] reports.
pub async fn build_all_cached(course: &Course, programs: &[(String, Sources)]) -> Result<()> {
    let scratch = ScratchWorkspace::lock(course).await?;
    let paths =
        programs.iter().map(|(label, sources)| (scratch.cache_path(label, sources), sources));
    let missing: Vec<_> = paths.filter(|(cached, _)| !cached.exists()).collect();
    // Adjacent programs are similar, so each crate builds a consecutive range of them, one in each
    // round. A range has at least four programs, because a crate's first build is not incremental
    // and so is slow.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let rounds = missing.len().div_ceil(cores).max(4);
    for round in 0..rounds.min(missing.len()) {
        let (paths, sources): (Vec<_>, Vec<_>) =
            missing.iter().skip(round).step_by(rounds).cloned().unzip();
        let output = scratch.build(&sources, "--quiet").await?;
        if !output.succeeded {
            break;
        }
        for (index, cached) in paths.iter().enumerate() {
            let binary = output.executables().find(|it| it.ends_with(crate_name(index)));
            move_to_cache(&binary.context("cargo built no program")?, cached)?;
        }
    }
    Ok(())
}

fn crate_name(index: usize) -> String {
    if index == 0 { FIRST_CRATE.into() } else { format!("{FIRST_CRATE}{index}") }
}

/// Moves `binary` to the path `cached`, and deletes older binaries with the same label.
fn move_to_cache(binary: &Path, cached: &Path) -> Result<()> {
    let folder = cached.parent().context("a probe is kept in a folder")?;
    fs::create_dir_all(folder)?;
    entries(folder)?.iter().try_for_each(fs::remove_file)?;
    // Move and do not copy. A copy is open for writing, and a child process that another thread
    // forks at that moment inherits the descriptor. Running the binary would then fail with "text
    // file busy".
    Ok(fs::rename(binary, cached)?)
}

/// Exclusive use of the scratch workspace, until this value is dropped.
pub(super) struct ScratchWorkspace<'a> {
    course: &'a Course,
    manifest: String,
    lock_file: String,
    /// The sources of the `probe` library crate, on which every exercise depends.
    probe: Sources,
    _lock: File,
}

impl<'a> ScratchWorkspace<'a> {
    pub async fn lock(course: &'a Course) -> Result<Self> {
        Ok(Self {
            course,
            manifest: read(&course.root.join("Cargo.toml"))?,
            lock_file: read(&course.root.join("Cargo.lock"))?,
            probe: Sources::read(&course.root.join("crates/probe"))?,
            _lock: files::lock(&course.target_dir().join("scratch.lock")).await?,
        })
    }

    fn cache_path(&self, label: &str, sources: &Sources) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (sources, &self.manifest, &self.lock_file, &self.probe).hash(&mut hasher);
        self.course.target_dir().join(format!("probes/{label}/probe-{:016x}", hasher.finish()))
    }

    pub async fn build(&self, crates: &[&Sources], verbosity: &str) -> Result<CargoOutput> {
        let folder = self.course.target_dir().join("scratch");
        self.write_workspace(&folder, crates)?;
        warn_if_first_build(self.course);
        let build = async |more: &[&str]| {
            CargoOutput::run(cargo(self.course, &folder).args(["build", verbosity]).args(more))
                .await
        };
        // Try offline first, because cargo would otherwise query the registry on every build. That
        // fails if `workbook` was installed as a binary and the dependencies were never downloaded.
        match build(&["--offline"]).await? {
            output if output.succeeded || output.errors().next().is_some() => Ok(output),
            _ => build(&[]).await,
        }
    }

    fn write_workspace(&self, folder: &Path, crates: &[&Sources]) -> Result<()> {
        // Rewrite every file, so that its new modification time makes cargo compile it.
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
        // Leave out debug information. Nobody debugs these programs, and hundreds of them are
        // built.
        let packages =
            ["profile", "dev", "package"].into_iter().try_fold(&mut workspace, |table, key| {
                table.entry(key).or_insert_with(|| toml::Table::new().into()).as_table_mut()
            });
        let without_debug_info = |name| (name, toml::Value::from(toml::toml! { debug = false }));
        packages
            .context("Cargo.toml has a broken [profile]")?
            .extend(names.into_iter().map(without_debug_info));
        write(&folder.join("Cargo.toml"), &workspace.to_string())?;
        write(&folder.join("Cargo.lock"), &self.lock_file)?;
        // At the same relative path, `probe` is the same package to cargo, and is not built again.
        Ok(std::os::unix::fs::symlink(self.course.root.join("crates"), folder.join("crates"))?)
    }
}
