//! Works out what to grade for one student, by combining their attempts (each time that they
//! submitted). Anything that looks like work and cannot be used is listed for the instructor.
//!
//! An exercise's *notes* are the file with the student's written answers. Its *starter* is the
//! unedited code and notes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use course::{Course, Exercise, notes, report, sources::sha256};
use submissions::{Attempt, Lms, Submission, Work};

use super::{
    code,
    fingerprint::Fingerprint,
    misplaced::{Destination, Misplaced, NOTES, Search},
    starters::Starters,
};
use crate::rubric::Rubric;

/// The maximum number of unused files to name.
const MAX_UNUSED_LISTED: usize = 10;

/// The work of one student or group, ready to be graded.
#[derive(Default)]
pub struct Upload {
    pub id: String,
    pub name: String,
    /// The learning management system, such as Canvas, that the upload came from.
    pub lms: Lms,
    pub late: bool,
    /// By the exercise's number.
    pub work: BTreeMap<u32, Work>,
    /// Why the upload cannot be graded until a person has looked at it.
    pub problem: Option<String>,
    /// A sentence for each thing that looks like work, and was not used.
    pub unused: Vec<String>,
    /// A sentence for each misplaced file that was used, and each missing one that was replaced.
    pub remarks: Vec<String>,
    /// Digests of the work, which show whether a later submission has changed it.
    pub fingerprint: Fingerprint,
    /// A digest of each file that `unused` lists.
    pub unused_digests: BTreeSet<String>,
    /// Whether any file that `unused` lists is a program or notes.
    pub has_unused_work: bool,
    /// The exercises whose notes were taken from `.starter`, the folder with the starter's copy,
    /// which some students edit by mistake.
    pub notes_from_starter: BTreeSet<u32>,
}

impl Upload {
    /// The work to grade for an exercise. It is empty if the upload is unreadable.
    pub fn work_on(&self, exercise: u32) -> Work {
        self.work.get(&exercise).filter(|_| self.problem.is_none()).cloned().unwrap_or_default()
    }
}

pub struct UploadReader<'a> {
    course: &'a Course,
    /// The numbers of the exercises in the rubric.
    graded: Vec<u32>,
    starters: Starters<'a>,
}

impl<'a> UploadReader<'a> {
    pub fn new(course: &'a Course, rubric: &Rubric) -> Result<Self> {
        Ok(Self { course, graded: rubric.exercise_numbers(), starters: Starters::read(course)? })
    }

    pub fn read(&self, Submission { id, name, lms, attempts }: Submission) -> Upload {
        let mut upload = Upload { id, name, lms, ..Upload::default() };

        let mut late = None;
        for attempt in attempts.iter().rev() {
            let before = self.fingerprint(&upload);
            if attempt.problem.is_none() {
                if !self.merge_attempt(attempt, &mut upload) {
                    continue;
                }
                // Work that was on time stays on time when it is uploaded again.
                let is_repeat = self.fingerprint(&upload).is_same(&before, &self.graded);
                let was_on_time = is_repeat && late == Some(false);
                late = Some(attempt.late && !was_on_time);
            }
            if let Some(why) = std::mem::replace(&mut upload.problem, attempt.problem.clone()) {
                upload.unused.push(format!("An earlier upload could not be read: {why}."));
            }
        }
        upload.late = late.unwrap_or(attempts.first().is_some_and(|it| it.late));
        if upload.work.is_empty() && !upload.has_unused_work {
            upload
                .problem
                .get_or_insert("it has no folder such as exercises/01-list-then-watch/src".into());
        }
        self.add_missing_modules(&mut upload);
        self.list_unusable_work(&mut upload);
        upload.fingerprint = self.fingerprint(&upload);
        if upload.unused.len() > MAX_UNUSED_LISTED {
            let more = upload.unused.drain(MAX_UNUSED_LISTED..).count();
            upload.unused.push(format!("There are {more} more such files."));
        }
        upload
    }

    fn fingerprint(&self, upload: &Upload) -> Fingerprint {
        let mut fingerprint =
            Fingerprint::of_other_files(upload.problem.as_deref(), &upload.unused_digests);
        for exercise in &self.course.exercises {
            let Some(work) = upload.work.get(&exercise.number) else { continue };
            let code = self.starters.is_edited(exercise, &work.sources).then_some(&work.sources);
            let notes = work
                .notes
                .as_ref()
                .and_then(|it| notes::parse_answers(self.course, exercise, it).ok());
            fingerprint.add(exercise.number, code, notes.as_ref());
        }
        fingerprint
    }

    /// Merges `attempt` into `upload`, which has the earlier attempts, and returns whether it had
    /// any work. An unedited starter never replaces earlier work.
    fn merge_attempt(&self, attempt: &Attempt, upload: &mut Upload) -> bool {
        for exercise in &self.course.exercises {
            let Some(new) = attempt.work.get(&exercise.name) else { continue };
            let merged = upload.work.entry(exercise.number).or_default();
            if self.starters.is_edited(exercise, &new.sources)
                || (!new.sources.is_empty() && !self.starters.is_edited(exercise, &merged.sources))
            {
                *merged = Work { notes: merged.notes.take(), ..new.clone() };
            } else if !new.sources.is_empty() {
                upload.remarks.push(format!("Exercise {} is from an earlier upload, since a later one has only its starter.", exercise.number));
            }
            if self.starters.has_answers(exercise, new.notes.as_ref()) || merged.notes.is_none() {
                merged.notes.clone_from(&new.notes);
                upload.notes_from_starter.remove(&exercise.number);
            }
        }

        let search = Search { starters: &self.starters, graded: &self.graded, attempt };
        let mut has_work = !attempt.work.is_empty();
        for file in search.misplaced_files() {
            has_work |= self.add_misplaced(file, upload);
        }
        has_work
    }

    /// Puts a misplaced file in its place, or else lists it as unused. Returns whether it was used.
    fn add_misplaced(
        &self,
        Misplaced { file, destination }: Misplaced,
        upload: &mut Upload,
    ) -> bool {
        let name = file.path.join("/");
        let Some((Destination { exercise, path }, text)) = destination.zip(file.text.clone())
        else {
            upload.unused.push(format!("{name} was not used."));
            let digest = file.text.as_ref().map(|text| sha256(text.as_bytes()));
            upload.unused_digests.insert(digest.unwrap_or(file.checksum.to_string()));
            upload.has_unused_work |= file.text.is_some() || submissions::is_source_file(&name);
            return false;
        };
        upload.remarks.push(format!("{name} was used as {path} of exercise {exercise}."));
        let merged = upload.work.entry(exercise).or_default();
        if path == NOTES {
            merged.notes = Some(text);
            upload.notes_from_starter.extend(file.is_in_starter().then_some(exercise));
        } else {
            if merged.sources.is_empty() {
                merged.sources.clone_from(&self.starters.code[&exercise]);
            }
            merged.sources.insert(path, text);
        }
        true
    }

    /// Adds the starter's modules that `main.rs` declares and the upload lacks. Some students
    /// submit only the file that they edited.
    fn add_missing_modules(&self, upload: &mut Upload) {
        for (number, work) in &mut upload.work {
            for (path, text) in &self.starters.code[number] {
                let line =
                    format!("mod {};", path.trim_start_matches("src/").trim_end_matches(".rs"));
                let is_students = |it: &String| it == path || *it == path.replace(".rs", "/mod.rs");
                if !work.sources.keys().any(is_students)
                    && work.sources.get("src/main.rs").is_some_and(|it| it.contains(&line))
                {
                    work.sources.insert(path.clone(), text.clone());
                    upload.remarks.push(format!(
                        "Exercise {number} came without {path}, so the starter's was used."
                    ));
                }
            }
        }
    }

    /// Adds to `unused` the work that is in its regular place, but will not be graded.
    fn list_unusable_work(&self, upload: &mut Upload) {
        let has_work = |exercise: &&Exercise| {
            let work = upload.work.get(&exercise.number);
            work.is_some_and(|it| {
                self.starters.is_edited(exercise, &it.sources)
                    || self.starters.has_answers(exercise, it.notes.as_ref())
            })
        };
        let worked_on: Vec<u32> =
            self.course.exercises.iter().filter(has_work).map(|it| it.number).collect();
        if !worked_on.is_empty() && !worked_on.iter().any(|it| self.graded.contains(it)) {
            let others = report::comma_separated(worked_on);
            upload.unused.push(format!("All of its work is on other exercises: {others}."));
        }
        for exercise in self.course.exercises.iter().filter(|it| self.graded.contains(&it.number)) {
            let Some(work) = upload.work.get(&exercise.number) else { continue };
            let folder = exercise.path();
            for path in code::never_compiled(&work.sources) {
                upload
                    .unused
                    .push(format!("{folder}/{path} was not used, since no `mod` refers to it."));
            }
            let (number, text) = (exercise.number, work.notes.as_deref().unwrap_or_default());
            upload.unused.extend(match notes::parse_answers(self.course, exercise, text) {
                Ok(parsed) => parsed.unrecognised.map(|line| {
                    let line = trace::text::clip(&line, 200);
                    format!(
                        "In the notes of exercise {number}, \"{line}\" is not part of any answer."
                    )
                }),
                Err(why) => Some(format!("The notes of exercise {number} were not read: {why}.")),
            });
        }
    }
}
