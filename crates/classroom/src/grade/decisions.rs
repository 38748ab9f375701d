//! Applies each override only to the upload that it was set for, and settles who is late.

use std::collections::{BTreeMap, HashMap};

use course::Course;

use super::{
    handed_in::HandIn,
    history::{Decision, History, REVIEWED, Record, Reread, TOTAL},
    intake::{Intake, moodle_names},
    lateness::{self, Lateness},
    migration,
    overrides::{Override, Overrides},
    results::Student,
    seats::Seat,
};
use crate::{roster::Person, rubric::Rubric};

/// What holds for one seat in this grading.
pub struct Standing {
    /// Without the overrides that were set for another upload.
    pub own: Override,
    /// Before any override.
    pub late: bool,
    /// The exercises whose override stands for their written marks too.
    pub includes_written: Vec<u32>,
    /// A sentence for each thing that the instructor must decide before the grade is final.
    pub to_decide: Vec<String>,
    /// Sentences for the student.
    pub remarks: Vec<String>,
    /// The line of `overrides.toml` that ties the overrides to the present upload.
    pub confirmation: String,
    pub reread: Vec<Reread>,
}

/// By the id of a seat.
pub type Standings = HashMap<String, Standing>;

pub struct Decider<'a> {
    pub course: &'a Course,
    pub rubric: &'a Rubric<'a>,
    pub intake: &'a Intake,
    pub overrides: &'a Overrides,
    pub is_first_grading: bool,
}

impl Decider<'_> {
    /// Also brings `history` up to date for `seats`.
    pub fn decide<'s>(
        &self,
        seats: impl Iterator<Item = &'s Seat>,
        history: &mut History,
    ) -> Standings {
        let (mut standings, nothing) = (Standings::new(), HandIn::default());
        let before = history.students.clone();
        let rows: Vec<Person> = self
            .intake
            .earlier_export
            .iter()
            .flat_map(|it| it.people(&moodle_names(&self.intake.uploads)))
            .collect();
        for seat in seats {
            let upload = seat.upload.map_or(&nothing, |at| &self.intake.uploads[at]);
            let known = seat.keys().filter_map(|key| before.get(key)).last().cloned();
            let mut record = known
                .unwrap_or_else(|| self.first_record(seat, upload, &history.to_migrate, &rows));
            standings.insert(seat.id.clone(), self.standing(seat, upload, &mut record));
            record.graded = upload.fingerprint.clone();
            history.students.insert(seat.id.clone(), record);
        }
        history.to_migrate.retain(|it| !standings.contains_key(&it.id));
        standings
    }

    /// `rows` are those of the export that `to_migrate` were graded with.
    fn first_record(
        &self,
        seat: &Seat,
        upload: &HandIn,
        to_migrate: &[Student],
        rows: &[Person],
    ) -> Record {
        if self.is_first_grading {
            return Record { graded: upload.fingerprint.clone(), ..Record::default() };
        }
        let with = |is_it: fn(&Student, &String) -> bool| {
            to_migrate.iter().find(|it| seat.keys().any(|key| is_it(it, key)))
        };
        let student = with(|it, key| it.id == *key).or_else(|| with(|it, key| it.group == *key));
        let Some(student) = student else { return Record::default() };
        let row = rows.iter().find(|it| it.id == student.id.trim_start_matches('0'));
        migration::record(self.course, student, row, upload)
    }

    fn standing(&self, seat: &Seat, upload: &HandIn, record: &mut Record) -> Standing {
        let (mut own, now) = (self.overrides.of(seat), &upload.fingerprint);
        let counted: Vec<u32> = self.rubric.items.iter().map(|it| it.exercise.number).collect();
        let is_confirmed = own.upload == now.name();
        let confirmation = format!("upload = \"{}\"", now.name());

        // A new override is about the results that the instructor has seen, and those are the last
        // grading's even if it comes with a new download.
        let mut decisions = BTreeMap::new();
        let mut decide = |key: &str, value: f64| {
            let known = record.decisions.get(key).filter(|it| it.value == value && !is_confirmed);
            let about = if is_confirmed { now } else { &record.graded }.clone();
            let decision =
                known.cloned().unwrap_or(Decision { value, about, includes_written: false });
            decisions.insert(key.to_owned(), decision.clone());
            decision
        };
        let (mut outdated, mut includes_written) = (Vec::new(), Vec::new());
        own.points.retain(|exercise, points| {
            let decision = decide(&exercise.to_string(), *points);
            let holds = decision.about.is_same_code(now, *exercise);
            outdated.extend((!holds).then(|| format!("`{exercise} = {points}`")));
            includes_written.extend((holds && decision.includes_written).then_some(*exercise));
            holds
        });
        if let Some(total) =
            own.total.take_if(|it| !decide(TOTAL, *it).about.is_same(now, &counted))
        {
            outdated.push(format!("`{TOTAL} = {total}`"));
        }
        let review = own.is_reviewed.then(|| decide(REVIEWED, 1.0).about);
        let old_review = review.filter(|about| !about.is_same(now, &counted));
        own.is_reviewed &= old_review.is_none();
        let mut to_decide = Vec::new();
        match old_review.filter(|_| !upload.unused.is_empty() && own.total.is_none()) {
            Some(about) if about.has_unrecorded_rest() => to_decide.push(format!(
                "You set `{REVIEWED} = true` under an earlier release, whose results do not show that the \
                 unused work was the same. Look at it again, and add `{confirmation}` in overrides.toml."
            )),
            Some(_) => outdated.push(format!("`{REVIEWED} = true`")),
            None => {}
        }
        record.decisions = decisions;

        to_decide.extend((!outdated.is_empty() && own.total.is_none()).then(|| {
            format!(
                "The upload has changed since you set {}, so that was not applied. In overrides.toml, \
                 remove or change it, or keep it by adding `{confirmation}`.",
                outdated.join(", ")
            )
        }));
        let lateness = lateness::of(seat, upload, &counted, record);
        let matters = self.rubric.late_penalty > 0.0 && own.late.is_none() && own.total.is_none();
        let mut remarks = Vec::new();
        match &lateness {
            Lateness::Unclear(why) if matters => to_decide
                .push(format!("{why} Set `late = true` or `late = false` in overrides.toml.")),
            Lateness::Repeated if own.late.is_none() => remarks.push(
                "It was uploaded again after the deadline with the same work, so it counts as on time.".into(),
            ),
            _ => {}
        }
        let late = lateness == Lateness::Late;
        Standing {
            own,
            late,
            includes_written,
            to_decide,
            remarks,
            confirmation,
            reread: record.reread.clone(),
        }
    }
}
