//! `hint`.

use anstream::println;
use anyhow::Result;
use course::{Course, Exercise, Exit, SEALED_HINT, report};
use trace::terminal::BOLD;

use crate::progress::Progress;

/// Shows the hints given so far, and one more.
pub fn next(course: &Course, exercise: &Exercise) -> Result<Exit> {
    let (hints, number) = (&exercise.about.hints, exercise.number);
    let open = hints.iter().take_while(|hint| *hint != SEALED_HINT).count();
    let given = Progress::update(course, |progress| progress.take_hint(exercise))?.min(open);
    for (hint, nth) in hints[..given].iter().zip(1..) {
        let text = report::paragraph(
            &hint.split_whitespace().collect::<Vec<_>>().join(" "),
            report::width(),
        );
        println!("{BOLD}Hint {nth} of {}{BOLD:#}\n{text}", hints.len());
    }
    match given < open {
        true => println!("`make hint {number}` again gives the next."),
        false if open < hints.len() => println!(
            "The other hints give the answer away, so they are sealed until the exercise is due.\n\
             When your instructor hands out the answers, `make update` brings them in."
        ),
        false if !course.has_solution(exercise) => println!("That was the last."),
        false => println!("That was the last. `make solution {number}` shows the answer."),
    }
    Ok(Exit::Pass)
}
