//! Digests of what a student handed in, to tell a changed upload from the same work sent again.

use std::collections::{BTreeMap, BTreeSet};

use course::{notes::Marked, sources::sha256};
use serde::{Deserialize, Serialize};

use super::code::Code;

/// The default stands for no work. File names, packing and untouched exercises play no part.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// By exercise: the code and the fixed choice, which the checker grades.
    checked: BTreeMap<u32, String>,
    /// By exercise: the rest of the notes.
    written: BTreeMap<u32, String>,
    /// The files that were not used, and the reason why the upload is unreadable.
    rest: String,
}

/// Differs from every digest.
const UNKNOWN: &str = "unknown";
/// Also differs from every digest, but stands for files that may be the same.
const UNRECORDED: &str = "unrecorded";

fn digest(value: serde_json::Value) -> String {
    sha256(value.to_string().as_bytes())[..16].to_owned()
}

impl Fingerprint {
    pub fn of_the_rest(problem: Option<&str>, unused: &BTreeSet<String>) -> Self {
        let has_any = problem.is_some() || !unused.is_empty();
        let rest =
            if has_any { digest(serde_json::json!([problem, unused])) } else { String::new() };
        Self { rest, ..Self::default() }
    }

    /// `code` is `None` if it is still the starter's.
    pub fn add(&mut self, exercise: u32, code: Option<&Code>, notes: Option<&Marked>) {
        let answers = notes.and_then(|it| it.answers.split_first());
        let (choice, written) = answers.map_or(("", &[][..]), |(first, rest)| (first, rest));
        let unread = notes.and_then(|it| it.unread.as_ref());
        if code.is_some() || !choice.is_empty() {
            self.checked.insert(exercise, digest(serde_json::json!([code, choice])));
        }
        if unread.is_some() || written.iter().any(|answer| !answer.is_empty()) {
            self.written.insert(exercise, digest(serde_json::json!([written, unread])));
        }
    }

    /// Records that this exercise's code was different, in a way that is not known.
    pub fn forget_code(&mut self, exercise: u32) {
        self.checked.insert(exercise, UNKNOWN.into());
    }

    /// The same for its written answers.
    pub fn forget_written(&mut self, exercise: u32) {
        self.written.insert(exercise, UNKNOWN.into());
    }

    /// The same for the files that were not used.
    pub fn forget_the_rest(&mut self) {
        self.rest = UNKNOWN.into();
    }

    /// For work of which it is not known whether the unused files were the same.
    pub fn with_unrecorded_rest(self) -> Self {
        Self { rest: UNRECORDED.into(), ..self }
    }

    pub fn has_unrecorded_rest(&self) -> bool {
        self.rest == UNRECORDED
    }

    /// Whether all is the same that could bear on the checker's points for `exercise`.
    pub fn is_same_code(&self, other: &Self, exercise: u32) -> bool {
        self.rest == other.rest && self.checked.get(&exercise) == other.checked.get(&exercise)
    }

    pub fn is_same(&self, other: &Self, exercises: &[u32]) -> bool {
        let is_same = |it: &u32| {
            self.is_same_code(other, *it) && self.written.get(it) == other.written.get(it)
        };
        exercises.iter().all(is_same)
    }

    /// A short name, for the instructor to confirm an override with.
    pub fn name(&self) -> String {
        digest(serde_json::json!(self))[..8].to_owned()
    }
}
