//! Saves and opens traces. A trace is a JSON Lines file that records one check of an exercise.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use host::files::entries;
use trace::Trace;

use crate::{Course, files::modified};

/// The size of the largest trace that can be opened. The program under test may send 64 MB, which a
/// trace can hold three times: in requests, in replies, and in the events of the watches with which
/// the check observes the cluster.
const MAX_MEGABYTES: u64 = 256;

/// Saves `trace` under a name that no other run has.
pub fn save(course: &Course, trace: &Trace) -> Result<PathBuf> {
    host::files::create_private_folder(&course.traces_dir())?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let name = format!("{:02}-{now}-{:04x}.jsonl", trace.header.exercise, fastrand::u16(..));
    let path = course.traces_dir().join(name);
    trace.save(&path).map(|()| path)
}

/// The exercise number in the name of `file`, if that name (ignoring its extension) came from
/// [`save`].
pub fn exercise_of(file: &Path) -> Option<u32> {
    let [exercise, seconds, random_suffix] =
        file.file_stem()?.to_str()?.split('-').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let is_time = seconds.len() >= 10 && seconds.parse::<u64>().is_ok();
    let is_random_suffix =
        random_suffix.len() == 4 && u16::from_str_radix(random_suffix, 16).is_ok();
    exercise.parse().ok().filter(|_| is_time && is_random_suffix)
}

/// The most recently saved trace.
pub fn latest(course: &Course) -> Result<PathBuf> {
    let all = entries(&course.traces_dir()).unwrap_or_default().into_iter();
    let all = all.filter(|path| path.extension().is_some_and(|it| it == "jsonl"));
    let latest = all.max_by_key(|path| modified(path));
    latest.context("no run has been saved yet. `make check-exercise 1` saves one.")
}

/// Opens a trace that the user has named. A mail program or an editor may have changed its
/// encoding.
pub fn open(path: &Path) -> Result<Trace> {
    let open = || {
        let mut bytes = Vec::new();
        File::open(path)?.take((MAX_MEGABYTES << 20) + 1).read_to_end(&mut bytes)?;
        let fits = bytes.len() as u64 <= MAX_MEGABYTES << 20;
        ensure!(fits, "it is larger than the limit of {MAX_MEGABYTES} MB");
        Trace::parse(&host::files::decode(&bytes))
    };
    open().with_context(|| format!("cannot read the trace {}", path.display()))
}
