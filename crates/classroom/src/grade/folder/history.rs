//! Reads and writes `.history.json` in the `grade` command's results folder. It records what
//! earlier gradings saw and wrote: which work each of the instructor's overrides (changes to a
//! computed grade) and marks (points for a written answer) was for, which work was on time, and
//! which grades went into the grade book of Canvas or Moodle.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use host::files::{read, replace};
use serde::{Deserialize, Serialize};

use crate::grade::{
    gradebook::Gradebook,
    results::{ExerciseOutcome, ExerciseResult, Results, StudentResult},
    uploads::Fingerprint,
};

const FILE: &str = ".history.json";
const FORMAT: u32 = 1;

/// With `REVIEWED`, the keys of [`StudentHistory::applied_overrides`] that are not exercise
/// numbers.
pub const TOTAL: &str = "total";
pub const REVIEWED: &str = "reviewed";

/// The grades that were put into one column of a grade book, by student id, oldest first.
pub type WrittenGrades = BTreeMap<String, Vec<f64>>;

/// For each mark that the instructor typed into `marks.toml` without an `answer` key, the digest of
/// the answer that it was for. A mark that occurs several times has several digests, in the order
/// of the file.
pub type MarkedAnswers = BTreeMap<String, Vec<String>>;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    format: u32,
    /// The history of each student or group, by the student's id or the group's name.
    pub students: BTreeMap<String, StudentHistory>,
    /// The grades written into each column, by [`Gradebook::column_key`].
    pub gradebook: BTreeMap<String, WrittenGrades>,
    pub marks: MarkedAnswers,
    /// Results from a release that kept no history, for the students who have not been graded
    /// since.
    pub to_migrate: Vec<StudentResult>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StudentHistory {
    /// Digests of the work that was graded last.
    #[serde(rename = "graded")]
    pub last_graded: Fingerprint,
    /// The latest work that Canvas or Moodle said was on time.
    pub on_time: Option<Fingerprint>,
    pub worksheet: Option<Worksheet>,
    /// The instructor's overrides for this student, by their keys in `overrides.toml`.
    #[serde(rename = "decisions")]
    pub applied_overrides: BTreeMap<String, AppliedOverride>,
    #[serde(rename = "reread")]
    pub reparsed: Vec<ReparsedAnswer>,
}

/// An answer as an earlier release read it, and as this one reads the same notes.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReparsedAnswer {
    pub exercise: u32,
    /// The question's number, counted from 1.
    pub question: usize,
    pub before: String,
    pub now: String,
}

/// The time of a submission in Moodle's grading worksheet (its CSV export), and the work that was
/// graded when that time was first seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Worksheet {
    pub submitted: String,
    #[serde(rename = "about")]
    pub work: Fingerprint,
}

/// An override, and the work that the instructor had seen when they set it.
#[derive(Clone, Serialize, Deserialize)]
pub struct AppliedOverride {
    pub value: f64,
    #[serde(rename = "about")]
    pub work: Fingerprint,
    /// Whether the override was set under an earlier release, in which an exercise's override also
    /// replaced the marks for written answers.
    pub includes_written: bool,
}

impl History {
    /// Reads the history in the results folder `out`. `None` for a new folder, or one from a
    /// release that kept no history.
    pub fn open(out: &Path) -> Result<Option<Self>> {
        let file = out.join(FILE);
        let parse = || {
            let history: Self = serde_json::from_str(&read(&file)?)?;
            ensure!(history.format <= FORMAT, "it is from a later workbook: update this one");
            Ok(history)
        };
        file.exists()
            .then(parse)
            .transpose()
            .with_context(|| format!("cannot use {}", file.display()))
    }

    /// The initial history of a folder that has none. The `earlier` results show which grades were
    /// written into the grade book's `column`.
    pub fn from_results(earlier: Option<&Results>, column: Option<&str>) -> Self {
        let gradebook = earlier.zip(column).map(|(results, column)| {
            let written_grades = results.students.iter().filter_map(|it| {
                Some((it.id.trim_start_matches('0').to_owned(), vec![results.final_grade(it)?]))
            });
            (column.to_owned(), written_grades.collect())
        });
        let to_migrate = earlier.map(|it| it.students.clone()).unwrap_or_default();
        Self { gradebook: gradebook.into_iter().collect(), to_migrate, ..Self::default() }
    }

    /// Whether work of the student with this id, without leading zeros, has been graded in this
    /// folder.
    pub fn has_work_of(&self, id: &str) -> bool {
        let has_id = |other: &String| other.trim_start_matches('0') == id;
        let shows_work = |student: &StudentResult| {
            let has_work = |result: &ExerciseResult| {
                result.outcome != ExerciseOutcome::Absent
                    || result.answers.iter().any(|it| !it.is_empty())
            };
            student.late || !student.unused.is_empty() || student.exercises.iter().any(has_work)
        };
        self.students
            .iter()
            .any(|(key, it)| has_id(key) && it.last_graded != Fingerprint::default())
            || self.to_migrate.iter().any(|it| has_id(&it.id) && shows_work(it))
    }

    /// The grades written into the column of `book`, including those written before Canvas gave the
    /// column an id.
    pub fn written_grades(&mut self, book: &Gradebook) -> &mut WrittenGrades {
        let without_id = self.gradebook.remove(&book.column_name_key());
        self.gradebook.entry(book.column_key()).or_insert(without_id.unwrap_or_default())
    }

    pub fn save(&mut self, out: &Path) -> Result<()> {
        self.format = FORMAT;
        replace(&out.join(FILE), serde_json::to_string(self)?)
    }
}
