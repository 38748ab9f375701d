//! From runs, the rubric and the overrides to each student's points.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use course::{
    Course,
    notes::{self, Choice},
    sources::{Sources, sha256},
};
use submissions::Submission;
use trace::{Trace, Verdict, What};

use super::{
    overrides::Overrides,
    results::{Column, FORMAT, Mark, Outcome, Results, Run, Status, Student},
    runs::{Job, Runs},
};
use crate::rubric::{Item, Rubric};

pub struct Marker<'a> {
    rubric: &'a Rubric<'a>,
    overrides: &'a Overrides,
    /// For each item of the rubric: its starter, and how many scenes its drill has.
    starters: Vec<(Job<'a>, usize)>,
    students: Vec<(&'a Submission, Vec<Attempt<'a>>)>,
}

/// What one student handed in for one exercise.
struct Attempt<'a> {
    /// What to run, or why there is nothing.
    job: Result<Job<'a>, Outcome>,
    choice: Option<bool>,
    answers: Vec<String>,
}

pub fn rounded(points: f64) -> f64 {
    // Adding zero turns a negative zero into a plain one.
    (points * 100.0).round() / 100.0 + 0.0
}

impl<'a> Marker<'a> {
    pub fn new(
        course: &Course,
        rubric: &'a Rubric,
        overrides: &'a Overrides,
        class: &'a [Submission],
        runs: &Runs,
    ) -> Result<Self> {
        let mut starters = Vec::new();
        for Item { exercise, seeds, partial, choice, .. } in &rubric.items {
            ensure!(
                *choice == 0.0 || !notes::mark_text(course, exercise, "")?.answer.is_empty(),
                "the rubric gives points for the fixed choice of exercise {}. That needs the solutions' notes, \
                 and this copy of the course has none.",
                exercise.number
            );
            let mut sources = Sources::read(&course.starter(exercise))?.0;
            sources.remove("Cargo.toml");
            // Apart from any student's, whose run must never stand in for this one.
            let key = format!("{}-starter", runs.key(exercise, &sources));
            let scenes = if *partial { scenes_of(course, exercise.number)? } else { 0 };
            starters.push((Job { exercise, sources, seeds, key, starter: None }, scenes));
        }
        let attempt = |student: &Submission, starter: &Job<'a>| {
            let work = student.work.get(&starter.exercise.name).cloned().unwrap_or_default();
            let notes =
                notes::mark_text(course, starter.exercise, &work.notes.unwrap_or_default()).ok();
            let job = match work.sources {
                _ if student.problem.is_some() => Err(Outcome::Unreadable),
                sources if sources.is_empty() => Err(Outcome::Absent),
                sources if sources == starter.sources => Err(Outcome::Untouched),
                sources => {
                    let key = runs.key(starter.exercise, &sources);
                    Ok(Job { sources, key, starter: Some(starter.key.clone()), ..*starter })
                }
            };
            let choice = notes.as_ref().and_then(|notes| match notes.choice {
                Choice::Unticked | Choice::Unmarked => None,
                choice => Some(choice == Choice::Right),
            });
            Attempt { job, choice, answers: notes.map(|notes| notes.answers).unwrap_or_default() }
        };
        let attempts =
            |student| starters.iter().map(|(starter, _)| attempt(student, starter)).collect();
        let students = class.iter().map(|student| (student, attempts(student))).collect();
        Ok(Self { rubric, overrides, starters, students })
    }

    /// The starters that are needed, and then each different program once, student by student.
    pub fn jobs(&self) -> Vec<Job<'a>> {
        let attempts = self.students.iter().flat_map(|(_, attempts)| attempts);
        let (mut seen, theirs) = (HashSet::new(), attempts.flat_map(|attempt| &attempt.job));
        let theirs: Vec<&Job> = theirs.filter(|job| seen.insert(&job.key)).collect();
        let starters = self.starters.iter().map(|(starter, _)| starter);
        let is_needed =
            |starter: &&Job| theirs.iter().any(|job| job.starter.as_ref() == Some(&starter.key));
        starters.filter(is_needed).chain(theirs.iter().copied()).cloned().collect()
    }

    pub fn results(&self, runs: &Runs) -> Results {
        let column = |item: &Item| Column {
            exercise: item.exercise.number,
            name: item.exercise.name.clone(),
            title: item.exercise.about.title.clone(),
            most: rounded(item.points + item.choice),
            seeds: item.seeds.clone(),
        };
        Results {
            format: FORMAT,
            most: rounded(self.rubric.most()),
            late_penalty: self.rubric.late_penalty,
            exercises: self.rubric.items.iter().map(column).collect(),
            students: self
                .students
                .iter()
                .map(|(it, attempts)| self.student(it, attempts, runs))
                .collect(),
        }
    }

    fn student(&self, submission: &Submission, attempts: &[Attempt], runs: &Runs) -> Student {
        let own = self.overrides.of(&submission.id);
        let mut exercises: Vec<Mark> =
            (0..attempts.len()).map(|at| self.mark(at, &attempts[at], runs)).collect();
        for mark in &mut exercises {
            if let Some(points) = own.points.get(&mark.exercise) {
                (mark.points, mark.overridden) = (Some(*points), true);
            }
        }
        let late = own.late.unwrap_or(submission.late);
        let kept = if late { 1.0 - self.rubric.late_penalty / 100.0 } else { 1.0 };
        let sum: Option<f64> = exercises.iter().map(|mark| mark.points).sum();
        let waits_for =
            |outcome| exercises.iter().any(|it| it.points.is_none() && it.outcome == outcome);
        Student {
            id: submission.id.clone(),
            name: submission.name.clone(),
            late,
            status: match sum {
                _ if own.total.is_some() => Status::Overridden,
                Some(_) => Status::Graded,
                None if waits_for(Outcome::Unreadable) => Status::Unreadable,
                None if waits_for(Outcome::Pending) => Status::Pending,
                None => Status::Inconclusive,
            },
            problem: submission.problem.clone(),
            total: own.total.or(sum.map(|sum| rounded((sum + own.extra).max(0.0) * kept))),
            extra: own.extra,
            comment: own.comment,
            feedback: format!("feedback/{}.html", file_stem(&submission.id)),
            exercises,
        }
    }

    fn mark(&self, at: usize, attempt: &Attempt, runs: &Runs) -> Mark {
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
            Ok(_) if any(Verdict::Fail) => (Outcome::Failed, Some(share(&theirs, &ours, *scenes))),
            Ok(_) => (Outcome::Passed, Some(1.0)),
        };
        let for_choice = if attempt.choice == Some(true) { item.choice } else { 0.0 };
        Mark {
            exercise: item.exercise.number,
            outcome,
            points: share.map(|share| rounded(share * item.points + for_choice)),
            overridden: false,
            choice: attempt.choice,
            answers: attempt.answers.clone(),
            runs: theirs,
        }
    }
}

/// The part of what the starter lacks that a failing probe has, on every seed. With no `scenes`,
/// only promises count.
fn share(theirs: &[Run], starter: &[Run], scenes: usize) -> f64 {
    let keeps = |run: &Run, code: &str| run.promises.iter().any(|it| it.code == code && it.kept);
    let open =
        starter[0].promises.iter().filter(|it| !starter.iter().any(|run| keeps(run, &it.code)));
    let weigh = |it: &trace::Promise| {
        (it.points * u32::from(theirs.iter().all(|run| keeps(run, &it.code))), it.points)
    };
    if let Some((earned, most)) = open.map(weigh).reduce(|a, b| (a.0 + b.0, a.1 + b.1)) {
        return f64::from(earned) / f64::from(most.max(1));
    }
    let Some(start) = starter.iter().map(|run| run.scene).max().filter(|start| *start <= scenes)
    else {
        return 0.0;
    };
    let failures = theirs.iter().filter(|run| run.verdict == Verdict::Fail);
    let reached = failures.map(|run| run.scene.min(scenes)).min().unwrap_or(0);
    reached.saturating_sub(start) as f64 / (scenes - start + 1) as f64
}

/// By the solution's run that the book shows, since a run that fails stops early.
fn scenes_of(course: &Course, number: u32) -> Result<usize> {
    let trace = Trace::open(&course.root.join(format!("src/recorded/{number:02}-solution.jsonl")))?;
    Ok(trace.events.iter().filter(|event| matches!(event.what, What::Scene { .. })).count())
}

/// Safe on any file system, and different for ids that differ only in letter case.
fn file_stem(id: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let stem: String = id.chars().take(60).map(plain).collect();
    if stem == id && !id.is_empty() {
        stem
    } else {
        format!("{stem}_{}", &sha256(id.as_bytes())[..8])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(scene: usize, kept: &[bool]) -> Run {
        let promise = |(kept, points): (&bool, u32)| trace::Promise {
            code: points.to_string(),
            text: String::new(),
            points,
            chapters: Vec::new(),
            kept: *kept,
            tried: true,
        };
        let promises = kept.iter().zip([10, 20, 30, 50]).map(promise).collect();
        Run {
            seed: 1,
            verdict: Verdict::Fail,
            trace: String::new(),
            findings: Vec::new(),
            promises,
            scene,
        }
    }

    #[test]
    fn a_promise_counts_if_it_is_kept_on_every_seed_and_the_starter_breaks_it() {
        let starter = [run(1, &[true, false, false, false])];
        let theirs = [run(1, &[true, true, true, false]), run(1, &[true, true, false, true])];
        assert_eq!(share(&theirs, &starter, 0), 0.2);
        assert_eq!(share(&starter, &starter, 0), 0.0);
        assert_eq!(share(&[run(0, &[])], &starter, 0), 0.0);
    }

    #[test]
    fn a_scene_counts_only_by_the_rubric_and_beyond_the_starters() {
        let share_at = |scene, scenes| share(&[run(scene, &[])], &[run(2, &[])], scenes);
        assert_eq!([0, 2, 3, 5, 9].map(|scene| share_at(scene, 5)), [0.0, 0.0, 0.25, 0.75, 0.75]);
        assert_eq!(share_at(5, 0), 0.0);
    }

    #[test]
    fn no_two_ids_share_a_page() {
        let stems = ["ab", "Ab", "a/b", "a-b", "../"].map(file_stem);
        assert_eq!(stems.iter().collect::<HashSet<_>>().len(), 5);
        assert!(stems[0] == "ab" && !stems.concat().contains(['/', '.']));
    }
}
