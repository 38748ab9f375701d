//! `reset`: puts an exercise's code back as it shipped, and keeps what was there.

use std::{fs, path::Path};

use anstream::println;
use anyhow::{Context, Result};
use course::{Course, Exercise, Exit, report, sources::Sources};
use host::files::{files_below, read, unused, write};

use super::progress::Progress;

pub fn reset(course: &Course, exercise: &Exercise) -> Result<Exit> {
    let (folder, starter) = (course.root.join(exercise.path()), course.starter(exercise));
    // Before anything is removed, in case the starter itself has gone.
    let sources = Sources::read(&starter)?;
    if !folder.join("notes.md").exists() {
        write(&folder.join("notes.md"), &read(&starter.join("notes.md"))?)?;
    }
    Progress::update(course, |progress| progress.forget_checks(exercise))?;
    if Sources::read(&folder).is_ok_and(|theirs| theirs == sources) {
        println!("Exercise {} is as it shipped already.", exercise.number);
        return Ok(Exit::Pass);
    }

    let backup = unused(&course.state().join("backups").join(&exercise.name));
    let kept =
        back_up(&folder, &backup).context("nothing was reset, as no backup could be made")?;
    if folder.join("src").exists() {
        fs::remove_dir_all(folder.join("src"))?;
    }
    // Written and not copied: with the starter's old times, cargo would see nothing to build.
    for (path, text) in &sources.0 {
        write(&folder.join(path), text)?;
    }
    println!("Exercise {} is as it shipped. Your notes are untouched.", exercise.number);
    if kept > 0 {
        println!("Your code is in {}", report::shown(&backup));
    }
    Ok(Exit::Pass)
}

/// Says how many files there were.
fn back_up(folder: &Path, backup: &Path) -> Result<usize> {
    let sources = folder.join("src");
    let mut files = if sources.exists() { files_below(&sources)? } else { Vec::new() };
    files.push(folder.join("Cargo.toml"));
    files.retain(|file| file.exists());
    for file in &files {
        let copy = backup.join(file.strip_prefix(folder)?);
        fs::create_dir_all(copy.parent().unwrap_or(backup))?;
        fs::copy(file, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(files.len())
}
