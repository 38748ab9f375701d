//! Reads a learner's `notes.md`, and marks its fixed-choice question against the solution's.

use anyhow::{Result, ensure};
use host::files::read;

use crate::{Course, Exercise};

const FORMAT: u32 = 1;
const QUESTIONS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Unticked,
    Several,
    Right,
    Wrong,
    /// Ticked, in a course that has no solutions to mark it by.
    Unmarked,
}

pub struct Marked {
    pub choice: Choice,
    /// The right choice, and why it is.
    pub answer: String,
    pub reason: String,
    /// The numbers of the questions that have no answer yet.
    pub empty: Vec<usize>,
    /// For each question, what was ticked or written.
    pub answers: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
struct Question {
    /// Each with whether it is ticked.
    choices: Vec<(bool, String)>,
    prose: String,
}

/// Notes that are missing have no answers, which is not an error.
pub fn mark(course: &Course, exercise: &Exercise) -> Result<Marked> {
    let path = course.root.join(exercise.path()).join("notes.md");
    let theirs = if path.exists() { read(&path)? } else { String::new() };
    mark_text(course, exercise, &theirs)
}

pub fn mark_text(course: &Course, exercise: &Exercise, theirs: &str) -> Result<Marked> {
    let key = course.solution(exercise).and_then(|folder| read(&folder.join("notes.md")));
    compare(theirs, &key.unwrap_or_default())
}

/// The text of each question, with its number.
pub fn questions(course: &Course, exercise: &Exercise) -> Result<Vec<String>> {
    let asked = read(&course.starter(exercise).join("notes.md"))?;
    Ok(asked.lines().filter_map(|line| line.strip_prefix("## ")).map(str::to_owned).collect())
}

fn compare(theirs: &str, key: &str) -> Result<Marked> {
    let (theirs, [key, ..]) = (parse(theirs)?, parse(key)?);
    let right = key.choices.iter().position(|(ticked, _)| *ticked);
    // By its words, since the learner may have deleted the others. Failing that, by its place.
    let place = |(index, words): (usize, &String)| {
        key.choices.iter().position(|(_, it)| it.eq_ignore_ascii_case(words)).unwrap_or(index)
    };
    let ticks = theirs[0].choices.iter().enumerate().filter(|(_, (ticked, _))| *ticked);
    let ticks: Vec<usize> = ticks.map(|(index, (_, words))| place((index, words))).collect();
    let choice = match ticks[..] {
        [] => Choice::Unticked,
        [_] if right.is_none() => Choice::Unmarked,
        [tick] if Some(tick) == right => Choice::Right,
        [_] => Choice::Wrong,
        _ => Choice::Several,
    };
    let ticked = theirs[0].choices.iter().filter(|(ticked, _)| *ticked).map(|(_, words)| &**words);
    let written = theirs[1..].iter().map(|question| question.prose.trim().to_owned());
    let answers: Vec<String> =
        [ticked.collect::<Vec<_>>().join("\n")].into_iter().chain(written).collect();
    Ok(Marked {
        choice,
        answer: right.map(|right| key.choices[right].1.clone()).unwrap_or_default(),
        reason: key.prose.split_whitespace().collect::<Vec<_>>().join(" "),
        empty: (1..=QUESTIONS).filter(|number| answers[number - 1].is_empty()).collect(),
        answers,
    })
}

fn parse(text: &str) -> Result<[Question; QUESTIONS]> {
    let format = text.trim_start().strip_prefix("<!-- notes format ");
    let format = format.and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    ensure!(format <= Some(FORMAT), "these notes are from a later workbook: update this one");

    let mut questions: [Question; QUESTIONS] = Default::default();
    let mut current = None;
    for line in without_comments(text).lines() {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        // Any other heading is part of an answer.
        let number = line.strip_prefix("## ").and_then(|rest| rest.split('.').next()?.parse().ok());
        if let Some(number @ 1..=QUESTIONS) = number {
            current = Some(number - 1);
        } else if let Some(question) = current.map(|index| &mut questions[index]) {
            match choice(&line).filter(|_| current == Some(0)) {
                Some(choice) => question.choices.push(choice),
                None => question.prose += &(line + "\n"),
            }
        }
    }
    Ok(questions)
}

/// Takes any one sign for a tick, with spaces round it or without.
fn choice(line: &str) -> Option<(bool, String)> {
    let item = line.strip_prefix(['-', '*', '+'])?.trim_start();
    let (tick, words) = item.strip_prefix('[')?.split_once(']')?;
    let signs = tick.trim().trim_end_matches('\u{fe0f}').chars().count();
    (signs <= 1).then(|| (signs == 1, words.trim().to_owned()))
}

fn without_comments(text: &str) -> String {
    let mut parts = text.split("<!--");
    let first = parts.next().into_iter();
    first.chain(parts.map(|part| part.split_once("-->").map_or(part, |(_, rest)| rest))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../workbook/tests/fixtures/notes-1.md");
    const KEY: &str = "## 1. Which?\n\n- [ ] Red.\n- [x] Green.\n- [ ] Blue.\n\nIt is\ngrass.\n";

    fn choice_of(list: &str) -> Choice {
        compare(&format!("## 1. Which?\n{list}"), KEY).unwrap().choice
    }

    #[test]
    fn format_1_notes_open_whole() {
        let marked = compare(FORMAT_1, KEY).unwrap();
        assert_eq!((marked.choice, marked.empty), (Choice::Right, vec![3]));
        assert_eq!([marked.answer, marked.reason], ["Green.", "It is grass."]);
        assert_eq!(
            marked.answers,
            ["Green.", "Because.\n\n## A heading of my own\n\nAnd more.", ""]
        );
    }

    #[test]
    fn a_tick_counts_however_it_is_typed() {
        for tick in ["- [x]", "- [X]", "* [x ]", "  - [ x]", "-[x]", "- [✓]", "- [✔️]"] {
            assert_eq!(choice_of(&format!("- [ ] Red.\n{tick} Green.  ")), Choice::Right, "{tick}");
        }
        assert_eq!(choice_of("- [x] Green."), Choice::Right);
        assert_eq!(choice_of("- [] Red.\n- [x] Green, I think."), Choice::Right);
    }

    #[test]
    fn other_ticks_and_none_are_told_apart() {
        assert_eq!(choice_of("- [ ] Red.\n- [x] Blue."), Choice::Wrong);
        assert_eq!(choice_of("- [x] Red.\n- [x] Green."), Choice::Several);
        assert_eq!(choice_of("- [ ] Green.\n<!-- Tick one:\n- [x] -->"), Choice::Unticked);
        assert_eq!(compare("", KEY).unwrap().empty, [1, 2, 3]);
        assert!(compare("<!-- notes format 2 -->", KEY).is_err());
    }
}

#[cfg(test)]
mod properties;
