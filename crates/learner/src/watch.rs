//! The `watch` command: checks the learner's program (the probe) for an exercise each time that its
//! code is saved, and reacts to single key presses. All checks share one cluster.

use std::{
    cell::RefCell,
    io::{IsTerminal, stdout},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anstream::{print, println};
use anyhow::{Context, Result};
use course::{Checker, Course, Exercise, Exit, files::modified, report, sources::Sources, traces};
use trace::terminal::BOLD;

use super::{
    footer, hints,
    keys::{Keys, QUIT},
    progress::Progress,
    progress_view,
};
use crate::{
    check,
    cli::{ProbeOptions, Watch},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What to do after a check: check the same exercise again, move to another, or quit.
enum Action {
    Again,
    Next,
    Previous,
    Quit,
}

pub async fn watch(course: &Course, options: &Watch) -> Result<Exit> {
    let progress = Progress::following(course, options.route)?;
    let mut exercise = match &options.exercise {
        Some(name) => course.exercise(name)?,
        None => progress
            .current(course)
            .or(course.exercises.first())
            .context("this course has no exercises")?,
    };
    let probe_options =
        ProbeOptions { solution: false, probe: None, seed: options.seed, on: options.on };
    let (checker, mut keys) = (Checker::new(course, options.on.cluster), Keys::listen()?);
    loop {
        let all = course.in_order();
        let index = all.iter().position(|it| it.number == exercise.number).unwrap_or(0);
        let is_on_route = |it: &&Exercise| progress.route.includes(it);
        let other = match check_and_wait(&checker, exercise, &probe_options, &mut keys).await? {
            Action::Again => None,
            Action::Next => all[index + 1..].iter().copied().find(is_on_route),
            Action::Previous => all[..index].iter().copied().rfind(is_on_route),
            Action::Quit => return Ok(Exit::Pass),
        };
        exercise = other.unwrap_or(exercise);
    }
}

/// Checks the exercise once, and waits for a save or a key. If either comes during the check, the
/// check is cancelled, which also kills its compiler or the learner's program.
async fn check_and_wait(
    checker: &Checker<'_>,
    exercise: &Exercise,
    probe_options: &ProbeOptions,
    keys: &mut Keys,
) -> Result<Action> {
    let (course, width) = (checker.course, report::width());
    if stdout().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb") {
        // Clear the screen. anstream would treat this code as colour, and drop it under NO_COLOR.
        std::print!("\x1b[H\x1b[2J");
    }
    println!("{BOLD}Checking {}: {}{BOLD:#}", exercise.number, exercise.config.title);

    let (folder, footer_text) = (course.exercise_dir(exercise), RefCell::new(footer::keys()));
    let work = async {
        // A save does not cancel the start of the cluster, because the next check would only start
        // the cluster again.
        checker.cluster_for(exercise.drill()?).await?;
        let mut saved = std::pin::pin!(wait_for_change(snapshot(&folder), || snapshot(&folder)));
        tokio::select! {
            () = &mut saved => return anyhow::Ok(()),
            checked = check::check_exercise(checker, exercise, probe_options) => print_if_error(checked.map(|checked| {
                let (body, last) = footer::split(&checked.trace, &checked.advice);
                print!("\n{body}");
                footer_text.replace(last);
            })),
        }
        let notes = || modified(&folder.join("notes.md"));
        loop {
            print!("\n{}", footer_text.borrow());
            tokio::select! {
                () = &mut saved => return Ok(()),
                () = wait_for_change(notes(), notes) => print!("\n{}", progress_view::notes_feedback(course, exercise, width)),
            }
        }
    };
    let mut work = std::pin::pin!(work);
    loop {
        let key = tokio::select! {
            saved = &mut work => return saved.map(|()| Action::Again),
            key = keys.next() => key,
        };
        let shown = match key {
            b'h' => hints::next(course, &exercise.name),
            b'l' => progress_view::show(course, None, None),
            b'o' => traces::latest(course).and_then(|file| crate::page::page(&file, None)),
            b'n' => return Ok(Action::Next),
            b'p' => return Ok(Action::Previous),
            b'r' => return Ok(Action::Again),
            QUIT => return Ok(Action::Quit),
            _ => continue,
        };
        print_if_error(shown);
        print!("\n{}", footer_text.borrow());
    }
}

/// Prints the error, and lets `watch` go on so that the learner can fix it.
fn print_if_error<T>(outcome: Result<T>) {
    if let Err(error) = outcome {
        report::print_error(&error);
    }
}

/// The path, text and modification time of each source file. The time makes a save without an edit
/// count as a change.
fn snapshot(folder: &Path) -> Option<Vec<(PathBuf, String, Option<SystemTime>)>> {
    let files = Sources::read(folder).ok()?.0.into_iter();
    Some(
        files
            .map(|(name, text)| (folder.join(&name), text, modified(&folder.join(name))))
            .collect(),
    )
}

/// Returns when the value of `read` differs from `before` and is the same twice in a row. The
/// second reading is needed because an editor saves in several steps.
///
/// It polls, because inotify loses a file that is saved by renaming, does not work on a Windows
/// drive under WSL2, and is often exhausted by kind. An exercise has only a few small files.
async fn wait_for_change<T: PartialEq>(before: T, read: impl Fn() -> T) {
    let mut last = None;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let now = read();
        if now != before && last.as_ref() == Some(&now) {
            return;
        }
        last = Some(now);
    }
}
