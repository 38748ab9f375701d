//! What earlier gradings saw and wrote, which neither the uploads nor the instructor's files say.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use host::files::{read, replace};
use serde::{Deserialize, Serialize};

use super::{fingerprint::Fingerprint, results::Results};

const FILE: &str = ".history.json";
const FORMAT: u32 = 1;

/// By a student's id, the grades that were put into one column of a grade book, oldest first.
pub type Cells = BTreeMap<String, Vec<f64>>;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    format: u32,
    /// By the id of a student, or the name of a group.
    pub students: BTreeMap<String, Record>,
    /// By the name of the column.
    pub gradebook: BTreeMap<String, Cells>,
    /// For each mark that was typed without an `answer`, the digest of the answer that it was for.
    pub marks: BTreeMap<String, String>,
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
}

/// A Moodle worksheet, and the work that it was first used with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Worksheet {
    pub digest: String,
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
        Self { gradebook: gradebook.into_iter().collect(), ..Self::default() }
    }

    pub fn save(&mut self, out: &Path) -> Result<()> {
        self.format = FORMAT;
        replace(&out.join(FILE), serde_json::to_string(self)?)
    }
}
