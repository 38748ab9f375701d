//! Computes each student's points from the runs (checks) of their code, their answers, the rubric,
//! and the instructor's marks (scores for written answers) and overrides (changes to a grade).
//!
//! The *starter* is an exercise's unedited code. It is run too, as the baseline for partial credit.
//! Each exercise's notes have three questions: 1 is multiple choice, and 2 and 3 are written.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use course::{
    Course,
    notes::{self, Choice},
};
use submissions::Work;
use trace::Verdict;

use super::{
    adjustments::{Adjustments, AdjustmentsById},
    partial_credit,
};
use crate::{
    grade::{
        marking::{MarksFile, Question},
        results::{
            ExerciseOutcome, ExerciseResult, GradedExercise, Run, Status, StudentResult,
            WrittenMark, rounded,
        },
        running::{Job, RunStore},
        uploads::{Recipient, Upload, code},
    },
    rubric::{Rubric, RubricItem},
    sheet::file_stem,
};

pub struct Scorer<'a> {
    rubric: &'a Rubric<'a>,
    adjustments: &'a AdjustmentsById,
    marks: &'a MarksFile,
    /// One for each exercise of the rubric.
    baselines: Vec<Baseline<'a>>,
    /// The work on each exercise of the rubric, by the id of the upload.
    work: HashMap<String, Vec<ExerciseWork<'a>>>,
}

/// What a student's failing code is compared with for partial credit.
struct Baseline<'a> {
    starter: Job<'a>,
    /// The number of steps in the exercise's check, or 0 if the rubric gives no credit for them.
    scenes: usize,
}

/// What one upload has for one exercise.
struct ExerciseWork<'a> {
    /// The code to run, or the reason why there is none.
    job: Result<Job<'a>, ExerciseOutcome>,
    digest: String,
    added_crates: Vec<String>,
    choice: Option<bool>,
    answers: Vec<String>,
}

pub fn graded_exercises(rubric: &Rubric) -> Vec<GradedExercise> {
    let describe = |item: &RubricItem| GradedExercise {
        exercise: item.exercise.number,
        name: item.exercise.name.clone(),
        title: item.exercise.config.title.clone(),
        max_points: rounded(item.max_points()),
        seeds: item.seeds.clone(),
        written: item.written,
    };
    rubric.items.iter().map(describe).collect()
}

impl<'a> ExerciseWork<'a> {
    fn new(course: &Course, upload: &Upload, starter: &Job<'a>, runs: &RunStore) -> Result<Self> {
        let exercise = starter.exercise;
        let Work { sources, notes, manifest, report } = upload.work_on(exercise.number);
        let digest = code::digest(&sources);
        let job = if upload.problem.is_some() {
            Err(ExerciseOutcome::Unreadable)
        } else if sources.is_empty() {
            Err(ExerciseOutcome::Absent)
        } else if sources == starter.sources
            || sources == code::starting_code(course, exercise, report.as_ref())?.0
        {
            Err(ExerciseOutcome::Untouched)
        } else {
            let key = runs.key(exercise, &sources);
            Ok(Job { sources, key, starter: Some(starter.key.clone()), ..*starter })
        };
        // Notes that do not parse have no answers. The upload already lists them for the
        // instructor.
        let notes = notes::parse_answers(course, exercise, &notes.unwrap_or_default()).ok();
        let choice = notes.as_ref().and_then(|notes| match notes.choice {
            Choice::Unticked | Choice::NoAnswerKey => None,
            choice => Some(choice == Choice::Right),
        });
        let answers = notes.map(|it| it.answers).unwrap_or_default();
        let added_crates = course.added_crates(exercise, &manifest.unwrap_or_default())?;
        Ok(Self { job, digest, added_crates, choice, answers })
    }
}

impl<'a> Scorer<'a> {
    pub fn new(
        course: &Course,
        rubric: &'a Rubric,
        recipients: &[Recipient],
        adjustments: &'a AdjustmentsById,
        marks: &'a MarksFile,
        runs: &RunStore,
    ) -> Result<Self> {
        let mut baselines = Vec::new();
        for RubricItem { exercise, seeds, partial, choice, .. } in &rubric.items {
            ensure!(
                *choice == 0.0 || notes::solution_answers(course, exercise)?.is_some(),
                "the rubric gives points for the fixed choice of exercise {}. That needs the solutions' notes, \
                 and this copy of the course has none.",
                exercise.number
            );
            let sources = course.starter_sources(exercise)?.code();
            // The suffix keeps a student's run of the same code from being used as the baseline.
            let key = format!("{}-starter", runs.key(exercise, &sources));
            let scenes = if *partial { partial_credit::scene_count(course, exercise)? } else { 0 };
            let starter =
                Job { exercise, sources, seeds, key, starter: None, is_overridden: false };
            baselines.push(Baseline { starter, scenes });
        }
        let mut work = HashMap::new();
        for Recipient { upload, .. } in recipients {
            let all =
                baselines.iter().map(|it| ExerciseWork::new(course, upload, &it.starter, runs));
            work.insert(upload.id.clone(), all.collect::<Result<_>>()?);
        }
        Ok(Self { rubric, adjustments, marks, baselines, work })
    }

    /// Everything to run: first the starters that are needed, and then each distinct program once.
    pub fn jobs(&self, recipients: &[Recipient]) -> Vec<Job<'a>> {
        let (mut student_jobs, mut needed) = (Vec::<Job>::new(), HashSet::new());
        for recipient in recipients {
            let applied = &self.adjustments[&recipient.id].overrides;
            for job in self.work[&recipient.upload.id].iter().flat_map(|work| &work.job) {
                if applied.total.is_none() && !applied.points.contains_key(&job.exercise.number) {
                    needed.insert(&job.key);
                }
                student_jobs
                    .extend(student_jobs.iter().all(|it| it.key != job.key).then(|| job.clone()));
            }
        }
        student_jobs.iter_mut().for_each(|job| job.is_overridden = !needed.contains(&job.key));
        let starter = |Baseline { starter, .. }: &Baseline<'a>| {
            let using_it =
                student_jobs.iter().filter(|job| job.starter.as_ref() == Some(&starter.key));
            let is_overridden = using_it.map(|job| job.is_overridden).min()?;
            Some(Job { is_overridden, ..starter.clone() })
        };
        let starters: Vec<Job> = self.baselines.iter().filter_map(starter).collect();
        [starters, student_jobs].concat()
    }

    pub fn student(&self, recipient: &Recipient, runs: &RunStore) -> StudentResult {
        let adjustments = &self.adjustments[&recipient.id];
        let (applied, upload) = (adjustments.overrides.clone(), &recipient.upload);
        let work = &self.work[&upload.id];
        let mut exercises: Vec<ExerciseResult> = (0..work.len())
            .map(|index| self.exercise_result(recipient, index, &work[index], runs))
            .collect();
        let mut unused = [&recipient.match_warnings[..], &upload.unused].concat();
        for (result, ExerciseWork { added_crates, .. }) in exercises.iter().zip(work) {
            unused.extend((result.outcome == ExerciseOutcome::Failed && !added_crates.is_empty()).then(|| {
                format!(
                    "The Cargo.toml of exercise {} adds {}, and was not used: the grader builds with the course's own.",
                    result.exercise,
                    added_crates.join(", ")
                )
            }));
        }

        let late = applied.late.unwrap_or(adjustments.late);
        let mut overrides = apply_overrides(&mut exercises, &self.rubric.items, adjustments);
        let late_factor = if late { 1.0 - self.rubric.late_penalty / 100.0 } else { 1.0 };
        let sum: Option<f64> = exercises.iter().map(|result| result.points).sum();
        let total = sum.map(|sum| rounded((sum + applied.extra).max(0.0) * late_factor));
        overrides.extend(
            (applied.extra != 0.0)
                .then(|| format!("The total has {:+} of the instructor's own.", applied.extra)),
        );
        overrides.extend(
            (late != adjustments.late)
                .then(|| format!("It counts as {}.", if late { "late" } else { "on time" })),
        );
        overrides.extend(
            applied.total.map(|value| {
                format!("The total is {value}, in place of {}.", points_or_none(total))
            }),
        );

        let waits_for =
            |outcome| exercises.iter().any(|it| !it.overridden && it.outcome == outcome);
        StudentResult {
            id: recipient.id.clone(),
            name: recipient.name.clone(),
            late,
            status: match sum {
                _ if applied.total.is_some() => Status::Overridden,
                None if waits_for(ExerciseOutcome::Unreadable) => Status::Unreadable,
                None if waits_for(ExerciseOutcome::Pending) => Status::Pending,
                None if waits_for(ExerciseOutcome::Inconclusive) => Status::Inconclusive,
                _ if !adjustments.to_decide.is_empty() => Status::Review,
                _ if !unused.is_empty() && !applied.is_reviewed => Status::Review,
                None => Status::Unmarked,
                Some(_) => Status::Graded,
            },
            problem: upload.problem.clone(),
            total: applied.total.or(total),
            extra: applied.extra,
            reason: if applied.reason.is_empty() && !overrides.is_empty() {
                applied.comment.clone()
            } else {
                applied.reason
            },
            comment: applied.comment,
            feedback: format!("feedback/{}.html", file_stem(&recipient.id)),
            exercises,
            group: recipient.group.clone(),
            upload: if upload.id == recipient.id { String::new() } else { upload.id.clone() },
            unused,
            to_decide: adjustments.to_decide.clone(),
            remarks: [&upload.remarks[..], &adjustments.remarks].concat(),
            overrides,
        }
    }

    fn exercise_result(
        &self,
        recipient: &Recipient,
        index: usize,
        work: &ExerciseWork,
        runs: &RunStore,
    ) -> ExerciseResult {
        let (item, Baseline { starter, scenes }) =
            (&self.rubric.items[index], &self.baselines[index]);
        let runs_of = |job: &Job| -> Vec<Run> {
            item.seeds.iter().filter_map(|seed| runs.get(&job.key, *seed)).cloned().collect()
        };
        let (student_runs, starter_runs) =
            (work.job.as_ref().map(runs_of).unwrap_or_default(), runs_of(starter));
        let any = |verdict| student_runs.iter().any(|run| run.verdict == verdict);
        let partial_share = || match item.exercise.is_case() {
            true => partial_credit::share_of_a_case(&student_runs, &starter_runs),
            false => partial_credit::share(&student_runs, &starter_runs, *scenes),
        };
        let (outcome, share) = match work.job {
            Err(ExerciseOutcome::Unreadable) => (ExerciseOutcome::Unreadable, None),
            Err(outcome) => (outcome, Some(0.0)),
            Ok(_) if student_runs.len().min(starter_runs.len()) < item.seeds.len() => {
                (ExerciseOutcome::Pending, None)
            }
            Ok(_) if any(Verdict::Inconclusive) => (ExerciseOutcome::Inconclusive, None),
            Ok(_) if !any(Verdict::Fail) => (ExerciseOutcome::Passed, Some(1.0)),
            Ok(_) => (ExerciseOutcome::Failed, Some(partial_share())),
        };

        let names: Vec<&str> = recipient.keys().map(String::as_str).collect();
        let answer = |nth: usize| work.answers.get(nth - 1).map_or("", String::as_str);
        let exercise = item.exercise.number;
        let earlier_reading = |nth: usize| {
            let mut all = self.adjustments[&recipient.id].reparsed.iter();
            all.find(|it| (it.exercise, it.question) == (exercise, nth) && it.now == answer(nth))
        };
        let mut reparsed = Vec::from_iter(earlier_reading(1).map(|it| it.question));
        let written = [2, 3].map(|nth| {
            let question = Question { exercise, number: nth };
            self.marks.find(&names, question, answer(nth)).or_else(|| {
                // An answer that an earlier release parsed differently keeps the mark that it had.
                let before = &earlier_reading(nth).filter(|_| item.written[nth - 2] > 0.0)?.before;
                let no_answer =
                    before.is_empty().then(|| WrittenMark { points: 0.0, comment: String::new() });
                let mark = self.marks.find(&names, question, before).or(no_answer)?;
                reparsed.push(nth);
                Some(mark)
            })
        });
        let earned = written_points(item, &written, &work.answers);
        let for_choice = if work.choice == Some(true) { item.choice } else { 0.0 };
        ExerciseResult {
            exercise,
            outcome,
            points: share
                .zip(earned)
                .map(|(share, earned)| rounded(share * item.points + for_choice + earned)),
            overridden: false,
            choice: work.choice,
            answers: work.answers.clone(),
            runs: student_runs,
            code: work.digest.clone(),
            share,
            written,
            reparsed,
        }
    }
}

/// The points for questions 2 and 3. `None` while an answer is waiting for its mark.
fn written_points(
    item: &RubricItem,
    marks: &[Option<WrittenMark>; 2],
    answers: &[String],
) -> Option<f64> {
    let points = |index: usize| {
        let needs_no_mark =
            item.written[index] == 0.0 || answers.get(index + 1).is_none_or(String::is_empty);
        marks[index].as_ref().map(|it| it.points).or(needs_no_mark.then_some(0.0))
    };
    Some(points(0)? + points(1)?)
}

/// Replaces the computed points with the instructor's overrides, and returns a sentence about each.
fn apply_overrides(
    exercises: &mut [ExerciseResult],
    items: &[RubricItem],
    adjustments: &Adjustments,
) -> Vec<String> {
    let apply = |(result, item): (&mut ExerciseResult, &RubricItem)| {
        let (exercise, points) =
            (result.exercise, *adjustments.overrides.points.get(&result.exercise)?);
        let replaces_everything =
            adjustments.includes_written.contains(&exercise) || points >= item.max_points();
        let written = written_points(item, &result.written, &result.answers);
        let before = points_or_none(result.points);
        result.points = match replaces_everything {
            true => Some(points),
            false => written.map(|written| rounded((points + written).min(item.max_points()))),
        };
        result.overridden = true;
        Some(match replaces_everything || written == Some(0.0) {
            true => {
                format!("The points for exercise {exercise} are {points}, in place of {before}.")
            }
            false => format!(
                "The points for exercise {exercise} are {points} and the written marks, in place of {before} in all."
            ),
        })
    };
    exercises.iter_mut().zip(items).filter_map(apply).collect()
}

fn points_or_none(points: Option<f64>) -> String {
    points.map_or("none".into(), |points| points.to_string())
}
