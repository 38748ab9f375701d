//! `reset`: puts an exercise's code back as it shipped, or deals or blanks it, and keeps what was there.

use std::{fs, path::Path};

use anstream::println;
use anyhow::{Context, Result};
use course::{
    Course, Exit, blanks,
    deals::{self, Pool, REPORT},
    report,
    sources::Sources,
};
use host::files::{files_below, read, unused_path, write};

use crate::cli::Reset;
use crate::progress::Progress;

pub fn reset(course: &Course, asked: &Reset) -> Result<Exit> {
    let exercise = course.exercise(&asked.exercise)?;
    let (folder, starter) = (course.root.join(exercise.path()), course.starter(exercise));
    let deal_in = |folder: &Path| deals::seed_of(&read(&folder.join(REPORT)).ok()?);
    let own = deal_in(&folder)
        .filter(|own| Some(*own) != deal_in(&starter) && course.has_solution(exercise));
    // Before anything is removed, in case the starter itself has gone.
    let (sources, handover, state) = match asked.seed.or(own) {
        _ if asked.blank => (blanks::blank(course, exercise)?, None, "blank".to_owned()),
        Some(seed) => {
            let pool = Pool::of(course, exercise)?;
            let deal = pool.deal(seed)?;
            (deal.sources, Some(deal.report), format!("as deal {seed} begins"))
        }
        None => {
            (Sources::read(&starter)?, read(&starter.join(REPORT)).ok(), "as it shipped".into())
        }
    };
    if !folder.join("notes.md").exists() {
        write(&folder.join("notes.md"), &read(&starter.join("notes.md"))?)?;
    }
    Progress::update(course, |progress| progress.forget_checks(exercise))?;
    let is_so = Sources::read(&folder).is_ok_and(|theirs| theirs == sources);
    if is_so && read(&folder.join(REPORT)).ok() == handover {
        println!("Exercise {} is {state} already.", exercise.number);
        return Ok(Exit::Pass);
    }

    let backup = unused_path(&course.state().join("backups").join(&exercise.name));
    let kept =
        back_up(&folder, &backup).context("nothing was reset, as no backup could be made")?;
    if folder.join("src").exists() {
        fs::remove_dir_all(folder.join("src"))?;
    }
    // Written and not copied: with the starter's old times, cargo would see nothing to build.
    for (path, text) in &sources.0 {
        write(&folder.join(path), text)?;
    }
    println!("Exercise {} is {state}. Your notes are untouched.", exercise.number);
    if let Some(handover) = handover {
        write(&folder.join(REPORT), &handover)?;
        println!("The report is in {}", report::shown(&folder.join(REPORT)));
    }
    if kept > 0 {
        println!("Your code is in {}", report::shown(&backup));
    }
    Ok(Exit::Pass)
}

/// Says how many files there were.
fn back_up(folder: &Path, backup: &Path) -> Result<usize> {
    let sources = folder.join("src");
    let mut files = if sources.exists() { files_below(&sources)? } else { Vec::new() };
    files.extend(["Cargo.toml", REPORT].map(|name| folder.join(name)));
    files.retain(|file| file.exists());
    for file in &files {
        let copy = backup.join(file.strip_prefix(folder)?);
        fs::create_dir_all(copy.parent().unwrap_or(backup))?;
        fs::copy(file, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    }
    Ok(files.len())
}
