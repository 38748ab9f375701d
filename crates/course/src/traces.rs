//! The saved runs: where they go, and which is the latest.

use std::{
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use host::files::entries;
use trace::Trace;

use crate::Course;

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

/// Opens a trace that a user names, which may have been through a mail program or an editor.
pub fn open(path: &Path) -> Result<Trace> {
    let open = || Trace::parse(&host::files::decode(&std::fs::read(path)?));
    open().with_context(|| format!("cannot read the trace {}", path.display()))
}
