//! Cuts notes into their questions, however the headings were typed.

use anyhow::{Result, ensure};

const FORMAT: u32 = 1;
pub const QUESTIONS: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Question {
    /// Each with whether it is ticked.
    pub choices: Vec<(bool, String)>,
    pub prose: String,
}

#[derive(Default)]
pub struct Notes {
    pub questions: [Question; QUESTIONS],
    /// The first words of the learner's own that are in a comment, or above every question.
    pub stray: Option<String>,
}

/// `asked` is the starter's notes.
pub fn parse(text: &str, asked: &str) -> Result<Notes> {
    let format = text.trim_start().strip_prefix("<!-- notes format ");
    let format = format.and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
    ensure!(format <= Some(FORMAT), "these notes are from a later workbook: update this one");

    let headings = asked.lines().filter_map(|line| line.strip_prefix("## ")?.split_once(". "));
    let wordings: Vec<String> = headings.map(|(_, words)| letters(words)).collect();
    let (mut notes, mut current, mut is_code) = (Notes::default(), None, false);
    let mut rest = text;
    while !rest.is_empty() {
        let (line, comments) = next_line(&mut rest, is_code);
        let own = |words: &&str| {
            !asked.contains(*words) && !words.starts_with('#') && !words.starts_with("notes format")
        };
        let above = current.is_none().then_some(line.trim());
        let heading = heading(&line, current, is_code, &wordings);
        let mut strays =
            comments.iter().map(|it| it.trim()).chain(above.filter(|_| heading.is_none()));
        notes.stray =
            notes.stray.or(strays.find(own).and_then(|it| it.lines().next()).map(str::to_owned));

        if heading.is_some() {
            (current, is_code) = (heading, false);
        } else if let Some(question) = current.map(|index| &mut notes.questions[index]) {
            is_code ^= line.trim_start().starts_with("```") && line.matches("```").count() == 1;
            match choice(&line).filter(|_| current == Some(0)) {
                Some(choice) => question.choices.push(choice),
                None => question.prose += &format!("{}\n", line.trim_end()),
            }
        }
    }
    Ok(notes)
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

fn letters(text: &str) -> String {
    text.to_lowercase().chars().filter(|it| it.is_alphanumeric()).collect()
}

/// The question that `line` begins. A heading as we write it always begins one. Any other might be
/// part of an answer, so it must lead on to a later question, and stand outside code.
fn heading(
    line: &str,
    current: Option<usize>,
    is_code: bool,
    wordings: &[String],
) -> Option<usize> {
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let index =
        |digits: &str| digits.parse::<usize>().ok()?.checked_sub(1).filter(|it| *it < QUESTIONS);
    if let Some(ours) = line.strip_prefix("## ").and_then(|rest| index(rest.split('.').next()?)) {
        return Some(ours);
    }
    let bare = line.trim_start_matches(['#', '*', '_', ' ']);
    let numbered = bare.strip_prefix("question").or(bare.strip_prefix('q'));
    let is_marked = line.starts_with("##") || line.starts_with("**") || numbered.is_some();
    let digits = numbered.unwrap_or(bare).trim_start().split(['.', ')', ':', '*', ' ']).next();
    let by_number = digits.and_then(index).filter(|_| is_marked);
    let words = letters(bare.trim_start_matches(|it: char| !it.is_alphabetic()));
    let by_wording = wordings.iter().position(|it| *it == words).filter(|it| *it < QUESTIONS);
    by_number.or(by_wording).filter(|found| !is_code && Some(*found) > current)
}

/// Takes any one sign for a tick, with spaces round it or without.
fn choice(line: &str) -> Option<(bool, String)> {
    let item = line.trim_start().trim_start_matches(['-', '*', '+']).trim_start();
    let (tick, words) = item.strip_prefix('[')?.split_once(']')?;
    let signs = tick.trim().trim_end_matches('\u{fe0f}').chars().count();
    (signs <= 1).then(|| (signs == 1, words.split_whitespace().collect::<Vec<_>>().join(" ")))
}
