//! `watch`: checks one exercise on each save, on a cluster that lasts as long as the command.

use std::{
    cell::RefCell,
    io::{IsTerminal, stdout},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anstream::{print, println};
use anyhow::Result;
use course::{Checker, Course, Exercise, Exit, report, sources::Sources, traces};
use trace::terminal::BOLD;

use super::{
    footer, hints,
    keys::{Keys, QUIT},
    overview,
    progress::Progress,
};
use crate::{
    check,
    cli::{How, Watch},
};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// What ends the turn of one exercise as it stands.
enum Turn {
    Again,
    Next,
    Previous,
    Quit,
}

pub async fn watch(course: &Course, options: &Watch) -> Result<Exit> {
    let mut exercise = match &options.exercise {
        Some(name) => course.exercise(name)?,
        None => Progress::open(course)?.current(course).map_or(course.exercise("1"), Ok)?,
    };
    let how = How { solution: false, probe: None, seed: options.seed, on: options.on };
    let (checker, mut keys) = (Checker::new(course, options.on.cluster), Keys::listen()?);
    loop {
        let all = course.in_order();
        let at = all.iter().position(|it| it.number == exercise.number).unwrap_or(0);
        let other = match turn(&checker, exercise, &how, &mut keys).await? {
            Turn::Again => None,
            Turn::Next => all.get(at + 1).copied(),
            Turn::Previous => all[..at].last().copied(),
            Turn::Quit => return Ok(Exit::Pass),
        };
        exercise = other.unwrap_or(exercise);
    }
}

/// One check, and the wait after it. To end the turn drops a check that is under way, and with it
/// its compiler or its probe.
async fn turn(
    checker: &Checker<'_>,
    exercise: &Exercise,
    how: &How,
    keys: &mut Keys,
) -> Result<Turn> {
    let (course, width) = (checker.course, report::width());
    if stdout().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb") {
        // Not through anstream, which would take this for colour and drop it under NO_COLOR.
        std::print!("\x1b[H\x1b[2J");
    }
    println!("{BOLD}Checking {}: {}{BOLD:#}", exercise.number, exercise.about.title);

    let (folder, foot) = (course.root.join(exercise.path()), RefCell::new(footer::keys()));
    let work = async {
        // A save does not interrupt this part, since the cluster would only start again.
        checker.cluster_for(exercise.drill()?).await?;
        let mut saved = std::pin::pin!(change_from(code(&folder), || code(&folder)));
        tokio::select! {
            () = &mut saved => return anyhow::Ok(()),
            checked = check::one(checker, exercise, how) => tell(checked.map(|checked| {
                let (body, last) = footer::split(&checked.trace, &checked.advice);
                print!("\n{body}");
                foot.replace(last);
            })),
        }
        let notes = || modified(&folder.join("notes.md"));
        loop {
            print!("\n{}", foot.borrow());
            tokio::select! {
                () = &mut saved => return Ok(()),
                () = change_from(notes(), notes) => print!("\n{}", overview::marks(course, exercise, width)),
            }
        }
    };
    let mut work = std::pin::pin!(work);
    loop {
        let key = tokio::select! {
            saved = &mut work => return saved.map(|()| Turn::Again),
            key = keys.next() => key,
        };
        let shown = match key {
            b'h' => hints::next(course, exercise),
            b'l' => overview::show(course, None),
            b'o' => traces::latest(course).and_then(|file| crate::page::page(&file, None)),
            b'n' => return Ok(Turn::Next),
            b'p' => return Ok(Turn::Previous),
            b'r' => return Ok(Turn::Again),
            QUIT => return Ok(Turn::Quit),
            _ => continue,
        };
        tell(shown);
        print!("\n{}", foot.borrow());
    }
}

/// An error here is one that the learner can mend without leaving.
fn tell<T>(outcome: Result<T>) {
    if let Err(error) = outcome {
        report::error(&error);
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|it| it.modified()).ok()
}

/// The times too, so that a save with no edit counts.
fn code(folder: &Path) -> Option<Vec<(PathBuf, String, Option<SystemTime>)>> {
    let files = Sources::read(folder).ok()?.0.into_iter();
    Some(
        files
            .map(|(name, text)| (folder.join(&name), text, modified(&folder.join(name))))
            .collect(),
    )
}

/// Returns once `look` has changed and then held still, since an editor saves in several steps.
///
/// It polls, because inotify loses a file that is saved by renaming, hears nothing from a Windows
/// drive under WSL2, and is often used up by kind. An exercise is a few small files.
async fn change_from<T: PartialEq>(before: T, look: impl Fn() -> T) {
    let mut last = None;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = look();
        if now != before && last.as_ref() == Some(&now) {
            return;
        }
        last = Some(now);
    }
}
