//! Builds `probe-clock`, the library through which the checker moves a Rust probe's clock. It is
//! compiled here, and not into the checker, because it must suit the probe's own toolchain.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use host::{
    files::{lock, read},
    process::ProcessGroup,
};
use tokio::process::Command;

use crate::Course;

/// `None` on a system that the library does not support.
pub async fn clock_library(course: &Course) -> Result<Option<PathBuf>> {
    if !cfg!(target_os = "linux") {
        return Ok(None);
    }
    let (source, mut hasher) =
        (course.root.join("crates/probe-clock/src/lib.rs"), DefaultHasher::new());
    read(&source)?.hash(&mut hasher);
    let folder = course.target_dir().join("probe-clock");
    let library = folder.join(format!("{:016x}.so", hasher.finish()));
    let _lock = lock(&folder.join("lock")).await?;
    if !library.exists() {
        let (mut rustc, unfinished) = (Command::new("rustc"), folder.join("unfinished.so"));
        rustc.args(["--edition=2024", "--crate-type=cdylib", "-O", "-Cstrip=symbols", "-o"]);
        rustc.args([&unfinished, &source]).current_dir(&course.root);
        let output = ProcessGroup::new()?.output(&mut rustc).await.context("cannot run rustc")?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "cannot build {}:\n{errors}", source.display());
        std::fs::rename(unfinished, &library)?;
    }
    Ok(Some(library))
}
