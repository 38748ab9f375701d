//! What earlier gradings saw and wrote, which neither the uploads nor the instructor's files say.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use host::files::{read, replace};
use serde::{Deserialize, Serialize};

use super::{
    fingerprint::Fingerprint,
    gradebook::Gradebook,
    results::{Mark, Outcome, Results, Student},
};

const FILE: &str = ".history.json";
const FORMAT: u32 = 1;

/// Keys of [`Record::decisions`].
pub const TOTAL: &str = "total";
pub const REVIEWED: &str = "reviewed";

/// By a student's id, the grades that were put into one column of a grade book, oldest first.
pub type Cells = BTreeMap<String, Vec<f64>>;

/// For each mark that was typed without an `answer`, the digest of the answer that it was for. A mark
/// that was typed several times has several, in the order of the file.
pub type Ties = BTreeMap<String, Vec<String>>;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    format: u32,
    /// By the id of a student, or the name of a group.
    pub students: BTreeMap<String, Record>,
    /// By [`Gradebook::column_key`].
    pub gradebook: BTreeMap<String, Cells>,
    pub marks: Ties,
    /// From the results of a release that kept no history: those who have not been graded since.
    pub to_migrate: Vec<Student>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// The work that was graded last.
    pub graded: Fingerprint,
    /// The latest work that Canvas or Moodle said was on time.
    pub on_time: Option<Fingerprint>,
    pub worksheet: Option<Worksheet>,
    /// By their key in `overrides.toml`.
    pub decisions: BTreeMap<String, Decision>,
    pub reread: Vec<Reread>,
}

/// An answer as an earlier release read it, and as this one reads the same notes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reread {
    pub exercise: u32,
    /// Counted from 1.
    pub question: usize,
    pub before: String,
    pub now: String,
}

/// The time of a submission in a Moodle worksheet, and the work that it was first used with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Worksheet {
    pub submitted: String,
    pub about: Fingerprint,
}

/// An override, and the work that the instructor had seen when they set it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub value: f64,
    pub about: Fingerprint,
    /// It was set under a release in which an exercise's override stood for its written marks too.
    pub includes_written: bool,
}

impl History {
    /// `None` for a new folder, or one from a release that kept no history.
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

    /// For a folder that has none. Its `earlier` results say what was written into `column`.
    pub fn from_results(earlier: Option<&Results>, column: Option<&str>) -> Self {
        let gradebook = earlier.zip(column).map(|(results, column)| {
            let cells = results.students.iter().filter_map(|it| {
                Some((it.id.trim_start_matches('0').to_owned(), vec![results.final_grade(it)?]))
            });
            (column.to_owned(), cells.collect())
        });
        let to_migrate = earlier.map(|it| it.students.clone()).unwrap_or_default();
        Self { gradebook: gradebook.into_iter().collect(), to_migrate, ..Self::default() }
    }

    /// Whether work of the student with this id, without leading zeros, has been graded in this folder.
    pub fn has_work_of(&self, id: &str) -> bool {
        let is_theirs = |other: &String| other.trim_start_matches('0') == id;
        let shows_work = |student: &Student| {
            let has_work = |mark: &Mark| {
                mark.outcome != Outcome::Absent || mark.answers.iter().any(|it| !it.is_empty())
            };
            student.late || !student.unused.is_empty() || student.exercises.iter().any(has_work)
        };
        self.students.iter().any(|(key, it)| is_theirs(key) && it.graded != Fingerprint::default())
            || self.to_migrate.iter().any(|it| is_theirs(&it.id) && shows_work(it))
    }

    /// The grades written into the column of `book`, including those from before Canvas gave it an id.
    pub fn cells(&mut self, book: &Gradebook) -> &mut Cells {
        let without_id = self.gradebook.remove(&book.column_name_key());
        self.gradebook.entry(book.column_key()).or_insert(without_id.unwrap_or_default())
    }

    pub fn save(&mut self, out: &Path) -> Result<()> {
        self.format = FORMAT;
        replace(&out.join(FILE), serde_json::to_string(self)?)
    }
}
