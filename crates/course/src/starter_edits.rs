//! Finds work that a learner has done in `.starter` by mistake, where no check reads it.

use std::{path::Path, time::Duration};

use crate::{Course, Exercise, notes, sources::Sources};

/// Files that a checkout, an update or a reset writes together are at most this far apart.
const SAME_MOMENT: Duration = Duration::from_secs(1);

/// A sentence for each file that was edited in `.starter` in place of the learner's own copy.
pub fn warnings(course: &Course, exercise: &Exercise) -> Vec<String> {
    let (own, starter) = (course.root.join(exercise.path()), course.starter(exercise));
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let is_later = |one: &Path, other: &Path| {
        modified(one).zip(modified(other)).is_some_and(|(one, other)| one > other + SAME_MOMENT)
    };
    // A course has no third copy to compare with, so file times say which of the two was edited.
    let mut edited = Vec::new();
    if let (Ok(Sources(theirs)), Ok(Sources(shipped))) =
        (Sources::read(&own), Sources::read(&starter))
    {
        let differing = shipped.iter().filter(|(path, text)| theirs.get(*path) != Some(*text));
        edited.extend(differing.map(|(path, _)| path.clone()).filter(|path| {
            path.starts_with("src/")
                && is_later(&starter.join(path), &own.join(path))
                // An update writes the starters, and then this file.
                && modified(&starter.join(path)) > modified(&course.root.join("course.toml"))
                && !is_later(&own.join(path), &own.join("Cargo.toml"))
        }));
    }
    let has_answers = |folder: &Path| {
        let text = host::files::read(&folder.join("notes.md"));
        text.and_then(|text| notes::mark_text(course, exercise, &text))
            .is_ok_and(|marked| marked.empty.len() < marked.answers.len())
    };
    edited.extend((has_answers(&starter) && !has_answers(&own)).then(|| "notes.md".to_owned()));

    let folder = exercise.path();
    let warning = |path| {
        format!(
            "{folder}/.starter/{path} has been edited, but that is only the copy for `make reset`, \
             and no check reads it. Move your changes to {folder}/{path}."
        )
    };
    edited.into_iter().map(warning).collect()
}
