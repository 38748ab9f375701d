//! Works out the rubric of a results folder from a release that kept no copy of it.
//!
//! `results.json` has all of a rubric but two things: how much of an exercise's points is for the
//! fixed choice, and `partial`. Both are inferred from the marks. That is certain to give the same
//! totals only for the work that was marked, so the result is used for no other work.

use anyhow::{Context, Result, ensure};
use course::Course;

use super::{
    code,
    handed_in::HandIn,
    migration::{self, Answer},
    overrides::Override,
    results::{Column, Mark, Outcome, Results, Status, rounded},
};
use crate::{
    rubric::{Item, Rubric},
    settings::File,
};

/// Whether the results are those of a grading with no rubric.
pub fn is_default(course: &Course, results: &Results) -> Result<bool> {
    let mut usual = Rubric::open(course, None)?;
    usual.keep_to(&results.exercises.iter().map(|it| it.exercise).collect::<Vec<_>>());
    let is_usual = |(at, (item, column)): (usize, (&Item, &Column))| {
        (item.exercise.number, item.most(), &item.seeds, item.written)
            == (column.exercise, column.most, &column.seeds, column.written)
            && !is_partial(course, results, at)
            && choice_shown(results, at).is_none_or(|choice| choice == 0.0)
    };
    Ok(results.late_penalty == 0.0
        && results.scale.is_none()
        && usual.items.len() == results.exercises.len()
        && usual.items.iter().zip(&results.exercises).enumerate().all(is_usual))
}

pub fn rubric<'a>(course: &'a Course, results: &Results) -> Result<Rubric<'a>> {
    let mut text = format!("late-penalty = {}\n", results.late_penalty);
    text.extend(results.scale.map(|scale| format!("scale = {scale}\n")));
    for (at, column) in results.exercises.iter().enumerate() {
        let Column { exercise, seeds, written, .. } = column;
        let choice = choice(results, at).with_context(|| {
            format!("its results do not show how exercise {exercise} was scored")
        })?;
        let (points, partial) =
            (rounded(checkers(column) - choice), is_partial(course, results, at));
        text += &format!(
            "[exercises.{exercise}]\npoints = {points}\nchoice = {choice}\nwritten = {written:?}\nseeds = {seeds:?}\npartial = {partial}\n"
        );
    }
    Rubric::read(course, &File::new("the recovered rubric".into(), text))
}

/// Fails unless each upload has the code and the fixed choices of somebody in `results`.
pub fn ensure_same_work(course: &Course, results: &Results, uploads: &[HandIn]) -> Result<()> {
    for upload in uploads {
        let is_same = |mark: &Mark| {
            mark.code == code::digest(&upload.work_on(mark.exercise).sources)
                && !matches!(migration::compare(course, mark, upload, 1), Answer::Changed)
        };
        let is_known = results.students.iter().any(|it| it.exercises.iter().all(is_same));
        ensure!(
            is_known,
            "the upload {} is new or has changed",
            trace::text::printable(&upload.id)
        );
    }
    Ok(())
}

/// Fails if an override has been taken away, since the marks did not show what is under it.
pub fn ensure_same_overrides<'a>(
    results: &Results,
    override_of: impl Fn(&str) -> Option<&'a Override>,
) -> Result<()> {
    for student in &results.students {
        let Some(own) = override_of(&student.id) else { continue };
        let is_kept = |mark: &Mark| !mark.overridden || own.points.contains_key(&mark.exercise);
        ensure!(
            own.total.is_some()
                || (student.status != Status::Overridden && student.exercises.iter().all(is_kept)),
            "an override of {} no longer applies",
            trace::text::printable(&student.id)
        );
    }
    Ok(())
}

/// The most points for the code and the fixed choice together.
fn checkers(column: &Column) -> f64 {
    column.most - column.written[0] - column.written[1]
}

fn marks(results: &Results, at: usize) -> impl Iterator<Item = &Mark> {
    results.students.iter().filter_map(move |student| student.exercises.get(at))
}

/// What one mark says about the points for the choice.
struct Sample {
    /// Of the code's points.
    share: f64,
    /// 1 if the choice is right, or else 0.
    right: f64,
    /// For the code and the choice. `None` if an override or a missing written mark hides them.
    points: Option<f64>,
}

fn sample(mark: &Mark) -> Option<Sample> {
    let written: f64 = mark.written.iter().flatten().map(|it| it.points).sum();
    let points = mark.points.filter(|_| !mark.overridden).map(|points| points - written);
    Some(Sample { share: mark.share?, right: f64::from(mark.choice == Some(true)), points })
}

/// Solves `points = share * (most - choice) + right * choice`, with the mark that shows it best.
fn choice_shown(results: &Results, at: usize) -> Option<f64> {
    let most = checkers(&results.exercises[at]);
    let solved = marks(results, at).filter_map(sample).filter_map(|it| {
        let weight = it.right - it.share;
        (weight != 0.0).then_some((weight.abs(), (it.points? - it.share * most) / weight))
    });
    solved.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| rounded(choice))
}

/// Points for the choice with which every mark comes out as it did.
fn choice(results: &Results, at: usize) -> Option<f64> {
    let (most, shown) = (checkers(&results.exercises[at]), choice_shown(results, at));
    let choice = shown.unwrap_or(0.0);
    let fits = |mark: &Mark| match sample(mark) {
        None => mark.outcome == Outcome::Unreadable,
        Some(Sample { share, right, points: None }) => shown.is_some() || right == share,
        Some(Sample { share, right, points: Some(points) }) => {
            rounded(share * (most - choice) + right * choice) == rounded(points)
        }
    };
    let students = results.students.iter().filter(|it| it.status != Status::Overridden);
    let mut marks = students.filter_map(|it| it.exercises.get(at)).filter(|it| !it.overridden);
    marks.all(fits).then_some(choice)
}

/// Without `partial`, only a case and a drill with promises give a share to a probe that fails.
fn is_partial(course: &Course, results: &Results, at: usize) -> bool {
    let is_case = course.exercise(&results.exercises[at].name).is_ok_and(|it| it.is_case());
    !is_case
        && marks(results, at).any(|mark| {
            mark.outcome == Outcome::Failed
                && mark.share.is_some_and(|share| share > 0.0)
                && mark.runs.iter().all(|run| run.promises.is_empty())
        })
}

#[cfg(test)]
mod tests {
    use super::{super::results::fixture, *};

    /// The fixture's exercise is worth 2. Each student has a share, a choice, and points.
    fn recovered(students: &[(f64, bool, Option<f64>)]) -> Result<(f64, f64, bool)> {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let (course, mut results) = (Course::open(&root)?, fixture());
        results.students.truncate(students.len());
        for (student, &(share, is_right, points)) in results.students.iter_mut().zip(students) {
            let mark = &mut student.exercises[0];
            mark.outcome = if share == 1.0 { Outcome::Passed } else { Outcome::Failed };
            (mark.share, mark.choice, mark.points, mark.overridden) =
                (Some(share), Some(is_right), points, false);
        }
        let item = &rubric(&course, &results)?.items[0];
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
