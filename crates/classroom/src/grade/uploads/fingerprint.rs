//! Digests of a student's work, to tell a changed upload from the same work sent again.

use std::collections::{BTreeMap, BTreeSet};

use course::{notes::Answers, sources::short_digest};
use serde::{Deserialize, Serialize};

use super::code::Code;

/// The digests of one upload. The default value means no work. File names, the kind of archive and
/// unedited exercises have no effect.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// By exercise number, a digest of what is graded automatically: the code and the
    /// multiple-choice answer.
    checked: BTreeMap<u32, String>,
    /// By exercise number, a digest of the written answers.
    written: BTreeMap<u32, String>,
    /// A digest of the files that could not be graded, and of the reason if the upload is
    /// unreadable.
    #[serde(rename = "rest")]
    other_files: String,
}

/// Used in place of a digest for content that is known to have changed. It equals no digest.
const UNKNOWN: &str = "unknown";
/// Used in place of a digest for content that may or may not have changed. It also equals no
/// digest.
const UNRECORDED: &str = "unrecorded";

fn digest(value: serde_json::Value) -> String {
    short_digest(value.to_string())
}

impl Fingerprint {
    pub fn of_other_files(problem: Option<&str>, unused: &BTreeSet<String>) -> Self {
        let has_any = problem.is_some() || !unused.is_empty();
        let other_files =
            if has_any { digest(serde_json::json!([problem, unused])) } else { String::new() };
        Self { other_files, ..Self::default() }
    }

    /// Adds the work on one exercise. `code` is `None` if the student has not edited it.
    pub fn add(&mut self, exercise: u32, code: Option<&Code>, notes: Option<&Answers>) {
        let answers = notes.and_then(|it| it.answers.split_first());
        let (choice, written) = answers.map_or(("", &[][..]), |(first, rest)| (first, rest));
        let unrecognised = notes.and_then(|it| it.unrecognised.as_ref());
        if code.is_some() || !choice.is_empty() {
            self.checked.insert(exercise, digest(serde_json::json!([code, choice])));
        }
        if unrecognised.is_some() || written.iter().any(|answer| !answer.is_empty()) {
            self.written.insert(exercise, digest(serde_json::json!([written, unrecognised])));
        }
    }

    /// Makes the exercise's code compare as different from any upload's.
    pub fn mark_code_changed(&mut self, exercise: u32) {
        self.checked.insert(exercise, UNKNOWN.into());
    }

    /// Makes the exercise's written answers compare as different from any upload's.
    pub fn mark_written_changed(&mut self, exercise: u32) {
        self.written.insert(exercise, UNKNOWN.into());
    }

    /// Makes the unused files compare as different from any upload's.
    pub fn mark_other_files_changed(&mut self) {
        self.other_files = UNKNOWN.into();
    }

    /// For work that was graded by a release which did not record the contents of unused files.
    pub fn with_unrecorded_other_files(self) -> Self {
        Self { other_files: UNRECORDED.into(), ..self }
    }

    pub fn has_unrecorded_other_files(&self) -> bool {
        self.other_files == UNRECORDED
    }

    /// Whether everything is the same that could affect the automatic points for `exercise`.
    pub fn has_same_checked_work(&self, other: &Self, exercise: u32) -> bool {
        self.other_files == other.other_files
            && self.checked.get(&exercise) == other.checked.get(&exercise)
    }

    pub fn is_same(&self, other: &Self, exercises: &[u32]) -> bool {
        let is_same = |it: &u32| {
            self.has_same_checked_work(other, *it) && self.written.get(it) == other.written.get(it)
        };
        exercises.iter().all(is_same)
    }

    /// A short digest, which the instructor copies into `overrides.toml` to confirm that their
    /// changes to a grade apply to this upload.
    pub fn name(&self) -> String {
        digest(serde_json::json!(self))[..8].to_owned()
    }
}
