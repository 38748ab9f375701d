//! Migrates a results folder from a release of the `grade` command that kept no history, by
//! building each student's history from `results.json`. The history says which work the instructor
//! had seen when they overrode a grade or scored a written answer.
//!
//! Those results do not identify the upload. They hold a digest of its code, the names of its
//! unused files, and the answers in each `notes.md` as that release parsed them. Its parser missed
//! a tick outside a multiple-choice box, text on a heading's line, and notes in `.starter` (the
//! exercise's unedited copy), and it ended an answer at any numbered heading. So an upload counts
//! as unchanged if it differs from the results only in those ways.

use course::{Course, notes};
use submissions::Lms;

use crate::{
    grade::{
        folder::{AppliedOverride, REVIEWED, ReparsedAnswer, StudentHistory, Worksheet},
        results::{ExerciseResult, StudentResult},
        uploads::{Upload, code},
    },
    roster::{Person, Timing},
};

/// The history of one student. `student` is their old result, and `row` is their row in the grade
/// book that was used for that result.
pub fn student_history(
    course: &Course,
    student: &StudentResult,
    row: Option<&Person>,
    upload: &Upload,
) -> StudentHistory {
    let (mut last_graded, mut reparsed) = (upload.fingerprint.clone(), Vec::new());
    for result in &student.exercises {
        let exercise = result.exercise;
        if !result.code.is_empty() && result.code != code::digest(&upload.work_on(exercise).sources)
        {
            last_graded.mark_code_changed(exercise);
        }
        for question in 1..=3 {
            match compare_answer(course, result, upload, question) {
                AnswerComparison::Same => {}
                AnswerComparison::Reparsed(answer) => reparsed.push(answer),
                AnswerComparison::Changed if question == 1 => {
                    last_graded.mark_code_changed(exercise)
                }
                AnswerComparison::Changed => last_graded.mark_written_changed(exercise),
            }
        }
    }

    // The old results record unused files and overrides only as sentences, so the code below
    // matches on the wording of those sentences.
    let newly_listed = || upload.unused.iter().filter(|it| !student.unused.contains(it));
    let has_new_file =
        newly_listed().any(|it| it.ends_with(" was not used.") && !it.contains(".starter/"));
    // The old release reported an upload with only unused files as unreadable.
    let has_only_unused = upload.problem.is_none() && upload.work.is_empty();
    if has_new_file || (student.problem.is_some() != upload.problem.is_some() && !has_only_unused) {
        last_graded.mark_other_files_changed();
    }

    let overridden =
        student.exercises.iter().filter(|result| result.overridden).filter_map(|result| {
            let applied = AppliedOverride {
                value: result.points?,
                work: last_graded.clone(),
                includes_written: true,
            };
            Some((result.exercise.to_string(), applied))
        });
    // The old results do not show what an unused file contained, so the instructor is asked to
    // review it again. That changes no total.
    let review =
        (!upload.unused_digests.is_empty() || newly_listed().next().is_some()).then(|| {
            let work = last_graded.clone().with_unrecorded_other_files();
            (REVIEWED.to_owned(), AppliedOverride { value: 1.0, work, includes_written: false })
        });

    let row = row.filter(|it| it.timing != Timing::NotStated);
    let is_late_overridden = student.overrides.iter().any(|it| it.starts_with("It counts as "));
    let was_on_time = match row {
        // Prefer the grade book, because the old release missed lateness in most languages.
        Some(row) => row.timing == Timing::OnTime,
        None => upload.lms == Lms::Canvas && student.late == is_late_overridden,
    };
    StudentHistory {
        on_time: (was_on_time && student.problem.is_none()).then(|| last_graded.clone()),
        worksheet: row
            .map(|it| Worksheet { submitted: it.submitted.clone(), work: last_graded.clone() }),
        applied_overrides: overridden.chain(review).collect(),
        reparsed,
        last_graded,
    }
}

pub enum AnswerComparison {
    Same,
    /// The same notes, from which this release reads another answer.
    Reparsed(ReparsedAnswer),
    Changed,
}

/// Compares the answer to `question`, counted from 1, in an earlier release's `result` and in
/// `upload`.
pub fn compare_answer(
    course: &Course,
    result: &ExerciseResult,
    upload: &Upload,
    question: usize,
) -> AnswerComparison {
    let text = upload.work_on(result.exercise).notes.unwrap_or_default();
    let exercise = course.exercise(&result.exercise.to_string());
    let before = result.answers.get(question - 1).cloned().unwrap_or_default();
    let Ok(parsed) = exercise.and_then(|it| notes::parse_answers(course, it, &text)) else {
        return if before.is_empty() { AnswerComparison::Same } else { AnswerComparison::Changed };
    };
    let now = parsed.answers[question - 1].clone();
    if now.split_whitespace().eq(before.split_whitespace()) {
        return AnswerComparison::Same;
    }
    let strict = &parsed.strict_answers[question - 1];
    let is_same_notes = match question {
        _ if upload.notes_from_starter.contains(&result.exercise) => before.is_empty(),
        1 => *strict == before,
        _ => {
            has_lines(&before, strict)
                && has_lines(&format!("{text}\n{}", parsed.answers.join("\n")), &before)
        }
    };
    match is_same_notes {
        true => AnswerComparison::Reparsed(ReparsedAnswer {
            exercise: result.exercise,
            question,
            before,
            now,
        }),
        false => AnswerComparison::Changed,
    }
}

/// Whether each line of `part` is in `whole`, apart from spacing.
fn has_lines(whole: &str, part: &str) -> bool {
    let unspaced = |line: &str| line.split_whitespace().collect::<String>();
    let whole: std::collections::HashSet<String> = whole.lines().map(unspaced).collect();
    part.lines().map(unspaced).all(|line| line.is_empty() || whole.contains(&line))
}
