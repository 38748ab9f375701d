//! Recognises the heading of a question in a learner's notes, such as `## 2. Why?`, even if it was
//! retyped or an answer was typed on the same line.

use crate::report::single_spaced;

/// How many questions the notes of an exercise have.
pub const QUESTIONS: usize = 3;

/// How closely a heading matches the one that the notes shipped with.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `## 2.` followed by the question's original wording.
    Original,
    /// `## 2.` followed by anything else.
    Numbered,
    /// Such as `### 2)`, `Q2:`, or the wording alone.
    Other,
}

pub struct Heading {
    /// The question's index, counted from 0.
    pub question: usize,
    pub style: Style,
    /// The text on the line that is not part of the question.
    pub answer: String,
    /// Text that ends in a question mark, and may be either an answer or the question reworded.
    pub possible_answer: Option<String>,
}

impl Heading {
    /// Returns `None` if `line` cannot be a question's heading. `wordings` are the original
    /// questions, without their numbers.
    pub fn read(line: &str, wordings: &[&str]) -> Option<Self> {
        let line = single_spaced(line);
        let without_markup = line.trim_start_matches(['#', '*', '_', ' ']);
        let labelled = ["question", "q"].into_iter().find_map(|label| {
            let (start, rest) = without_markup.split_at_checked(label.len())?;
            start.eq_ignore_ascii_case(label).then_some(rest.trim_start())
        });
        let looks_like_heading =
            line.starts_with("##") || line.starts_with("**") || labelled.is_some();
        let separators = ['.', ')', ':', '*', ' '];
        let unlabelled = labelled.unwrap_or(without_markup);
        let (digits, text) = unlabelled.split_once(separators).unwrap_or((unlabelled, ""));
        let number = digits.parse::<usize>().ok().filter(|it| (1..=QUESTIONS).contains(it));

        let Some(question) = number.filter(|_| looks_like_heading).map(|number| number - 1) else {
            let text = without_markup.trim_start_matches(|it: char| !it.is_alphabetic());
            return wordings.iter().enumerate().find_map(|(question, wording)| {
                let answer = after_wording(text, wording)?.to_owned();
                Some(Self { question, style: Style::Other, answer, possible_answer: None })
            });
        };
        let wording = wordings.get(question).copied().unwrap_or_default();
        let after = after_wording(text, wording);
        let is_numbered =
            line.strip_prefix("## ").is_some_and(|rest| rest.split('.').next() == Some(digits));
        let style = match (is_numbered, after) {
            (true, Some(_)) => Style::Original,
            (true, None) => Style::Numbered,
            (false, _) => Style::Other,
        };
        let text = text.trim_start_matches(separators);
        let answer = after.unwrap_or_else(|| answer_in_heading(text, wording)).to_owned();
        let is_possible = after.is_none()
            && answer.is_empty()
            && count_new_words(text, wording) > (words(text).count() / 4).max(1);
        Some(Self {
            question,
            style,
            answer,
            possible_answer: is_possible.then(|| text.to_owned()),
        })
    }
}

/// What follows `wording` in `text`, if `text` begins with it. Case and punctuation may differ.
fn after_wording<'a>(text: &'a str, wording: &str) -> Option<&'a str> {
    let mut found = text.char_indices().filter(|(_, it)| it.is_alphanumeric());
    let mut end = None;
    for wanted in wording.chars().filter(|it| it.is_alphanumeric()) {
        let (at, letter) = found.next()?;
        if !letter.to_lowercase().eq(wanted.to_lowercase()) {
            return None;
        }
        end = Some(at + letter.len_utf8());
    }
    let rest = &text[end?..];
    let closing = &wording[wording.trim_end_matches(|it: char| !it.is_alphanumeric()).len()..];
    let rest = rest.strip_prefix(closing).unwrap_or(rest);
    let rest = rest.trim_start_matches(['?', '.', ':', '*', '_']).trim_start();
    Some(if rest.contains(char::is_alphanumeric) { rest } else { "" })
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let all = text.split(|it: char| !it.is_alphanumeric());
    all.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// How many words of `text` are not in `wording`.
fn count_new_words(text: &str, wording: &str) -> usize {
    let asked: Vec<String> = words(wording).collect();
    words(text).filter(|word| !asked.contains(word)).count()
}

/// The part of a retyped heading that is an answer. Text that mostly shares its words with
/// `wording` is treated as the question, shortened or reworded.
fn answer_in_heading<'a>(text: &'a str, wording: &str) -> &'a str {
    let is_question = |text: &str| count_new_words(text, wording) * 2 <= words(text).count();
    let is_answer = |text: &str| count_new_words(text, wording) * 4 > words(text).count();
    if count_new_words(text, wording) == 0 {
        return "";
    }
    if text.trim_end_matches(['*', '_']).ends_with('?') {
        let parts =
            text.split_once('?').filter(|(first, rest)| is_question(first) && is_answer(rest));
        return parts.map_or("", |(_, answer)| answer.trim());
    }
    match text.rsplit_once('?') {
        Some((question, answer)) if is_question(question) => answer.trim(),
        None if !is_answer(text) => "",
        _ => text,
    }
}
