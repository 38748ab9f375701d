//! The progress file: the hints given, and what each exercise's last check said of which code.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use course::{Course, Exercise, report, sources::Sources};
use host::files::{create_private_folder, read, replace_durably, unused_path};
use serde::{Deserialize, Serialize};
use trace::Verdict;

const FORMAT: u32 = 1;

/// Both tables go by exercise number.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    format: u32,
    #[serde(default)]
    hints: BTreeMap<String, usize>,
    #[serde(default)]
    checks: BTreeMap<String, Checks>,
    /// Whatever a later release adds within this format is kept.
    #[serde(flatten)]
    rest: toml::Table,
}

/// Digests of the learner's sources.
#[derive(Default, Serialize, Deserialize)]
struct Checks {
    /// At the latest pass.
    passed: Option<String>,
    /// At the latest check, if that failed.
    failed: Option<String>,
    #[serde(flatten)]
    rest: toml::Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Untouched,
    /// Edited, and never checked.
    Begun,
    Failed,
    Passed,
    EditedSincePass,
}

/// Stands for the learner's sources as they are now. Take it before the build, since an edit that
/// is made during a check has not been checked.
pub fn digest(course: &Course, exercise: &Exercise) -> String {
    digest_of(&course.root.join(exercise.path()))
}

fn digest_of(folder: &Path) -> String {
    Sources::read(folder).map(|sources| sources.digest()).unwrap_or_default()
}

/// Trouble with the file is told, and does not cost the learner their verdict.
pub fn record(course: &Course, exercise: &Exercise, digest: String, verdict: Verdict) {
    let recorded = Progress::update(course, |progress| {
        let checks = progress.checks.entry(exercise.number.to_string()).or_default();
        match verdict {
            Verdict::Pass => (checks.passed, checks.failed) = (Some(digest), None),
            Verdict::Fail => checks.failed = Some(digest),
            Verdict::Inconclusive => {}
        }
    });
    if let Err(error) = recorded {
        anstream::eprintln!("This check was not added to your progress: {error:#}");
    }
}

impl Progress {
    pub fn open(course: &Course) -> Result<Self> {
        let path = course.state().join("progress.toml");
        let fresh = Self { format: FORMAT, ..Self::default() };
        if !path.exists() {
            return Ok(fresh);
        }
        let table = read(&path).ok().and_then(|text| text.parse::<toml::Table>().ok());
        let format = table.as_ref().and_then(|table| table.get("format")?.as_integer());
        ensure!(
            format <= Some(FORMAT.into()),
            "{} is from a later workbook: update this one",
            report::shown(&path)
        );
        if let Some(progress) = table.and_then(|table| table.try_into().ok()) {
            return Ok(progress);
        }
        let aside = unused_path(&path.with_extension("damaged"));
        fs::rename(&path, &aside).with_context(|| format!("cannot read {}", path.display()))?;
        anstream::eprintln!(
            "The progress file was damaged. It is now {}.\n\
             Your code and notes are unharmed, and `workbook check --all` makes a new record.",
            report::shown(&aside)
        );
        Ok(fresh)
    }

    /// Changes the file in one step, with any other command kept waiting meanwhile.
    pub fn update<T>(course: &Course, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let folder = course.state();
        let failed = || format!("cannot write the progress file in {}", folder.display());
        create_private_folder(&folder)?;
        let lock = File::create(folder.join("progress.lock")).with_context(failed)?;
        lock.lock().with_context(failed)?;

        let mut progress = Self::open(course)?;
        let outcome = change(&mut progress);
        replace_durably(&folder.join("progress.toml"), toml::to_string(&progress)?)
            .map(|()| outcome)
    }

    /// How many hints have been given, counting this one.
    pub fn take_hint(&mut self, exercise: &Exercise) -> usize {
        let given = self.hints.entry(exercise.number.to_string()).or_default();
        *given = given.saturating_add(1).min(exercise.about.hints.len());
        *given
    }

    pub fn forget_checks(&mut self, exercise: &Exercise) {
        self.checks.remove(&exercise.number.to_string());
    }

    pub fn has_ever_passed(&self, exercise: &Exercise) -> bool {
        self.checks.get(&exercise.number.to_string()).is_some_and(|it| it.passed.is_some())
    }

    pub fn standing(&self, course: &Course, exercise: &Exercise) -> Standing {
        let now = digest(course, exercise);
        let checks = self.checks.get(&exercise.number.to_string());
        match checks.map_or((None, None), |it| (it.passed.as_ref(), it.failed.as_ref())) {
            // The same code may pass one seed and fail the next, and then it is wrong.
            (_, Some(failed)) if *failed == now => Standing::Failed,
            (Some(passed), _) if *passed == now => Standing::Passed,
            (Some(_), _) => Standing::EditedSincePass,
            (None, Some(_)) => Standing::Failed,
            (None, None) if now == digest_of(&course.starter(exercise)) => Standing::Untouched,
            (None, None) => Standing::Begun,
        }
    }

    /// The first exercise after `number` that is still to do, going round to the start if need be.
    pub fn next_after<'a>(&self, course: &'a Course, number: u32) -> Option<&'a Exercise> {
        let all = course.in_order();
        let (before, after) = all.split_at(all.iter().position(|it| it.number == number)?);
        let mut others = after[1..].iter().chain(before).copied();
        others.find(|it| self.standing(course, it) != Standing::Passed)
    }

    /// Where to carry on: at what is begun, or else after the furthest pass.
    pub fn current<'a>(&self, course: &'a Course) -> Option<&'a Exercise> {
        let mut touched =
            course.in_order().into_iter().rev().map(|it| (it, self.standing(course, it)));
        match touched.find(|(_, standing)| *standing != Standing::Untouched) {
            Some((furthest, Standing::Passed)) => self.next_after(course, furthest.number),
            Some((furthest, _)) => Some(furthest),
            None => course.exercises.first(),
        }
    }
}
