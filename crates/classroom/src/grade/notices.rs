//! What the instructor should know about the class as a whole before the grades go out.

use course::report;
use submissions::System;

use super::{
    decisions::Standings,
    intake::Intake,
    options::Options,
    outputs::MOODLE_ZIP,
    results::{Results, Student},
};
use crate::{roster::Timing, settings::File};

pub fn all(
    options: &Options,
    intake: &Intake,
    standings: &Standings,
    results: &Results,
    earlier: Option<&Results>,
) -> Vec<String> {
    let has = |system| intake.uploads.iter().any(|it| it.system == system);
    let is_moodles = intake.gradebook.as_ref().map(|book| book.is_moodles);
    let is_canvas = has(System::Canvas) || is_moodles == Some(false);
    let is_moodle = has(System::Moodle) || is_moodles == Some(true);
    let mut notices = Vec::new();

    let is_gone =
        |old: &&Student| results.students.iter().all(|it| ![&it.id, &it.upload].contains(&&old.id));
    let gone = earlier.filter(|_| options.shard.is_none()).into_iter().flat_map(|it| &it.students);
    let gone: Vec<String> = gone.filter(is_gone).map(Student::title).collect();
    notices.extend((!gone.is_empty()).then(|| {
        format!("Graded before, and not among these submissions: {}. Grade the whole download to get their results back.", gone.join("; "))
    }));

    // No export says whether the course has a late policy of its own.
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
    if is_moodle
        && results.late_penalty > 0.0
        && intake.people.iter().all(|it| it.timing == Timing::NotStated)
    {
        notices.push(
            "Nobody is known to be late, because only the status in Moodle's grading worksheet says so. \
             Give that with --gradebook, or set `late = true` in overrides.toml."
                .into(),
        );
    }
    for student in &results.students {
        let standing = &standings[&student.id];
        for mark in
            student.exercises.iter().filter(|it| standing.includes_written.contains(&it.exercise))
        {
            notices.extend(mark.written.iter().flatten().any(|it| it.points > 0.0).then(|| {
                format!(
                    "{}: your override of exercise {} replaces its written marks too, as it did when you \
                     set it. To have them added to it, add `{}` in overrides.toml.",
                    student.title(), mark.exercise, standing.confirmation
                )
            }));
        }
    }
    for student in results.authors() {
        let questions = student.exercises.iter().flat_map(|mark| {
            mark.reread.iter().filter(|it| **it > 1).map(|nth| format!("{}.{nth}", mark.exercise))
        });
        notices.extend(questions.map(|question| {
            format!(
                "{}: an earlier release did not show you answer {question} as it was written. Its points \
                 stay until you mark it with `make mark {question}`.",
                student.title()
            )
        }));
    }
    for folder in options.merge.iter().filter(|it| **it != options.out) {
        for name in ["overrides.toml", "marks.toml"] {
            let has_entries = File::open(&folder.join(name)).is_ok_and(|file| !file.is_blank());
            notices.extend(has_entries.then(|| {
                format!(
                    "{} has entries, and a merge does not use them. Copy those that should count into {}.",
                    report::shown(&folder.join(name)),
                    report::shown(&options.out.join(name))
                )
            }));
        }
    }
    notices.extend(is_moodles.map(|is_moodles| match is_moodles {
        true => format!(
            "Upload gradebook.csv first, and {MOODLE_ZIP} after it. Moodle skips the grade of anyone whose \
             record has changed since the worksheet was downloaded, and feedback is such a change."
        ),
        false => "Canvas replaces any grade that these students have got since your export. If some may \
                  have, export again and give that with --gradebook."
            .into(),
    }));
    notices
}
