//! From runs, the rubric, the written marks and the overrides to each student's points.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};
use course::{
    Course,
    notes::{self, Choice},
    sources::Sources,
};
use trace::Verdict;

use super::{
    code, credit,
    decisions::{Standing, Standings},
    handed_in::HandIn,
    results::{Column, Mark, Outcome, Run, Status, Student, Written, rounded},
    runs::{Job, Runs},
    seats::Seat,
    written::Marks,
};
use crate::{
    rubric::{Item, Rubric},
    sheet::file_stem,
};

pub struct Marker<'a> {
    rubric: &'a Rubric<'a>,
    uploads: &'a [HandIn],
    standings: &'a Standings,
    marks: &'a Marks,
    /// For each item of the rubric: its starter, and how many scenes its drill has.
    starters: Vec<(Job<'a>, usize)>,
    /// By the place of an upload, or `None` for no upload.
    attempts: BTreeMap<Option<usize>, Vec<Attempt<'a>>>,
}

/// What one upload has for one exercise.
struct Attempt<'a> {
    /// What to run, or why there is nothing.
    job: Result<Job<'a>, Outcome>,
    digest: String,
    added_crates: Vec<String>,
    choice: Option<bool>,
    answers: Vec<String>,
}

pub fn columns(rubric: &Rubric) -> Vec<Column> {
    let column = |item: &Item| Column {
        exercise: item.exercise.number,
        name: item.exercise.name.clone(),
        title: item.exercise.about.title.clone(),
        most: rounded(item.most()),
        seeds: item.seeds.clone(),
        written: item.written,
    };
    rubric.items.iter().map(column).collect()
}

impl<'a> Marker<'a> {
    pub fn new(
        course: &Course,
        rubric: &'a Rubric,
        uploads: &'a [HandIn],
        (standings, marks): (&'a Standings, &'a Marks),
        runs: &Runs,
    ) -> Result<Self> {
        let mut starters = Vec::new();
        for Item { exercise, seeds, partial, choice, .. } in &rubric.items {
            ensure!(
                *choice == 0.0 || notes::ours(course, exercise).is_some(),
                "the rubric gives points for the fixed choice of exercise {}. That needs the solutions' notes, \
                 and this copy of the course has none.",
                exercise.number
            );
            let sources = code::of(Sources::read(&course.starter(exercise))?);
            // Apart from any student's, whose run must never stand in for this one.
            let key = format!("{}-starter", runs.key(exercise, &sources));
            let scenes = if *partial { credit::scenes_of(course, exercise.number)? } else { 0 };
            starters.push((
                Job { exercise, sources, seeds, key, starter: None, is_waived: false },
                scenes,
            ));
        }
        let attempt = |upload: &HandIn, starter: &Job<'a>| {
            let (exercise, work) = (starter.exercise, upload.work_on(starter.exercise.number));
            let notes = notes::mark_text(course, exercise, &work.notes.unwrap_or_default()).ok();
            let digest = code::digest(&work.sources);
            let job = match work.sources {
                _ if upload.problem.is_some() => Err(Outcome::Unreadable),
                sources if sources.is_empty() => Err(Outcome::Absent),
                sources if sources == starter.sources => Err(Outcome::Untouched),
                sources
                    if exercise.is_case()
                        && sources == code::start(course, exercise, work.report.as_ref())?.0 =>
                {
                    Err(Outcome::Untouched)
                }
                sources => {
                    let key = runs.key(exercise, &sources);
                    Ok(Job { sources, key, starter: Some(starter.key.clone()), ..*starter })
                }
            };
            let choice = notes.as_ref().and_then(|notes| match notes.choice {
                Choice::Unticked | Choice::Unmarked => None,
                choice => Some(choice == Choice::Right),
            });
            let added_crates = course.added_crates(exercise, &work.manifest.unwrap_or_default());
            Ok(Attempt {
                job,
                digest,
                added_crates,
                choice,
                answers: notes.map(|it| it.answers).unwrap_or_default(),
            })
        };
        let (mut attempts, nothing) = (BTreeMap::new(), HandIn::default());
        for (at, upload) in (0..).map(Some).zip(uploads).chain([(None, &nothing)]) {
            let all = starters.iter().map(|(starter, _)| attempt(upload, starter));
            attempts.insert(at, all.collect::<Result<_>>()?);
        }
        Ok(Self { rubric, uploads, standings, marks, starters, attempts })
    }

    /// The starters that are needed, and then each different program once, student by student.
    pub fn jobs(&self, seats: &[Seat]) -> Vec<Job<'a>> {
        let (mut theirs, mut needed) = (Vec::<Job>::new(), HashSet::new());
        for seat in seats {
            let own = &self.standings[&seat.id].own;
            for job in self.attempts[&seat.upload].iter().flat_map(|attempt| &attempt.job) {
                if own.total.is_none() && !own.points.contains_key(&job.exercise.number) {
                    needed.insert(&job.key);
                }
                theirs.extend(theirs.iter().all(|it| it.key != job.key).then(|| job.clone()));
            }
        }
        theirs.iter_mut().for_each(|job| job.is_waived = !needed.contains(&job.key));
        let starter = |(starter, _): &(Job<'a>, usize)| {
            let its = theirs.iter().filter(|job| job.starter.as_ref() == Some(&starter.key));
            let is_waived = its.map(|job| job.is_waived).min()?;
            Some(Job { is_waived, ..starter.clone() })
        };
        let starters: Vec<Job> = self.starters.iter().filter_map(starter).collect();
        [starters, theirs].concat()
    }

    pub fn student(&self, seat: &Seat, runs: &Runs) -> Student {
        let standing = &self.standings[&seat.id];
        let (own, attempts, nothing) =
            (standing.own.clone(), &self.attempts[&seat.upload], HandIn::default());
        let upload = seat.upload.map_or(&nothing, |at| &self.uploads[at]);
        let mut exercises: Vec<Mark> =
            (0..attempts.len()).map(|at| self.mark(seat, at, &attempts[at], runs)).collect();
        let mut unused = [&seat.doubts[..], &upload.unused].concat();
        for (mark, Attempt { added_crates, .. }) in exercises.iter().zip(attempts) {
            unused.extend((mark.outcome == Outcome::Failed && !added_crates.is_empty()).then(|| {
                format!(
                    "The Cargo.toml of exercise {} adds {}, and was not used: the grader builds with the course's own.",
                    mark.exercise,
                    added_crates.join(", ")
                )
            }));
        }

        let late = own.late.unwrap_or(standing.late);
        let mut overrides = set_points(&mut exercises, &self.rubric.items, standing);
        let kept = if late { 1.0 - self.rubric.late_penalty / 100.0 } else { 1.0 };
        let sum: Option<f64> = exercises.iter().map(|mark| mark.points).sum();
        let total = sum.map(|sum| rounded((sum + own.extra).max(0.0) * kept));
        overrides.extend(
            (own.extra != 0.0)
                .then(|| format!("The total has {:+} of the instructor's own.", own.extra)),
        );
        overrides.extend(
            (late != standing.late)
                .then(|| format!("It counts as {}.", if late { "late" } else { "on time" })),
        );
        overrides.extend(
            own.total.map(|set| format!("The total is {set}, in place of {}.", or_none(total))),
        );

        let waits_for =
            |outcome| exercises.iter().any(|it| !it.overridden && it.outcome == outcome);
        Student {
            id: seat.id.clone(),
            name: seat.name.clone(),
            late,
            status: match sum {
                _ if own.total.is_some() => Status::Overridden,
                None if waits_for(Outcome::Unreadable) => Status::Unreadable,
                None if waits_for(Outcome::Pending) => Status::Pending,
                None if waits_for(Outcome::Inconclusive) => Status::Inconclusive,
                _ if !standing.to_decide.is_empty() => Status::Review,
                _ if !unused.is_empty() && !own.is_reviewed => Status::Review,
                None => Status::Unmarked,
                Some(_) => Status::Graded,
            },
            problem: upload.problem.clone(),
            total: own.total.or(total),
            extra: own.extra,
            reason: if own.reason.is_empty() && !overrides.is_empty() {
                own.comment.clone()
            } else {
                own.reason
            },
            comment: own.comment,
            feedback: format!("feedback/{}.html", file_stem(&seat.id)),
            exercises,
            group: seat.group.clone(),
            upload: if upload.id == seat.id { String::new() } else { upload.id.clone() },
            unused,
            to_decide: standing.to_decide.clone(),
            remarks: [&upload.remarks[..], &standing.remarks].concat(),
            overrides,
        }
    }

    fn mark(&self, seat: &Seat, at: usize, attempt: &Attempt, runs: &Runs) -> Mark {
        let (item, (starter, scenes)) = (&self.rubric.items[at], &self.starters[at]);
        let runs_of = |job: &Job| -> Vec<Run> {
            item.seeds.iter().filter_map(|seed| runs.get(&job.key, *seed)).cloned().collect()
        };
        let (theirs, ours) =
            (attempt.job.as_ref().map(runs_of).unwrap_or_default(), runs_of(starter));
        let any = |verdict| theirs.iter().any(|run| run.verdict == verdict);
        let (outcome, share) = match attempt.job {
            Err(Outcome::Unreadable) => (Outcome::Unreadable, None),
            Err(outcome) => (outcome, Some(0.0)),
            Ok(_) if theirs.len().min(ours.len()) < item.seeds.len() => (Outcome::Pending, None),
            Ok(_) if any(Verdict::Inconclusive) => (Outcome::Inconclusive, None),
            Ok(_) if !any(Verdict::Fail) => (Outcome::Passed, Some(1.0)),
            Ok(_) if item.exercise.is_case() => {
                (Outcome::Failed, Some(credit::share_of_a_case(&theirs, &ours)))
            }
            Ok(_) => (Outcome::Failed, Some(credit::share(&theirs, &ours, *scenes))),
        };

        let names: Vec<&str> = seat.keys().map(String::as_str).collect();
        let answer = |nth: usize| attempt.answers.get(nth - 1).map_or("", String::as_str);
        let exercise = item.exercise.number;
        let earlier_reading = |nth: usize| {
            let mut all = self.standings[&seat.id].reread.iter();
            all.find(|it| (it.exercise, it.question) == (exercise, nth) && it.now == answer(nth))
        };
        let mut reread = Vec::from_iter(earlier_reading(1).map(|it| it.question));
        let written = [2, 3].map(|nth| {
            self.marks.of(&names, (exercise, nth), answer(nth)).or_else(|| {
                let before = &earlier_reading(nth).filter(|_| item.written[nth - 2] > 0.0)?.before;
                let no_answer =
                    before.is_empty().then(|| Written { points: 0.0, comment: String::new() });
                let mark = self.marks.of(&names, (exercise, nth), before).or(no_answer)?;
                reread.push(nth);
                Some(mark)
            })
        });
        let earned = written_points(item, &written, &attempt.answers);
        let for_choice = if attempt.choice == Some(true) { item.choice } else { 0.0 };
        Mark {
            exercise,
            outcome,
            points: share
                .zip(earned)
                .map(|(share, earned)| rounded(share * item.points + for_choice + earned)),
            overridden: false,
            choice: attempt.choice,
            answers: attempt.answers.clone(),
            runs: theirs,
            code: attempt.digest.clone(),
            share,
            written,
            reread,
        }
    }
}

/// The points for questions 2 and 3. `None` while an answer is waiting for its mark.
fn written_points(item: &Item, marks: &[Option<Written>; 2], answers: &[String]) -> Option<f64> {
    let points = |at: usize| {
        let needs_no_mark =
            item.written[at] == 0.0 || answers.get(at + 1).is_none_or(String::is_empty);
        marks[at].as_ref().map(|it| it.points).or(needs_no_mark.then_some(0.0))
    };
    Some(points(0)? + points(1)?)
}

/// Puts each override in place of the checker's points, and returns a sentence for each.
fn set_points(exercises: &mut [Mark], items: &[Item], standing: &Standing) -> Vec<String> {
    let set = |(mark, item): (&mut Mark, &Item)| {
        let (exercise, set) = (mark.exercise, *standing.own.points.get(&mark.exercise)?);
        let is_whole = standing.includes_written.contains(&exercise) || set >= item.most();
        let written = written_points(item, &mark.written, &mark.answers);
        let before = or_none(mark.points);
        mark.points = match is_whole {
            true => Some(set),
            false => written.map(|written| rounded((set + written).min(item.most()))),
        };
        mark.overridden = true;
        Some(match is_whole || written == Some(0.0) {
            true => format!("The points for exercise {exercise} are {set}, in place of {before}."),
            false => format!(
                "The points for exercise {exercise} are {set} and the written marks, in place of {before} in all."
            ),
        })
    };
    exercises.iter_mut().zip(items).filter_map(set).collect()
}

fn or_none(points: Option<f64>) -> String {
    points.map_or("none".into(), |points| points.to_string())
}
