//! Migrates a results folder from a release of the `grade` command that kept no copy of the rubric
//! (which exercises count, and for how many points), by inferring the rubric from `results.json`.
//!
//! That file has the whole rubric except for two settings: the points for the multiple-choice
//! question (`choice`), and whether failing code gets partial credit (`partial`). Both are inferred
//! from the students' points. The totals are certain to be the same only for the work that was
//! graded then, so the inferred rubric is refused for any other work.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use course::Course;
use trace::text::printable;

use super::students::{self, AnswerComparison};
use crate::{
    grade::{
        results::{ExerciseOutcome, ExerciseResult, GradedExercise, Results, Status, rounded},
        scoring::Override,
        uploads::{Upload, code},
    },
    rubric::{Rubric, RubricItem},
    settings::SettingsFile,
};

/// Whether the results come from the default rubric, for this course or an earlier, shorter one.
pub fn is_default(course: &Course, results: &Results) -> Result<bool> {
    let mut default = Rubric::open(course, None)?;
    let missing = default.restrict_to(&results.exercise_numbers());
    let is_same = |(index, (item, graded)): (usize, (&RubricItem, &GradedExercise))| {
        (item.exercise.number, item.max_points(), &item.seeds, item.written)
            == (graded.exercise, graded.max_points, &graded.seeds, graded.written)
            && !is_partial(course, results, index)
            && solve_for_choice(results, index).is_none_or(|choice| choice == 0.0)
    };
    // A rubric that lists a few exercises at one point each looks like the default, but may have
    // settings that no result shows yet. So results that lack exercises count as default only if
    // they have the course's first exercises, including one that sets its own `points`.
    let is_earlier_course = default.items.iter().any(|item| item.exercise.config.points.is_some())
        && default.items.iter().all(|item| missing.iter().all(|it| *it > item.exercise.number));
    Ok((missing.is_empty() || is_earlier_course)
        && results.late_penalty == 0.0
        && results.scale.is_none()
        && default.items.len() == results.exercises.len()
        && default.items.iter().zip(&results.exercises).enumerate().all(is_same))
}

pub fn infer_rubric<'a>(course: &'a Course, results: &Results) -> Result<Rubric<'a>> {
    let mut text = format!("late-penalty = {}\n", results.late_penalty);
    text.extend(results.scale.map(|scale| format!("scale = {scale}\n")));
    for (index, graded) in results.exercises.iter().enumerate() {
        let GradedExercise { exercise, seeds, written, .. } = graded;
        let choice = infer_choice(results, index).with_context(|| {
            format!("its results do not show how exercise {exercise} was scored")
        })?;
        let (points, partial) =
            (rounded(automatic_points(graded) - choice), is_partial(course, results, index));
        text += &format!(
            "[exercises.{exercise}]\npoints = {points}\nchoice = {choice}\nwritten = {written:?}\nseeds = {seeds:?}\npartial = {partial}\n"
        );
    }
    Rubric::read(course, &SettingsFile::new("the recovered rubric".into(), text))
}

/// Fails unless each upload has the same code and multiple-choice answers as a student in
/// `results`.
pub fn ensure_same_work(course: &Course, results: &Results, uploads: &[Rc<Upload>]) -> Result<()> {
    for upload in uploads {
        let is_same = |result: &ExerciseResult| {
            let choice = students::compare_answer(course, result, upload, 1);
            result.code == code::digest(&upload.work_on(result.exercise).sources)
                && !matches!(choice, AnswerComparison::Changed)
        };
        let is_known = results.students.iter().any(|it| it.exercises.iter().all(is_same));
        ensure!(is_known, "the upload {} is new or has changed", printable(&upload.id));
    }
    Ok(())
}

/// Fails if the instructor has removed an override (points set by hand), because the results do not
/// show the points that it replaced.
pub fn ensure_same_overrides<'a>(
    results: &Results,
    override_of: impl Fn(&str) -> Option<&'a Override>,
) -> Result<()> {
    for student in &results.students {
        let Some(current) = override_of(&student.id) else { continue };
        let is_kept = |result: &ExerciseResult| {
            !result.overridden || current.points.contains_key(&result.exercise)
        };
        ensure!(
            current.total.is_some()
                || (student.status != Status::Overridden && student.exercises.iter().all(is_kept)),
            "an override of {} no longer applies",
            printable(&student.id)
        );
    }
    Ok(())
}

/// The maximum points for the code and the multiple-choice question together.
fn automatic_points(graded: &GradedExercise) -> f64 {
    graded.max_points - graded.written[0] - graded.written[1]
}

fn results_for(results: &Results, index: usize) -> impl Iterator<Item = &ExerciseResult> {
    results.students.iter().filter_map(move |student| student.exercises.get(index))
}

/// What one student's result says about the points for the multiple-choice question.
struct Sample {
    /// The fraction of the code's points that the student got.
    share: f64,
    /// 1 if the choice is right, or else 0.
    right: f64,
    /// The points for the code and the choice. `None` if the instructor has overridden them, or has
    /// yet to score a written answer.
    points: Option<f64>,
}

fn sample(result: &ExerciseResult) -> Option<Sample> {
    let written: f64 = result.written.iter().flatten().map(|it| it.points).sum();
    let points = result.points.filter(|_| !result.overridden).map(|points| points - written);
    Some(Sample { share: result.share?, right: f64::from(result.choice == Some(true)), points })
}

/// Solves `points = share * (max_points - choice) + right * choice` for `choice`, using the result
/// in which rounding matters least.
fn solve_for_choice(results: &Results, index: usize) -> Option<f64> {
    let max_points = automatic_points(&results.exercises[index]);
    let solved = results_for(results, index).filter_map(sample).filter_map(|it| {
        let weight = it.right - it.share;
        (weight != 0.0).then_some((weight.abs(), (it.points? - it.share * max_points) / weight))
    });
    solved.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| rounded(choice))
}

/// The points for the multiple-choice question, if one value reproduces every student's result.
fn infer_choice(results: &Results, index: usize) -> Option<f64> {
    let (max_points, solved) =
        (automatic_points(&results.exercises[index]), solve_for_choice(results, index));
    let choice = solved.unwrap_or(0.0);
    let fits = |result: &ExerciseResult| match sample(result) {
        None => result.outcome == ExerciseOutcome::Unreadable,
        Some(Sample { share, right, points: None }) => solved.is_some() || right == share,
        Some(Sample { share, right, points: Some(points) }) => {
            rounded(share * (max_points - choice) + right * choice) == rounded(points)
        }
    };
    let students = results.students.iter().filter(|it| it.status != Status::Overridden);
    let mut results_for =
        students.filter_map(|it| it.exercises.get(index)).filter(|it| !it.overridden);
    results_for.all(fits).then_some(choice)
}

/// Whether the rubric had `partial`. Without it, failing code gets points only in a debugging
/// exercise (a case), or in one that is scored in parts (requirements).
fn is_partial(course: &Course, results: &Results, index: usize) -> bool {
    let is_case = course.exercise(&results.exercises[index].name).is_ok_and(|it| it.is_case());
    !is_case
        && results_for(results, index).any(|result| {
            result.outcome == ExerciseOutcome::Failed
                && result.share.is_some_and(|share| share > 0.0)
                && result.runs.iter().all(|run| run.requirements.is_empty())
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::results::fixture;

    /// Infers `(points, choice, partial)` for the fixture's exercise, which is worth 2. Each
    /// student has a fraction of the code's points, whether their choice is right, and their
    /// points.
    fn recovered(students: &[(f64, bool, Option<f64>)]) -> Result<(f64, f64, bool)> {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let (course, mut results) = (Course::open(&root)?, fixture());
        results.students.truncate(students.len());
        for (student, &(share, is_right, points)) in results.students.iter_mut().zip(students) {
            let result = &mut student.exercises[0];
            result.outcome =
                if share == 1.0 { ExerciseOutcome::Passed } else { ExerciseOutcome::Failed };
            (result.share, result.choice, result.points, result.overridden) =
                (Some(share), Some(is_right), points, false);
        }
        let item = &infer_rubric(&course, &results)?.items[0];
        Ok((item.points, item.choice, item.partial))
    }

    #[test]
    fn the_points_for_the_choice_and_partial_credit_are_inferred_from_the_marks() {
        assert_eq!(recovered(&[(1.0, false, Some(1.5))]).unwrap(), (1.5, 0.5, false));
        assert_eq!(
            recovered(&[(1.0, true, Some(2.0)), (0.25, false, Some(0.5))]).unwrap(),
            (2.0, 0.0, true)
        );
        assert!(recovered(&[(1.0, true, Some(2.0)), (0.0, true, None)]).is_err());
        assert!(recovered(&[(1.0, false, Some(1.5)), (0.0, true, Some(1.0))]).is_err());
    }
}
