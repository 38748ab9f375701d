//! Recognises a line that may be the heading of a question, and any answer typed on that line.

pub const QUESTIONS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `## 2.` followed by the starter's wording.
    Original,
    /// `## 2.` followed by anything else.
    Numbered,
    /// Such as `### 2)`, `Q2:`, or the wording alone.
    Other,
}

pub struct Heading {
    /// Counted from 0.
    pub question: usize,
    pub style: Style,
    /// The text on the line that is not part of the question.
    pub answer: String,
}

impl Heading {
    /// `wordings` are the starter's questions, without their numbers.
    pub fn read(line: &str, wordings: &[&str]) -> Option<Self> {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        let bare = line.trim_start_matches(['#', '*', '_', ' ']);
        let labelled = ["question", "q"].into_iter().find_map(|label| {
            let (start, rest) = bare.split_at_checked(label.len())?;
            start.eq_ignore_ascii_case(label).then_some(rest.trim_start())
        });
        let is_marked = line.starts_with("##") || line.starts_with("**") || labelled.is_some();
        let ends = ['.', ')', ':', '*', ' '];
        let unlabelled = labelled.unwrap_or(bare);
        let (digits, text) = unlabelled.split_once(ends).unwrap_or((unlabelled, ""));
        let number = digits.parse::<usize>().ok().filter(|it| (1..=QUESTIONS).contains(it));

        let Some(question) = number.filter(|_| is_marked).map(|number| number - 1) else {
            let text = bare.trim_start_matches(|it: char| !it.is_alphabetic());
            return wordings.iter().enumerate().find_map(|(question, wording)| {
                let answer = after_wording(text, wording)?.to_owned();
                Some(Self { question, style: Style::Other, answer })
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
        let answer = after.unwrap_or_else(|| own_words(text.trim_start_matches(ends), wording));
        Some(Self { question, style, answer: answer.to_owned() })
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

/// The part of a retyped heading that is not the question, shortened or in an earlier wording.
fn own_words<'a>(text: &'a str, wording: &str) -> &'a str {
    let words = |text: &str| -> Vec<String> {
        let all = text.split(|it: char| !it.is_alphanumeric());
        all.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let asked = words(wording);
    let own = |text: &str| words(text).iter().filter(|word| !asked.contains(word)).count();
    if own(text) == 0 || text.trim_end_matches(['*', '_']).ends_with('?') {
        return "";
    }
    match text.rsplit_once('?') {
        Some((question, answer)) if own(question) * 2 <= words(question).len() => answer.trim(),
        None if own(text) * 4 <= words(text).len() => "",
        _ => text,
    }
}
