//! Collects the warnings about the class as a whole that the instructor should read before
//! publishing the grades to a learning management system (LMS), Canvas or Moodle. An override is
//! the instructor's change to a computed grade, and a mark is their score for a written answer.

use submissions::Lms;

use crate::grade::{
    folder::MOODLE_ZIP,
    inputs::Inputs,
    options::Options,
    results::{Results, StudentResult},
    scoring::AdjustmentsById,
};

pub fn notices(
    options: &Options,
    inputs: &Inputs,
    all_adjustments: &AdjustmentsById,
    results: &Results,
    earlier: Option<&Results>,
) -> Vec<String> {
    let has = |lms| inputs.uploads.iter().any(|it| it.lms == lms);
    let is_moodle_export = inputs.gradebook.as_ref().map(|book| book.is_moodle);
    let is_canvas = has(Lms::Canvas) || is_moodle_export == Some(false);
    let is_moodle = has(Lms::Moodle) || is_moodle_export == Some(true);
    let mut notices = Vec::new();

    let is_missing = |old: &&StudentResult| {
        results.students.iter().all(|it| ![&it.id, &it.upload].contains(&&old.id))
    };
    let missing =
        earlier.filter(|_| options.shard.is_none()).into_iter().flat_map(|it| &it.students);
    let missing: Vec<String> = missing.filter(is_missing).map(StudentResult::title).collect();
    notices.extend((!missing.is_empty()).then(|| {
        format!("Graded before, and not among these submissions: {}. Grade the whole download to get their results back.", missing.join("; "))
    }));

    // An exported grade book does not say whether Canvas or Moodle applies its own late penalty.
    let penalised = results.students.iter().filter(|it| results.is_penalised(it));
    let penalised: Vec<String> = penalised.map(|it| it.title()).collect();
    if !penalised.is_empty() && (is_canvas || is_moodle) {
        let policy = if is_canvas { "Canvas's late policy" } else { "Moodle's grade penalty" };
        notices.push(format!(
            "The late penalty of {}% has been taken off for {}. If {policy} is on, it penalises them a \
             second time on import. In that case take `late-penalty` out of the rubric, and grade again.",
            results.late_penalty,
            penalised.join("; ")
        ));
    }
    for student in &results.students {
        let adjustments = &all_adjustments[&student.id];
        for result in student
            .exercises
            .iter()
            .filter(|it| adjustments.includes_written.contains(&it.exercise))
        {
            notices.extend(result.written.iter().flatten().any(|it| it.points > 0.0).then(|| {
                format!(
                    "{}: your override of exercise {} replaces its written marks too, as it did when you \
                     set it. To have them added to it, add `{}` in overrides.toml.",
                    student.title(), result.exercise, adjustments.confirmation
                )
            }));
        }
    }
    for student in results.one_per_upload() {
        let questions = student.exercises.iter().flat_map(|result| {
            result
                .reparsed
                .iter()
                .filter(|it| **it > 1)
                .map(|nth| format!("{}.{nth}", result.exercise))
        });
        notices.extend(questions.map(|question| {
            format!(
                "{}: an earlier release did not show you answer {question} as it was written. Its points \
                 stay until you mark it with `make mark {question}`.",
                student.title()
            )
        }));
    }
    notices.extend(is_moodle_export.map(|is_moodle| match is_moodle {
        true => format!(
            "Upload gradebook.csv first, and {MOODLE_ZIP} after it. Moodle skips the grade of anyone whose \
             record has changed since the worksheet was downloaded, and feedback is such a change."
        ),
        false if inputs.is_export_stale => "No gradebook.csv was written, because your export is over a day \
                  old. Importing it would replace any grade or excusal entered in Canvas since. Export \
                  again, and give that with --gradebook."
            .into(),
        false => "Canvas replaces any grade that these students have got since your export. If some may \
                  have, export again and give that with --gradebook."
            .into(),
    }));
    notices
}
