//! Builds a student's history from the results of a release that kept none.
//!
//! Those results do not identify the upload. They hold a digest of its code, the names of its unused
//! files, and the answers as that release read them. It skipped a tick beside the box, text on a
//! heading's line and `.starter`, and it ended an answer at any numbered heading. So an upload counts
//! as unchanged if it differs from the results only in those places.

use course::{Course, notes};
use submissions::System;

use super::{
    code,
    handed_in::HandIn,
    history::{Decision, REVIEWED, Record, Reread, Worksheet},
    results::{Mark, Student},
};
use crate::roster::{Person, Timing};

/// `row` is the student's in the export that `student` was graded with.
pub fn record(course: &Course, student: &Student, row: Option<&Person>, upload: &HandIn) -> Record {
    let (mut graded, mut reread) = (upload.fingerprint.clone(), Vec::new());
    for mark in &student.exercises {
        let exercise = mark.exercise;
        if !mark.code.is_empty() && mark.code != code::digest(&upload.work_on(exercise).sources) {
            graded.forget_code(exercise);
        }
        for question in 1..=3 {
            match compare(course, mark, upload, question) {
                Answer::Same => {}
                Answer::Reread(answer) => reread.push(answer),
                Answer::Changed if question == 1 => graded.forget_code(exercise),
                Answer::Changed => graded.forget_written(exercise),
            }
        }
    }

    let newly_listed = || upload.unused.iter().filter(|it| !student.unused.contains(it));
    let has_new_file =
        newly_listed().any(|it| it.ends_with(" was not used.") && !it.contains(".starter/"));
    // An upload with nothing but unused files was called unreadable.
    let has_only_unused = upload.problem.is_none() && upload.work.is_empty();
    if has_new_file || (student.problem.is_some() != upload.problem.is_some() && !has_only_unused) {
        graded.forget_the_rest();
    }

    let overridden = student.exercises.iter().filter(|mark| mark.overridden).filter_map(|mark| {
        let decision =
            Decision { value: mark.points?, about: graded.clone(), includes_written: true };
        Some((mark.exercise.to_string(), decision))
    });
    // The results do not show what an unused file contained. Asking for a new review changes no total.
    let review =
        (!upload.unused_digests.is_empty() || newly_listed().next().is_some()).then(|| {
            let about = graded.clone().with_unrecorded_rest();
            (REVIEWED.to_owned(), Decision { value: 1.0, about, includes_written: false })
        });

    let row = row.filter(|it| it.timing != Timing::NotStated);
    let is_late_overridden = student.overrides.iter().any(|it| it.starts_with("It counts as "));
    let was_on_time = match row {
        // Not from the results, which missed lateness in most languages.
        Some(row) => row.timing == Timing::OnTime,
        None => upload.system == System::Canvas && student.late == is_late_overridden,
    };
    Record {
        on_time: (was_on_time && student.problem.is_none()).then(|| graded.clone()),
        worksheet: row
            .map(|it| Worksheet { submitted: it.submitted.clone(), about: graded.clone() }),
        decisions: overridden.chain(review).collect(),
        reread,
        graded,
    }
}

pub enum Answer {
    Same,
    /// The same notes, from which this release reads another answer.
    Reread(Reread),
    Changed,
}

/// Compares the answer to `question`, counted from 1, in an earlier release's `mark` and in `upload`.
pub fn compare(course: &Course, mark: &Mark, upload: &HandIn, question: usize) -> Answer {
    let text = upload.work_on(mark.exercise).notes.unwrap_or_default();
    let exercise = course.exercise(&mark.exercise.to_string());
    let before = mark.answers.get(question - 1).cloned().unwrap_or_default();
    let Ok(marked) = exercise.and_then(|it| notes::mark_text(course, it, &text)) else {
        return if before.is_empty() { Answer::Same } else { Answer::Changed };
    };
    let now = marked.answers[question - 1].clone();
    if now.split_whitespace().eq(before.split_whitespace()) {
        return Answer::Same;
    }
    let plain = &marked.plain_answers[question - 1];
    let is_same_notes = match question {
        _ if upload.notes_from_starter.contains(&mark.exercise) => before.is_empty(),
        1 => *plain == before,
        _ => {
            has_lines(&before, plain)
                && has_lines(&format!("{text}\n{}", marked.answers.join("\n")), &before)
        }
    };
    match is_same_notes {
        true => Answer::Reread(Reread { exercise: mark.exercise, question, before, now }),
        false => Answer::Changed,
    }
}

/// Whether each line of `part` is in `whole`, apart from spacing.
fn has_lines(whole: &str, part: &str) -> bool {
    let unspaced = |line: &str| line.split_whitespace().collect::<String>();
    let whole: std::collections::HashSet<String> = whole.lines().map(unspaced).collect();
    part.lines().map(unspaced).all(|line| line.is_empty() || whole.contains(&line))
}
