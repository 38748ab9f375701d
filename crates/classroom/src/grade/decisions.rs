//! Applies each override only to the upload that it was set for, and settles who is late.

use std::collections::{BTreeMap, HashMap};

use super::{
    code,
    fingerprint::Fingerprint,
    handed_in::HandIn,
    history::{Decision, History, Record},
    intake::Intake,
    lateness::{self, Lateness},
    overrides::{Override, Overrides},
    results::{Results, Student},
    seats::Seat,
};
use crate::rubric::Rubric;

const TOTAL: &str = "total";
const REVIEWED: &str = "reviewed";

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
}

/// By the id of a seat.
pub type Standings = HashMap<String, Standing>;

pub struct Decider<'a> {
    pub rubric: &'a Rubric<'a>,
    pub intake: &'a Intake,
    pub overrides: &'a Overrides,
    pub earlier: Option<&'a Results>,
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
        for seat in seats {
            let upload = seat.upload.map_or(&nothing, |at| &self.intake.uploads[at]);
            let known = seat.keys().filter_map(|key| before.get(key)).last().cloned();
            let mut record = known.unwrap_or_else(|| self.first_record(seat, upload));
            standings.insert(seat.id.clone(), self.standing(seat, upload, &mut record));
            record.graded = upload.fingerprint.clone();
            history.students.insert(seat.id.clone(), record);
        }
        standings
    }

    fn first_record(&self, seat: &Seat, upload: &HandIn) -> Record {
        let Some(earlier) = self.earlier else {
            return Record { graded: upload.fingerprint.clone(), ..Record::default() };
        };
        let with = |is_it: fn(&Student, &String) -> bool| {
            earlier.students.iter().find(|it| seat.keys().any(|key| is_it(it, key)))
        };
        let student = with(|it, key| it.id == *key).or_else(|| with(|it, key| it.group == *key));
        student.map(|student| migrated(student, upload)).unwrap_or_default()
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
        let review_is_outdated =
            own.is_reviewed && !decide(REVIEWED, 1.0).about.is_same(now, &counted);
        own.is_reviewed &= !review_is_outdated;
        if review_is_outdated && !upload.unused.is_empty() {
            outdated.push(format!("`{REVIEWED} = true`"));
        }
        record.decisions = decisions;

        let mut to_decide = Vec::from_iter((!outdated.is_empty() && own.total.is_none()).then(|| {
            format!(
                "The upload has changed since you set {}, so that was not applied. In overrides.toml, \
                 remove or change it, or keep it by adding `{confirmation}`.",
                outdated.join(", ")
            )
        }));
        let lateness = lateness::of(seat, upload, &self.intake.export_digest, &counted, record);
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
        Standing { own, late, includes_written, to_decide, remarks, confirmation }
    }
}

/// The record of a student who was graded by a release that kept no history.
fn migrated(student: &Student, upload: &HandIn) -> Record {
    let mut graded: Fingerprint = upload.fingerprint.clone();
    for mark in student.exercises.iter().filter(|mark| !mark.code.is_empty()) {
        if mark.code != code::digest(&upload.work_on(mark.exercise).sources) {
            graded.forget_code(mark.exercise);
        }
    }
    let has_more_unused = upload.unused.len() > student.unused.len();
    if student.problem.is_some() != upload.problem.is_some() || has_more_unused {
        graded.forget_the_rest();
    }
    let decisions = student.exercises.iter().filter(|mark| mark.overridden).filter_map(|mark| {
        let decision =
            Decision { value: mark.points?, about: graded.clone(), includes_written: true };
        Some((mark.exercise.to_string(), decision))
    });
    Record { decisions: decisions.collect(), graded, ..Record::default() }
}
