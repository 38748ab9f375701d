//! Detects a common mistake: the learner edited the exercise's `.starter` folder, which is only the
//! clean copy for `make reset`, and not the exercise itself.

use std::{path::Path, time::Duration};

use crate::{Course, Exercise, files::modified, notes, sources::Sources};

/// The modification times of files that one command writes together differ by at most this much.
const TIME_TOLERANCE: Duration = Duration::from_secs(1);

/// A warning for each file that was edited in `.starter` and not in the learner's working copy.
pub fn warnings(course: &Course, exercise: &Exercise) -> Vec<String> {
    let (working, starter) = (course.exercise_dir(exercise), course.starter(exercise));

    let is_later = |one: &Path, other: &Path| {
        modified(one).zip(modified(other)).is_some_and(|(one, other)| one > other + TIME_TOLERANCE)
    };
    // There is no third copy to compare with, so modification times show which of the two was
    // edited.
    let mut edited = Vec::new();
    if let (Ok(Sources(learner_files)), Ok(Sources(starter_files))) =
        (Sources::read(&working), Sources::read(&starter))
    {
        let differing =
            starter_files.iter().filter(|(path, text)| learner_files.get(*path) != Some(*text));
        edited.extend(differing.map(|(path, _)| path.clone()).filter(|path| {
            path.starts_with("src/")
                && is_later(&starter.join(path), &working.join(path))
                // The `update` command writes `course.toml` last, so a starter file that is no
                // newer than `course.toml` was written by the update and not by the learner.
                && modified(&starter.join(path)) > modified(&course.root.join("course.toml"))
                && !is_later(&working.join(path), &working.join("Cargo.toml"))
        }));
    }
    let has_answers = |folder: &Path| {
        let text = host::files::read(&folder.join("notes.md"));
        text.and_then(|text| notes::parse_answers(course, exercise, &text))
            .is_ok_and(|parsed| parsed.unanswered.len() < parsed.answers.len())
    };
    edited.extend((has_answers(&starter) && !has_answers(&working)).then(|| "notes.md".to_owned()));

    let folder = exercise.path();
    let warning = |path| {
        format!(
            "{folder}/.starter/{path} has been edited, but that is only the copy for `make reset`, \
             and no check reads it. Move your changes to {folder}/{path}."
        )
    };
    edited.into_iter().map(warning).collect()
}
