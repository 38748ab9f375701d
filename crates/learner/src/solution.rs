//! `solution`: the difference between the learner's code and ours.

use std::{collections::BTreeSet, io::stdin};

use anstream::{eprint, println};
use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use course::{Course, Exercise, Exit, sources::Sources};
use trace::{
    terminal::{BOLD, DIM},
    text::printable,
};

use crate::progress::Progress;

pub fn show(course: &Course, exercise: &Exercise, sure: bool) -> Result<Exit> {
    let number = exercise.number;
    let ours = Sources::read(&course.solution(exercise)?)?;
    if !sure && !Progress::open(course)?.has_ever_passed(exercise) && !is_sure(number)? {
        println!("Not shown. `make hint {number}` gives away less.");
        return Ok(Exit::Pass);
    }

    let theirs = Sources::read(&course.root.join(exercise.path())).unwrap_or_default();
    let paths: BTreeSet<&String> = theirs.0.keys().chain(ours.0.keys()).collect();
    let mut same = true;
    for path in paths {
        let [theirs, ours] = [&theirs, &ours].map(|it| comparable(it.0.get(path), number));
        if theirs != ours {
            same = false;
            println!("{BOLD}--- {}/{}", exercise.path(), printable(path));
            println!("+++ solutions/{}/{}{BOLD:#}", exercise.name, printable(path));
            diffy::create_patch(&theirs, &ours).to_string().lines().skip(2).for_each(show_line);
        }
    }
    if same {
        println!("Your code is the same as the solution.");
    }
    println!("\nThe answers to the questions are in solutions/{}/notes.md", exercise.name);
    Ok(Exit::Pass)
}

fn is_sure(number: u32) -> Result<bool> {
    eprint!("You have not passed exercise {number} yet. Show the solution anyway? [y/N] ");
    let mut answer = String::new();
    let answered = stdin().read_line(&mut answer)? > 0;
    ensure!(answered, "nobody answered. To be asked nothing: make solution {number} YES=1");
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Without what differs for the sake of the book and the workspace.
fn comparable(text: Option<&String>, number: u32) -> String {
    let lines = text.into_iter().flat_map(|text| text.lines());
    let lines = lines.filter(|line| !line.trim_start().starts_with("// ANCHOR"));
    let [ours, theirs] = ["solution", "exercise"].map(|word| format!("\"{word}-{number:02}\""));
    lines.map(|line| line.replace(&ours, &theirs) + "\n").collect()
}

fn show_line(line: &str) {
    let style = match line.chars().next() {
        Some('-') => AnsiColor::Red.on_default(),
        Some('+') => AnsiColor::Green.on_default(),
        Some('@') => DIM,
        _ => Style::new(),
    };
    println!("{style}{}{style:#}", printable(line));
}
