//! What a folder of results remembers from one grading to the next.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use course::{Course, report};
use host::files::{decode, replace};

use super::{
    options::Options,
    outputs::{BEFORE_THE_UPGRADE, Outputs},
    recovery,
    results::{Results, Status},
};
use crate::{rubric::Rubric, settings::File};

/// Something that the instructor gives once. Later gradings use the copy, and so does a merge.
pub struct Remembered {
    pub bytes: Vec<u8>,
    /// What it is to be called in a complaint.
    pub name: String,
    copy: &'static str,
}

impl Remembered {
    pub const RUBRIC: &str = ".rubric.toml";
    pub const ROSTER: &str = ".roster.csv";
    pub const EXPORT: &str = ".export.csv";
    /// The title of the grade book's column.
    pub const COLUMN: &str = ".column";

    pub fn new(bytes: impl Into<Vec<u8>>, copy: &'static str) -> Self {
        Self { bytes: bytes.into(), name: copy.into(), copy }
    }

    fn read(file: &Path, copy: &'static str) -> Result<Self> {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self { bytes, name: file.display().to_string(), copy })
    }

    pub fn kept_in(folder: &Path, copy: &'static str) -> Result<Option<Self>> {
        let file = folder.join(copy);
        file.exists().then(|| Self::read(&file, copy)).transpose()
    }

    /// What is `given`, or else the results folder's copy, or else that of the merged folders.
    pub fn open(
        given: Option<&Path>,
        options: &Options,
        copy: &'static str,
    ) -> Result<Option<Self>> {
        if let Some(file) = given {
            return Self::read(file, copy).map(Some);
        }
        if let Some(kept) = Self::kept_in(&options.out, copy)? {
            return Ok(Some(kept));
        }
        let mut merged = Vec::new();
        for folder in &options.merge {
            merged.extend(Self::kept_in(folder, copy)?);
        }
        if let Some(other) = merged.iter().find(|it| it.bytes != merged[0].bytes) {
            anyhow::bail!(
                "the folders to merge were graded differently: {} is not the same as {}. Give the right one on the command line.",
                merged[0].name,
                other.name
            );
        }
        Ok(merged.pop())
    }

    pub fn keep(&self, out: &Path) -> Result<()> {
        replace(&out.join(self.copy), &self.bytes)
    }
}

pub fn results_in(folder: &Path) -> Option<Results> {
    Results::open(&folder.join("results.json"))
}

pub enum RubricSource {
    /// A file to keep in the results folder. The default rubric is an empty one.
    File(Remembered),
    /// The results of a folder that has no copy of its rubric.
    Recovered(PathBuf, Results),
}

pub fn no_rubric_in(folder: &Path) -> String {
    format!(
        "nothing was changed. Give the rubric again with --rubric (RUBRIC=FILE), and it will be kept. {} has no copy of it",
        report::shown(folder)
    )
}

/// The rubric that is given, or else the one that these results were graded with.
pub fn rubric<'a>(course: &'a Course, options: &Options) -> Result<(Rubric<'a>, RubricSource)> {
    let folders = || [&options.out].into_iter().chain(&options.merge);
    let has_copy = |folder: &Path| folder.join(Remembered::RUBRIC).exists();
    let is_graded = |folder: &&PathBuf| {
        has_copy(folder)
            || (folder.join("results.json").exists() && folder.join("runs").is_dir())
            || results_in(folder).is_some()
    };
    if let Some(folder) =
        folders().find(is_graded).filter(|it| options.rubric.is_none() && !has_copy(it))
    {
        let results = results_in(folder).context("its results.json is damaged");
        let results = results.with_context(|| no_rubric_in(folder))?;
        if !recovery::is_default(course, &results)? {
            let rubric =
                recovery::rubric(course, &results).with_context(|| no_rubric_in(folder))?;
            return Ok((rubric, RubricSource::Recovered(folder.clone(), results)));
        }
    }
    let file = Remembered::open(options.rubric.as_deref(), options, Remembered::RUBRIC)?;
    let file = file.unwrap_or_else(|| Remembered::new("", Remembered::RUBRIC));
    if options.rubric.is_none() && !file.bytes.is_empty() {
        anstream::eprintln!(
            "Using the rubric that was given before. If you have edited it, give it again with --rubric."
        );
    }
    let mut rubric = Rubric::read(course, &File::new(file.name.clone(), decode(&file.bytes)))?;
    keep_the_course_as_it_was(folders().map(PathBuf::as_path), &mut rubric);
    Ok((rubric, RubricSource::File(file)))
}

/// An upgrade must not add to what a class is graded on.
fn keep_the_course_as_it_was<'a>(folders: impl Iterator<Item = &'a Path>, rubric: &mut Rubric) {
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
    outputs: &Outputs,
    earlier: Option<&Results>,
    grader: &str,
) -> Result<Option<Results>> {
    let is_finished =
        |it: &&Results| it.students.iter().all(|student| student.status != Status::Pending);
    let kept = outputs.folder.join(BEFORE_THE_UPGRADE);
    if earlier.filter(|it| it.grader != grader).is_some_and(|it| is_finished(&it) || !kept.exists())
    {
        outputs.write(BEFORE_THE_UPGRADE, fs::read(outputs.folder.join("results.json"))?)?;
    }
    Ok(Results::open(&kept))
}
