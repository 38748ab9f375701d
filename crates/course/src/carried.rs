//! The files of the course, as the binary was built from them, and the digest of those that judge.

use anyhow::Result;
use host::files::read;

use crate::{Course, sources::sha256};

pub struct File {
    pub path: &'static str,
    pub runs: bool,
    pub bytes: &'static [u8],
}

/// Whether the file is part of what decides a verdict.
pub fn judges(file: &File) -> bool {
    let folders = ["crates/drills/src/", "crates/probe/src/", "crates/proxy/src/"];
    folders.iter().any(|folder| file.path.starts_with(folder))
}

/// A digest of the chosen files, and of the libraries that the course is built with.
pub fn digest(course: &Course, carried: &[File], chosen: impl Fn(&File) -> bool) -> Result<String> {
    let lock = read(&course.root.join("Cargo.lock"))?;
    let sums = lock.lines().filter(|line| line.starts_with("checksum")).map(str::as_bytes);
    let files = carried.iter().filter(|file| chosen(file)).map(|file| file.bytes);
    Ok(sha256(&files.chain(sums).collect::<Vec<_>>().concat()))
}
