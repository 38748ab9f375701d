//! The saved runs: where they go, and which is the latest.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use host::files::entries;
use trace::Trace;

use crate::Course;

/// The largest trace that is opened. A probe may send 64 MB, which a trace can hold three times:
/// as requests, as replies, and as seen by the lab's own watch.
const MOST_MEGABYTES: u64 = 256;

/// Saves `trace` under a name that no other run has.
pub fn save(course: &Course, trace: &Trace) -> Result<PathBuf> {
    host::files::create_private_folder(&course.traces())?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let name = format!("{:02}-{now}-{:04x}.jsonl", trace.header.exercise, fastrand::u16(..));
    let path = course.traces().join(name);
    trace.save(&path).map(|()| path)
}

/// The exercise's number, if [`save`] chose the name of `file`, apart from its extension.
pub fn exercise_of(file: &Path) -> Option<u32> {
    let [exercise, seconds, tag] = file.file_stem()?.to_str()?.split('-').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let is_time = seconds.len() >= 10 && seconds.parse::<u64>().is_ok();
    let is_tag = tag.len() == 4 && u16::from_str_radix(tag, 16).is_ok();
    exercise.parse().ok().filter(|_| is_time && is_tag)
}

pub fn latest(course: &Course) -> Result<PathBuf> {
    let all = entries(&course.traces()).unwrap_or_default().into_iter();
    let all = all.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let latest = all.max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok());
    latest.context("no run has been saved yet. `make check-exercise 1` saves one.")
}

/// Opens a trace that a user names, which may have been through a mail program or an editor.
pub fn open(path: &Path) -> Result<Trace> {
    let open = || {
        let mut bytes = Vec::new();
        File::open(path)?.take((MOST_MEGABYTES << 20) + 1).read_to_end(&mut bytes)?;
        let fits = bytes.len() as u64 <= MOST_MEGABYTES << 20;
        ensure!(fits, "it is larger than the limit of {MOST_MEGABYTES} MB");
        Trace::parse(&host::files::decode(&bytes))
    };
    open().with_context(|| format!("cannot read the trace {}", path.display()))
}
