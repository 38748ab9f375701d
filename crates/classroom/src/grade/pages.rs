//! Keeps the pages in a folder of results up to date.

use std::path::Path;

use anyhow::Result;
use course::{Course, notes};
use host::files::{entries, write};

use super::{class_page::class, feedback::feedback, results::Results};

pub fn write_all(
    course: &Course,
    out: &Path,
    results: &Results,
    earlier: Option<&Results>,
) -> Result<()> {
    let questions =
        results.exercises.iter().map(|it| notes::questions(course, course.exercise(&it.name)?));
    let questions = questions.collect::<Result<Vec<_>>>()?;
    for student in &results.students {
        write(&out.join(&student.feedback), &feedback(out, results, student, &questions)?)?;
    }
    // A page from an earlier grading would be sent out with the others.
    for page in entries(&out.join("feedback")).unwrap_or_default() {
        let is_in =
            |results: &Results| results.students.iter().any(|it| out.join(&it.feedback) == page);
        if earlier.is_some_and(is_in) && !is_in(results) {
            std::fs::remove_file(page)?;
        }
    }
    write(&out.join("class.html"), &class(results, &questions))
}
