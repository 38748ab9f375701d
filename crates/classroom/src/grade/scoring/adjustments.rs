//! Decides which of the instructor's overrides (changes to a computed grade, from `overrides.toml`)
//! apply to each student, and whether the student was late.
//!
//! An override is tied to the work that the instructor had seen when they set it. If the student
//! has uploaded different work since, the override is not applied, and the instructor is asked
//! again.

use std::collections::{BTreeMap, HashMap};

use course::Course;

use super::{
    lateness::{self, Lateness},
    overrides::{Override, Overrides},
};
use crate::{
    grade::{
        folder::{AppliedOverride, History, REVIEWED, ReparsedAnswer, StudentHistory, TOTAL},
        inputs::{Inputs, moodle_names},
        migration,
        results::StudentResult,
        uploads::{Fingerprint, Recipient},
    },
    roster::Person,
    rubric::Rubric,
};

/// What applies to one recipient of a grade, besides the results of their code and answers.
pub struct Adjustments {
    /// The overrides that still apply.
    pub overrides: Override,
    /// Whether the work was late, ignoring any `late` override.
    pub late: bool,
    /// The exercises whose override also replaces the instructor's points for written answers, as
    /// it did in an earlier release.
    pub includes_written: Vec<u32>,
    /// A sentence for each thing that the instructor must decide before the grade is final.
    pub to_decide: Vec<String>,
    /// Sentences for the student's feedback page.
    pub remarks: Vec<String>,
    /// The line of `overrides.toml` that ties the overrides to the present upload.
    pub confirmation: String,
    /// The answers that an earlier release of the grader parsed differently.
    pub reparsed: Vec<ReparsedAnswer>,
}

/// The adjustments of each recipient, by [`Recipient::id`].
pub type AdjustmentsById = HashMap<String, Adjustments>;

pub struct Adjuster<'a> {
    pub course: &'a Course,
    pub rubric: &'a Rubric<'a>,
    pub inputs: &'a Inputs,
    pub overrides: &'a Overrides,
    pub is_first_grading: bool,
}

impl Adjuster<'_> {
    /// Returns the adjustments for `recipients`, and records their current work in `history`.
    pub fn decide<'s>(
        &self,
        recipients: impl Iterator<Item = &'s Recipient>,
        history: &mut History,
    ) -> AdjustmentsById {
        let mut by_id = AdjustmentsById::new();
        let before = history.students.clone();
        let Inputs { earlier_export, uploads, .. } = self.inputs;
        let export_rows: Vec<Person> =
            earlier_export.iter().flat_map(|it| it.people(&moodle_names(uploads))).collect();
        for recipient in recipients {
            let previous = recipient.keys().filter_map(|key| before.get(key)).last().cloned();
            let mut record = previous.unwrap_or_else(|| {
                self.initial_history(recipient, &history.to_migrate, &export_rows)
            });
            by_id.insert(recipient.id.clone(), self.adjust(recipient, &mut record));
            record.last_graded = recipient.upload.fingerprint.clone();
            history.students.insert(recipient.id.clone(), record);
        }
        history.to_migrate.retain(|it| !by_id.contains_key(&it.id));
        by_id
    }

    /// The history of a recipient who has none yet. `to_migrate` are results from a release that
    /// kept no history, and `export_rows` are the rows of the grade book that was used for them.
    fn initial_history(
        &self,
        recipient: &Recipient,

        to_migrate: &[StudentResult],
        export_rows: &[Person],
    ) -> StudentHistory {
        let upload = &recipient.upload;
        if self.is_first_grading {
            let last_graded = upload.fingerprint.clone();
            return StudentHistory { last_graded, ..StudentHistory::default() };
        }
        let find = |matches: fn(&StudentResult, &String) -> bool| {
            to_migrate.iter().find(|it| recipient.keys().any(|key| matches(it, key)))
        };
        let student = find(|it, key| it.id == *key).or_else(|| find(|it, key| it.group == *key));
        let Some(student) = student else { return StudentHistory::default() };
        let row = export_rows.iter().find(|it| it.id == student.id.trim_start_matches('0'));
        migration::student_history(self.course, student, row, upload)
    }

    fn adjust(&self, recipient: &Recipient, record: &mut StudentHistory) -> Adjustments {
        let upload = &recipient.upload;
        let (mut overrides, current) = (self.overrides.of(recipient), &upload.fingerprint);
        let graded_exercises = self.rubric.exercise_numbers();
        let is_confirmed = overrides.upload == current.name();
        let confirmation = format!("upload = \"{}\"", current.name());

        // A new override is tied to the work from the previous grading, because that is what the
        // instructor has seen, even if this grading has a newer download.
        let mut applied_overrides = BTreeMap::new();
        let mut record_override = |key: &str, value: f64| {
            let previous =
                record.applied_overrides.get(key).filter(|it| it.value == value && !is_confirmed);
            let work = if is_confirmed { current } else { &record.last_graded }.clone();
            let new = AppliedOverride { value, work, includes_written: false };
            let applied = previous.cloned().unwrap_or(new);
            applied_overrides.insert(key.to_owned(), applied.clone());
            applied
        };
        let (mut outdated, mut includes_written) = (Vec::new(), Vec::new());
        overrides.points.retain(|exercise, points| {
            let applied = record_override(&exercise.to_string(), *points);
            let applies = applied.work.has_same_checked_work(current, *exercise);
            outdated.extend((!applies).then(|| format!("`{exercise} = {points}`")));
            includes_written.extend((applies && applied.includes_written).then_some(*exercise));
            applies
        });
        let has_changed = |work: &Fingerprint| !work.is_same(current, &graded_exercises);
        let old_total =
            overrides.total.take_if(|it| has_changed(&record_override(TOTAL, *it).work));
        outdated.extend(old_total.map(|total| format!("`{TOTAL} = {total}`")));
        let review = overrides.is_reviewed.then(|| record_override(REVIEWED, 1.0).work);
        let old_review = review.filter(has_changed);
        overrides.is_reviewed &= old_review.is_none();
        let mut to_decide = Vec::new();
        match old_review.filter(|_| !upload.unused.is_empty() && overrides.total.is_none()) {
            Some(work) if work.has_unrecorded_other_files() => to_decide.push(format!(
                "You set `{REVIEWED} = true` under an earlier release, whose results do not show that the \
                 unused work was the same. Look at it again, and add `{confirmation}` in overrides.toml."
            )),
            Some(_) => outdated.push(format!("`{REVIEWED} = true`")),
            None => {}
        }
        record.applied_overrides = applied_overrides;

        to_decide.extend((!outdated.is_empty() && overrides.total.is_none()).then(|| {
            format!(
                "The upload has changed since you set {}, so that was not applied. In overrides.toml, \
                 remove or change it, or keep it by adding `{confirmation}`.",
                outdated.join(", ")
            )
        }));
        let lateness = lateness::of(recipient, &graded_exercises, record);
        let lateness_matters =
            self.rubric.late_penalty > 0.0 && overrides.late.is_none() && overrides.total.is_none();
        let mut remarks = Vec::new();
        match &lateness {
            Lateness::Unclear(why) if lateness_matters => to_decide
                .push(format!("{why} Set `late = true` or `late = false` in overrides.toml.")),
            // An instructor who sets `late` for anyone is deciding by hand.
            Lateness::NoWorksheet if lateness_matters && !self.overrides.mention_lateness() => to_decide.push(
                "Only the status in Moodle's grading worksheet says whether this was late. Give that with \
                 --gradebook, or set `late = true` in overrides.toml for those who were.".into(),
            ),
            Lateness::Repeated if overrides.late.is_none() => remarks.push(
                "It was uploaded again after the deadline with the same work, so it counts as on time.".into(),
            ),
            _ => {}
        }
        let late = lateness == Lateness::Late;
        Adjustments {
            overrides,
            late,
            includes_written,
            to_decide,
            remarks,
            confirmation,
            reparsed: record.reparsed.clone(),
        }
    }
}
