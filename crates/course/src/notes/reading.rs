//! Cuts notes into their questions, however the headings were typed.

use anyhow::{Result, ensure};

use super::{
    choices::Item,
    headings::{Heading, QUESTIONS, Style},
};

const FORMAT: u32 = 1;

#[derive(Default)]
pub struct Question {
    pub choices: Vec<Item>,
    pub prose: String,
    /// The lines of `prose` that are under the question's heading, and above any numbered heading.
    pub plain_prose: String,
    /// See [`Heading::possible_answer`].
    pub possible_answer: Option<String>,
}

#[derive(Default)]
pub struct Notes {
    pub questions: [Question; QUESTIONS],
    /// The first words of the learner's own that are in a comment, or above every question.
    pub stray: Option<String>,
}

/// Tells the heading of a question from a numbered heading inside an answer.
#[derive(Default)]
struct Position {
    current: Option<usize>,
    is_code: bool,
    /// The questions whose original heading is somewhere in the notes.
    has_original: [bool; QUESTIONS],
    is_seen: [bool; QUESTIONS],
    /// Whether the current answer has had a numbered heading of its own.
    has_subheading: bool,
}

/// `asked` is the starter's notes.
pub fn parse(text: &str, asked: &str) -> Result<Notes> {
    let format = text.trim_start().strip_prefix("<!-- notes format ");
    let format = format.and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    ensure!(format <= Some(FORMAT), "these notes are from a later workbook: update this one");

    let headings = asked.lines().filter_map(|line| line.strip_prefix("## ")?.split_once(". "));
    let wordings: Vec<&str> = headings.map(|(_, words)| words).take(QUESTIONS).collect();
    let offered = asked.lines().filter_map(|line| Item::read(line, &[]));
    let offered: Vec<String> = offered.map(|item| item.words).collect();

    let (mut notes, mut at, mut rest) = (Notes::default(), Position::default(), text);
    while !rest.is_empty() {
        let heading = Heading::read(&next_line(&mut rest, false).0, &wordings);
        if let Some(original) = heading.filter(|it| it.style == Style::Original) {
            at.has_original[original.question] = true;
        }
    }
    rest = text;
    let mut has_plain_heading = true;
    while !rest.is_empty() {
        let (line, comments) = next_line(&mut rest, at.is_code);
        let own = |words: &&str| {
            !asked.contains(*words) && !words.starts_with('#') && !words.starts_with("notes format")
        };
        let above = at.current.is_none().then_some(line.trim());
        let heading = Heading::read(&line, &wordings).filter(|it| at.enter(it, &notes));
        let mut strays =
            comments.iter().map(|it| it.trim()).chain(above.filter(|_| heading.is_none()));
        notes.stray =
            notes.stray.or(strays.find(own).and_then(|it| it.lines().next()).map(str::to_owned));

        if let Some(heading) = &heading {
            has_plain_heading = heading.style != Style::Other || heading.answer.is_empty();
            notes.questions[heading.question].possible_answer.clone_from(&heading.possible_answer);
        }
        let is_plain = has_plain_heading && heading.is_none() && !at.has_subheading;
        let line = match heading {
            Some(heading) if heading.answer.is_empty() => continue,
            Some(heading) => heading.answer,
            None => line,
        };
        if let Some(question) = at.current.map(|index| &mut notes.questions[index]) {
            at.is_code ^= line.trim_start().starts_with("```") && line.matches("```").count() == 1;
            match Item::read(&line, &offered).filter(|_| at.current == Some(0)) {
                Some(choice) => question.choices.push(choice),
                None => {
                    let line = format!("{}\n", line.trim_end());
                    question.prose += &line;
                    question.plain_prose.extend(is_plain.then_some(line));
                }
            }
        }
    }
    Ok(notes)
}

impl Position {
    /// Moves to the question of `heading`, unless the heading is part of an answer.
    fn enter(&mut self, heading: &Heading, notes: &Notes) -> bool {
        let index = heading.question;
        let is_unanswered = match index {
            0 => {
                heading.answer.is_empty() && !notes.questions[0].choices.iter().any(Item::is_ticked)
            }
            _ => notes.questions[index].prose.trim().is_empty(),
        };
        let begins = match heading.style {
            Style::Original => true,
            // Some learners leave the questions blank, and answer them all at the end of the file.
            Style::Numbered if self.is_seen[index] => {
                is_unanswered && !self.has_subheading && !self.is_code
            }
            _ if self.has_original[index] => false,
            Style::Numbered => true,
            Style::Other => !self.is_code && Some(index) > self.current,
        };
        self.has_subheading = !begins;
        if begins {
            (self.current, self.is_code, self.is_seen[index]) = (Some(index), false, true);
        }
        begins
    }
}

/// Takes a line off `rest`, and the comments out of it, which may run on over other lines.
fn next_line<'a>(rest: &mut &'a str, is_code: bool) -> (String, Vec<&'a str>) {
    let (mut line, mut comments) = (String::new(), Vec::new());
    loop {
        let (first, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let start = first.find("<!--").filter(|_| !is_code);
        match start.and_then(|start| Some((start, rest[start + 4..].split_once("-->")?))) {
            Some((start, (comment, after))) => {
                line += &first[..start];
                comments.push(comment);
                *rest = after;
            }
            None => {
                *rest = after;
                return (line + first, comments);
            }
        }
    }
}
