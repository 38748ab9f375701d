//! What takes the disk, and what to say when it is full.

use std::{env, path::PathBuf};

use anyhow::{Result, ensure};
use host::{
    disk::{megabytes_free, megabytes_in},
    shell_quote,
};

use crate::{Course, report};

/// etcd sets 128 MB aside for its log as it starts.
const LITTLE_MEGABYTES: u64 = 150;
/// With less than this, no build or run says anything about a probe.
const NO_MEGABYTES: u64 = 2;

/// A line for each thing that grows, with its size and the way to be rid of it.
pub fn uses(course: &Course) -> Vec<String> {
    let (state, tools) = (course.state(), course.tools().map(|it| it.cache().to_owned()));
    let all = [
        ("Traces", course.traces(), "`make clean` keeps only the latest of each exercise"),
        ("Hunts", state.join("hunts"), "`make clean` removes them"),
        ("Builds", course.target(), "`make clean` trims them, and `cargo clean` removes them"),
        ("Backups", state.join("backups"), "they hold your old code, so remove them by hand"),
        ("Tools", tools.unwrap_or_default(), "if you remove them, they are fetched again"),
    ];
    let line = |(what, folder, cure): (&str, PathBuf, &str)| {
        let size = megabytes_in(&folder);
        (size > 0).then(|| format!("{what} take {size} MB in {}: {cure}.", report::shown(&folder)))
    };
    all.into_iter().filter_map(line).collect()
}

fn folders(course: Option<&Course>) -> Vec<PathBuf> {
    let ours = course.into_iter().flat_map(|it| [it.state(), it.target()]);
    let tools = course.and_then(|it| it.tools().ok()).map(|it| it.cache().to_owned());
    ours.chain(tools).chain([env::temp_dir()]).collect()
}

/// Prints `error`, with advice if a full disk is its cause.
pub fn complain(error: &anyhow::Error) {
    report::error(error);
    if host::disk::mentions_full_disk(&format!("{error:#}")) {
        anstream::eprint!("{}", advice(Course::find().ok().as_ref()));
    }
}

/// Where the disk is full, and what can be removed.
fn advice(course: Option<&Course>) -> String {
    let low = folders(course).into_iter().filter_map(|folder| {
        let free = megabytes_free(&folder).filter(|free| *free < LITTLE_MEGABYTES)?;
        let cure = if folder == env::temp_dir() {
            " Set TMPDIR to a folder on another disk, or make room."
        } else {
            ""
        };
        Some(format!("{} has {free} MB free.{cure}", shell_quote(&folder)))
    });
    let lines = low.chain(course.into_iter().flat_map(uses)).map(|line| format!("  {line}\n"));
    format!("The disk is full.\n{}", lines.collect::<String>())
}

/// A linker that has no room may say only that it crashed, and a server only that it failed.
pub fn rule_out(folder: PathBuf) -> Result<()> {
    let has_room = megabytes_free(&folder).is_none_or(|free| free >= NO_MEGABYTES);
    ensure!(
        has_room,
        "there is no space left in {}, so this says nothing about your probe.",
        shell_quote(&folder)
    );
    Ok(())
}
