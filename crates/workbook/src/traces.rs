//! The saved runs: where they go, which is the latest, and each as a page.

use std::{
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use host::files::{entries, write};
use trace::Trace;

use crate::{Exit, course::Course};

/// Saves `trace` under a name that no other run has.
pub fn save(course: &Course, trace: &Trace) -> Result<PathBuf> {
    host::files::private_folder(&course.traces())?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let name = format!("{:02}-{now}-{:04x}.jsonl", trace.header.exercise, fastrand::u16(..));
    let path = course.traces().join(name);
    trace.save(&path).map(|()| path)
}

pub fn latest(course: &Course) -> Result<PathBuf> {
    let all = entries(&course.traces()).unwrap_or_default().into_iter();
    let all = all.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let latest = all.max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok());
    latest.context("no run has been saved yet. `make check-exercise 1` saves one.")
}

/// Writes the page of a run beside its trace, or into `out`.
pub fn page(file: &Path, out: Option<&Path>) -> Result<Exit> {
    let html = trace::html::page(&Trace::open(file)?);
    let beside = || match file.extension().is_some_and(|it| it == "jsonl") {
        true => file.with_extension("html"),
        false => file.with_added_extension("html"),
    };
    let out = std::path::absolute(out.map_or_else(beside, Path::to_owned))?;
    write(&out, &html)?;
    anstream::println!("Open this in a browser: {}", url_of(&out));
    Ok(Exit::Pass)
}

fn url_of(file: &Path) -> String {
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || b"/.-_~".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("file://{}", file.as_os_str().as_encoded_bytes().iter().map(escape).collect::<String>())
}
