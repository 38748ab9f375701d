//! `hint`.

use anstream::println;
use anyhow::Result;
use course::{Course, Exercise, Exit, report};
use trace::terminal::BOLD;

use crate::progress::Progress;

/// Shows the hints given so far, and one more.
pub fn next(course: &Course, exercise: &Exercise) -> Result<Exit> {
    let (hints, number) = (&exercise.about.hints, exercise.number);
    let given = Progress::update(course, |progress| progress.take_hint(exercise))?;
    for (hint, nth) in hints[..given].iter().zip(1..) {
        let text = report::paragraph(
            &hint.split_whitespace().collect::<Vec<_>>().join(" "),
            report::width(),
        );
        println!("{BOLD}Hint {nth} of {}{BOLD:#}\n{text}", hints.len());
    }
    match given < hints.len() {
        true => println!("`make hint {number}` again gives the next."),
        false if !course.has_solution(exercise) => println!("That was the last."),
        false => println!("That was the last. `make solution {number}` shows the answer."),
    }
    Ok(Exit::Pass)
}
