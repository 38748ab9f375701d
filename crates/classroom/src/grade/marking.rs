//! `mark`: one written question, across the whole class.

use std::{io::stdin, path::Path};

use anstream::{print, println};
use anyhow::{Context, Result, ensure};
use course::{Course, Exit, notes, report};
use trace::{
    terminal::{BOLD, DIM},
    text::printable,
};

use super::{
    history::History,
    results::{Results, Written},
    runs,
    written::{self, Marks},
};

/// `asked` is such as `9.2`. Each mark is saved as it is given, so it can be stopped at any time.
pub fn mark(course: &Course, asked: &str, out: &Path) -> Result<Exit> {
    let results = Results::open(&out.join("results.json"));
    let results = results.with_context(|| {
        format!(
            "{} has no results. Grade first, or name their folder with OUT=DIR.",
            report::shown(out)
        )
    })?;
    let _lock = runs::claim(out)?;
    let exercises: Vec<String> =
        results.exercises.iter().map(|it| it.exercise.to_string()).collect();
    let (column, nth) = written::question(asked, &results.exercises).with_context(|| {
        format!(
            "give an exercise and its question 2 or 3, as in {}.2. These were graded: {}.",
            exercises[0],
            exercises.join(", ")
        )
    })?;
    let (most, question, file) =
        (column.written[nth - 2], (column.exercise, nth), out.join("marks.toml"));
    ensure!(
        most > 0.0,
        "the rubric gives this question no points. Add such as `written = 1` to it, and grade again with --rubric (RUBRIC=FILE)."
    );

    let (mut marks, exercise) =
        (Marks::open(&file, &results.exercises, |_| true)?, course.exercise(&column.name)?);
    marks.tie_to_answers(Some(&results), &mut History::open(out)?.unwrap_or_default().marks);
    let open = results.authors().filter_map(|student| {
        let mark = student.exercises.iter().find(|it| it.exercise == column.exercise)?;
        let answer = mark.answers.get(nth - 1).filter(|it| !it.is_empty())?;
        marks
            .of(&[student.author(), &student.id, &student.upload], question, answer)
            .is_none()
            .then_some((student, answer))
    });
    let open: Vec<_> = open.collect();
    println!(
        "{BOLD}{}{BOLD:#}",
        report::paragraph(&notes::questions(course, exercise)?[nth - 1], report::width())
    );
    if let Some(ours) = notes::ours(course, exercise) {
        println!("Our answer:\n\n{}", indented(&ours[nth - 1]));
    }
    println!("Type the points, and then any comment. Enter alone skips an answer, and q stops.");

    let mut given = 0;
    for ((student, answer), place) in open.iter().zip(1..) {
        // No name is shown, so that the answer is marked and not its author.
        println!("\n{DIM}Answer {place} of {}{DIM:#}\n\n{}", open.len(), indented(answer));
        match ask(most)? {
            Reply::Stop => break,
            Reply::Skip => {}
            Reply::Mark(mark) => {
                Marks::add(&file, student.author(), question, answer, &mark)?;
                given += 1;
            }
        }
    }
    println!(
        "\nMarked: {given}. Still to mark: {}. The marks are in {}.",
        open.len() - given,
        report::shown(&file)
    );
    println!("Grade again to add them up.");
    Ok(Exit::Pass)
}

enum Reply {
    Mark(Written),
    Skip,
    Stop,
}

fn ask(most: f64) -> Result<Reply> {
    loop {
        print!("Points, of {most}: ");
        std::io::Write::flush(&mut std::io::stdout())?;
        let mut line = String::new();
        if stdin().read_line(&mut line)? == 0 || line.trim().eq_ignore_ascii_case("q") {
            return Ok(Reply::Stop);
        }
        let (points, comment) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        match points.trim_end_matches([',', ':']).replace(',', ".").parse() {
            _ if points.is_empty() => return Ok(Reply::Skip),
            Ok(points) if (0.0..=most).contains(&points) => {
                return Ok(Reply::Mark(Written { points, comment: comment.trim().to_owned() }));
            }
            _ => println!("Begin with a number from 0 to {most}."),
        }
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {}\n", printable(&line.replace('\t', "    ")))).collect()
}
