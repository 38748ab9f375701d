//! Splits a learner's `notes.md` into its three questions and their answers. It accepts headings
//! that the learner has retyped, and keeps numbered headings inside an answer as part of that
//! answer.

use anyhow::{Result, ensure};

use super::{
    choices::ChoiceLine,
    headings::{Heading, QUESTIONS, Style},
};

/// The latest version of the notes' format, which a file states in `<!-- notes format N -->`.
const FORMAT: u32 = 1;

#[derive(Default)]
pub struct Question {
    pub choices: Vec<ChoiceLine>,
    pub text: String,
    /// The lines of `text` that certainly belong to this answer. They follow an unambiguous (strict)
    /// heading, and precede the next numbered heading. Grading uses them to match an answer with
    /// one that an earlier release stored.
    pub strict_text: String,
    /// Text on the heading's line that may be either an answer or the question reworded.
    pub possible_answer: Option<String>,
}

#[derive(Default)]
pub struct Notes {
    pub questions: [Question; QUESTIONS],
    /// The first text that the learner typed inside an HTML comment, or above the first question.
    pub misplaced: Option<String>,
}

/// What the parser needs to tell a question's heading from a numbered heading inside an answer.
#[derive(Default)]
struct ParserState {
    /// The index of the question that is being read.
    current: Option<usize>,
    in_code_block: bool,
    /// For each question, whether the notes still have its original heading.
    has_original: [bool; QUESTIONS],
    is_seen: [bool; QUESTIONS],
    /// Whether the current answer has had a numbered heading of its own.
    has_subheading: bool,
}

/// Parses the notes in `text`. `starter` is the unanswered notes, which give the questions'
/// wording.
pub fn parse(text: &str, starter: &str) -> Result<Notes> {
    let format = text.trim_start().strip_prefix("<!-- notes format ");
    let format = format.and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    ensure!(format <= Some(FORMAT), "these notes are from a later workbook: update this one");

    let headings = starter.lines().filter_map(|line| line.strip_prefix("## ")?.split_once(". "));
    let wordings: Vec<&str> = headings.map(|(_, words)| words).take(QUESTIONS).collect();
    let choices = starter.lines().filter_map(|line| ChoiceLine::read(line, &[]));
    let choices: Vec<String> = choices.map(|item| item.words).collect();

    let (mut notes, mut state, mut rest) = (Notes::default(), ParserState::default(), text);
    while !rest.is_empty() {
        let heading = Heading::read(&next_line(&mut rest, false).0, &wordings);
        if let Some(original) = heading.filter(|it| it.style == Style::Original) {
            state.has_original[original.question] = true;
        }
    }
    rest = text;
    let mut has_strict_heading = true;
    while !rest.is_empty() {
        let (line, comments) = next_line(&mut rest, state.in_code_block);
        let is_learner_text = |words: &&str| {
            !starter.contains(*words)
                && !words.starts_with('#')
                && !words.starts_with("notes format")
        };
        let line_before_questions = state.current.is_none().then_some(line.trim());
        let heading = Heading::read(&line, &wordings).filter(|it| state.enter(it, &notes));
        let mut candidates = comments
            .iter()
            .map(|it| it.trim())
            .chain(line_before_questions.filter(|_| heading.is_none()));
        notes.misplaced = notes.misplaced.or(candidates
            .find(is_learner_text)
            .and_then(|it| it.lines().next())
            .map(str::to_owned));

        if let Some(heading) = &heading {
            has_strict_heading = heading.style != Style::Other || heading.answer.is_empty();
            notes.questions[heading.question].possible_answer.clone_from(&heading.possible_answer);
        }
        let is_strict = has_strict_heading && heading.is_none() && !state.has_subheading;
        let line = match heading {
            Some(heading) if heading.answer.is_empty() => continue,
            Some(heading) => heading.answer,
            None => line,
        };
        if let Some(question) = state.current.map(|index| &mut notes.questions[index]) {
            state.in_code_block ^=
                line.trim_start().starts_with("```") && line.matches("```").count() == 1;
            match ChoiceLine::read(&line, &choices).filter(|_| state.current == Some(0)) {
                Some(choice) => question.choices.push(choice),
                None => {
                    let line = format!("{}\n", line.trim_end());
                    question.text += &line;
                    question.strict_text.extend(is_strict.then_some(line));
                }
            }
        }
    }
    Ok(notes)
}

impl ParserState {
    /// Moves to the question of `heading`, unless the heading is part of an answer. Returns whether
    /// it moved.
    fn enter(&mut self, heading: &Heading, notes: &Notes) -> bool {
        let index = heading.question;
        let is_unanswered = match index {
            0 => {
                heading.answer.is_empty()
                    && !notes.questions[0].choices.iter().any(ChoiceLine::is_ticked)
            }
            _ => notes.questions[index].text.trim().is_empty(),
        };
        let begins = match heading.style {
            Style::Original => true,
            // Some learners leave the questions blank, and answer them all at the end of the file.
            Style::Numbered if self.is_seen[index] => {
                is_unanswered && !self.has_subheading && !self.in_code_block
            }
            _ if self.has_original[index] => false,
            Style::Numbered => true,
            Style::Other => !self.in_code_block && Some(index) > self.current,
        };
        self.has_subheading = !begins;
        if begins {
            (self.current, self.in_code_block, self.is_seen[index]) = (Some(index), false, true);
        }
        begins
    }
}

/// Removes the first line from `rest`. Returns that line without its HTML comments, and those
/// comments. A comment may span several lines.
fn next_line<'a>(rest: &mut &'a str, in_code_block: bool) -> (String, Vec<&'a str>) {
    let (mut line, mut comments) = (String::new(), Vec::new());
    loop {
        let (first, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let start = first.find("<!--").filter(|_| !in_code_block);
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
