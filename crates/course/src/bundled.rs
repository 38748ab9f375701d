//! The course's files as they were compiled into `workbook`, the course's command-line program, and
//! digests of them.
//!
//! The grader stores each verdict (whether a student's program passed) under a digest of the source
//! code that checks programs, so that a verdict is not reused after that code has changed.

use std::process::Command;

use anyhow::{Context, Result};
use host::files::read;

use crate::{Course, sources::sha256};

pub struct File {
    /// Relative to the course's root folder.
    pub path: &'static str,
    pub is_executable: bool,
    pub bytes: &'static [u8],
}

/// Whether the file is source code that can change the verdict of a check.
pub fn affects_verdicts(file: &File) -> bool {
    let crates = ["cluster", "drills", "explore", "host", "lab", "probe", "proxy", "trace"];
    let in_this_crate = ["builds/", "checker.rs", "clusters.rs", "probe.rs"];
    let paths = crates.iter().map(|name| format!("crates/{name}/src/"));
    let mut paths = paths.chain(in_this_crate.map(|part| format!("crates/course/src/{part}")));
    paths.any(|path| file.path.starts_with(&path))
}

/// The output of `rustc --version` in the course's folder.
pub fn rustc_version(course: &Course) -> Result<String> {
    version_of(Command::new("rustc").current_dir(&course.root))
}

fn version_of(rustc: &mut Command) -> Result<String> {
    let output = rustc.arg("--version").output();
    // rustup installs a `rustc` even when there is no toolchain. That `rustc` exits with an error.
    let output = output.ok().filter(|output| output.status.success());
    Ok(String::from_utf8(output.context("Rust is needed: https://rustup.rs")?.stdout)?)
}

/// A digest of the included files, the compiler's version, and the versions of all dependencies.
pub fn digest(
    course: &Course,
    files: &[File],
    rustc_version: &str,
    is_included: impl Fn(&File) -> bool,
) -> Result<String> {
    let lock = read(&course.root.join("Cargo.lock"))?;
    let checksums = lock.lines().filter(|line| line.starts_with("checksum")).map(str::as_bytes);
    let contents = files.iter().filter(|file| is_included(file)).map(|file| file.bytes);
    Ok(sha256(
        &contents.chain(checksums).chain([rustc_version.as_bytes()]).collect::<Vec<_>>().concat(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_that_fails_has_no_version() {
        assert!(version_of(&mut Command::new("false")).is_err());
        assert!(version_of(&mut Command::new("rustc")).unwrap().starts_with("rustc 1."));
    }

    #[test]
    fn every_crate_of_ours_that_the_drills_use_affects_verdicts() {
        let crates = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let manifest: toml::Table =
            read(&crates.join("drills/Cargo.toml")).unwrap().parse().unwrap();
        let dependencies = manifest["dependencies"].as_table().unwrap().keys();
        let ours: Vec<_> = dependencies.filter(|name| crates.join(name).is_dir()).collect();
        assert!(!ours.is_empty());
        for name in ours {
            let path = format!("crates/{name}/src/lib.rs").leak();
            assert!(affects_verdicts(&File { path, is_executable: false, bytes: &[] }), "{name}");
        }
    }

    #[test]
    fn only_the_code_that_runs_a_check_affects_verdicts() {
        let affects_verdicts =
            |path| affects_verdicts(&File { path, is_executable: false, bytes: &[] });
        assert!(
            affects_verdicts("crates/trace/src/event.rs")
                && affects_verdicts("crates/cluster/src/flags.rs")
        );
        assert!(
            affects_verdicts("crates/lab/src/waiting.rs")
                && affects_verdicts("crates/host/src/tools/packages.rs")
        );
        assert!(
            affects_verdicts("crates/course/src/checker.rs")
                && !affects_verdicts("crates/course/src/notes.rs")
        );
        assert!(
            !affects_verdicts("src/SUMMARY.md")
                && !affects_verdicts("crates/classroom/src/grade/mod.rs")
        );
    }
}
