//! The files of the course, as the binary was built from them, and the digest of those that judge.

use std::process::Command;

use anyhow::{Context, Result};
use host::files::read;

use crate::{Course, sources::sha256};

pub struct File {
    pub path: &'static str,
    pub runs: bool,
    pub bytes: &'static [u8],
}

/// Whether the file is part of what decides a verdict.
pub fn judges(file: &File) -> bool {
    let crates = ["cluster", "drills", "host", "lab", "probe", "proxy", "trace"];
    let of_course = ["builds/", "checker.rs", "clusters.rs", "probe.rs"];
    let paths = crates.iter().map(|name| format!("crates/{name}/src/"));
    let mut paths = paths.chain(of_course.map(|part| format!("crates/course/src/{part}")));
    paths.any(|path| file.path.starts_with(&path))
}

/// The version of the compiler that builds the course's programs.
pub fn compiler(course: &Course) -> Result<String> {
    version_of(Command::new("rustc").current_dir(&course.root))
}

fn version_of(rustc: &mut Command) -> Result<String> {
    let said = rustc.arg("--version").output();
    // rustup has a `rustc` even where it has no toolchain.
    let said = said.ok().filter(|said| said.status.success());
    Ok(String::from_utf8(said.context("Rust is needed: https://rustup.rs")?.stdout)?)
}

/// A digest of the chosen files, the compiler, and the libraries that the course is built with.
pub fn digest(
    course: &Course,
    carried: &[File],
    compiler: &str,
    chosen: impl Fn(&File) -> bool,
) -> Result<String> {
    let lock = read(&course.root.join("Cargo.lock"))?;
    let sums = lock.lines().filter(|line| line.starts_with("checksum")).map(str::as_bytes);
    let files = carried.iter().filter(|file| chosen(file)).map(|file| file.bytes);
    Ok(sha256(&files.chain(sums).chain([compiler.as_bytes()]).collect::<Vec<_>>().concat()))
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
    fn all_that_a_drill_runs_on_judges() {
        let judges = |path| judges(&File { path, runs: false, bytes: &[] });
        assert!(judges("crates/trace/src/event.rs") && judges("crates/cluster/src/flags.rs"));
        assert!(judges("crates/lab/src/waiting.rs") && judges("crates/host/src/tools/packages.rs"));
        assert!(judges("crates/course/src/checker.rs") && !judges("crates/course/src/notes.rs"));
        assert!(!judges("src/SUMMARY.md") && !judges("crates/classroom/src/grade/pages.rs"));
    }
}
