//! What a folder of results remembers from one grading to the next.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use course::report;
use host::files::{read, replace};

use super::results::{Results, Status};
use crate::rubric::Rubric;

const BEFORE_THE_UPGRADE: &str = "results-before-upgrade.json";

/// A file that the instructor gives once. Later gradings use the copy.
pub struct Remembered {
    pub bytes: Vec<u8>,
    /// What it is to be called in a complaint.
    pub name: String,
    copy: &'static str,
}

impl Remembered {
    pub const ROSTER: &str = ".roster.csv";
    pub const EXPORT: &str = ".export.csv";

    pub fn open(given: Option<&Path>, out: &Path, copy: &'static str) -> Result<Option<Self>> {
        let kept = out.join(copy);
        let Some(file) = given.or(kept.exists().then_some(&kept)) else { return Ok(None) };
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Some(Self { bytes, name: file.display().to_string(), copy }))
    }

    pub fn keep(&self, out: &Path) -> Result<()> {
        replace(&out.join(self.copy), &self.bytes)
    }
}

/// The title of the grade book's column, if one was named when the export was given.
pub fn column_in(out: &Path) -> Option<String> {
    read(&out.join(".column")).ok().filter(|title| !title.is_empty())
}

pub fn keep_column(out: &Path, title: Option<&str>) -> Result<()> {
    replace(&out.join(".column"), title.unwrap_or_default())
}

pub fn results_in(folder: &Path) -> Option<Results> {
    Results::open(&folder.join("results.json"))
}

/// An upgrade must not add to what a class is graded on.
pub fn keep_the_course_as_it_was<'a>(folders: impl Iterator<Item = &'a Path>, rubric: &mut Rubric) {
    let graded: Vec<u32> =
        folders.filter_map(results_in).flat_map(|it| it.exercises).map(|it| it.exercise).collect();
    for (first, last) in rubric.keep_to(&graded).into_iter().map(|it| it.into_inner()) {
        anstream::eprintln!(
            "Exercises {first} to {last} do not count, as they did not in the earlier results. \
             To count them, list them in a rubric, or use a new folder."
        );
    }
}

/// What `out` holds already, unless it is something that must not be written over. A rubric may
/// grow or shrink, and one that does both is another hand-in's.
pub fn earlier_results(
    out: &Path,
    inputs: [Option<&Path>; 2],
    rubric: &Rubric,
) -> Result<Option<Results>> {
    for name in ["gradebook.csv", "grades.csv"] {
        let ours = out.join(name).canonicalize().ok();
        ensure!(
            ours.is_none() || inputs.iter().flatten().all(|file| file.canonicalize().ok() != ours),
            "the results would replace your export, {name}. Rename it, or choose another --out."
        );
    }
    let Some(earlier) = results_in(out) else { return Ok(None) };
    let before: Vec<u32> = earlier.exercises.iter().map(|it| it.exercise).collect();
    let now: Vec<u32> = rubric.items.iter().map(|it| it.exercise.number).collect();
    let has_all = |one: &[u32], other: &[u32]| other.iter().all(|it| one.contains(it));
    ensure!(
        has_all(&before, &now) || has_all(&now, &before),
        "{} has the grades and overrides of exercises {before:?}, and this rubric is for {now:?}. Give \
         each hand-in a folder of its own, with --out (OUT=DIR).",
        report::shown(out)
    );
    Ok(Some(earlier))
}

/// The last finished results that another `grader` made. They are kept until the next upgrade.
pub fn before_the_upgrade(
    out: &Path,
    earlier: Option<&Results>,
    grader: &str,
) -> Result<Option<Results>> {
    let is_finished =
        |it: &&Results| it.students.iter().all(|student| student.status != Status::Pending);
    let kept = out.join(BEFORE_THE_UPGRADE);
    if earlier.filter(|it| it.grader != grader).is_some_and(|it| is_finished(&it) || !kept.exists())
    {
        replace(&kept, fs::read(out.join("results.json"))?)?;
    }
    Ok(Results::open(&kept))
}
