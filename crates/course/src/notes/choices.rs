//! Parses one line of the multiple-choice question in a learner's `notes.md`, such as
//! `- [x] Green.` It accepts a tick inside the box or beside it.

use crate::report::single_spaced;

/// The characters that count as a tick outside the box. Inside the box, any one character does.
const TICKS: &str = "xXvV×√✓✔✅☑☒";

#[derive(Clone, Copy, PartialEq)]
pub enum Tick {
    None,
    InTheBox,
    /// The tick is outside the box. Such a tick counts only if no choice has one inside its box,
    /// because it may also mean that the learner crossed the choice out.
    Beside,
}

pub struct ChoiceLine {
    /// The text of the choice.
    pub words: String,
    pub tick: Tick,
    /// The whole line, if the learner has added something to it that is not a tick.
    pub annotated: Option<String>,
}

impl ChoiceLine {
    /// Returns `None` if `line` is not a choice. `known_choices` are the texts of the original
    /// choices.
    pub fn read(line: &str, known_choices: &[String]) -> Option<Self> {
        let line = single_spaced(line);
        let item = |words: &str, tick| Self { words: words.to_owned(), tick, annotated: None };
        let with_box = line.trim_start_matches(['-', '*', '+', ' ']).strip_prefix('[');
        let with_box =
            with_box.and_then(|rest| rest.split_once(']')).and_then(|(inside, words)| {
                // U+FE0F is the invisible selector that follows a tick that was typed as an emoji.
                let symbols = inside.trim().trim_end_matches('\u{fe0f}').chars().count();
                let tick = if symbols == 1 { Tick::InTheBox } else { Tick::None };
                (symbols <= 1).then(|| item(words.trim(), tick))
            });
        if with_box.as_ref().is_some_and(Self::is_ticked) {
            return with_box;
        }
        let known = known_choices.iter().filter(|it| !it.is_empty() && line.contains(*it));
        match (known.max_by_key(|words| words.len()), with_box) {
            (Some(words), _) if is_a_tick(&line.replacen(words, "", 1)) => {
                Some(item(words, Tick::Beside))
            }
            (Some(words), Some(with_box)) if with_box.words != *words => {
                Some(Self { annotated: Some(line), ..with_box })
            }
            (None, Some(with_box)) => match with_box.words.split_once(' ') {
                Some((first, words)) if is_a_tick(first) => Some(item(words, Tick::Beside)),
                _ => Some(with_box),
            },
            (_, with_box) => with_box,
        }
    }

    pub fn is_ticked(&self) -> bool {
        self.tick != Tick::None
    }
}

/// Whether `text` has a tick, and otherwise only the punctuation of a list item.
fn is_a_tick(text: &str) -> bool {
    let is_layout = |it: &char| it.is_ascii_digit() || "-*+[](). \u{fe0f}".contains(*it);
    let mut symbols = text.chars().filter(|it| !is_layout(it)).peekable();
    symbols.peek().is_some() && symbols.all(|symbol| TICKS.contains(symbol))
}
