//! Reads one choice of the fixed-choice question, wherever on its line the tick was typed.

const TICKS: &str = "xXvV×√✓✔✅☑☒";

#[derive(Clone, Copy, PartialEq)]
pub enum Tick {
    None,
    InTheBox,
    /// Before or after the box or the words. It counts only if no box is ticked, because it may
    /// also cross a choice out.
    Beside,
}

pub struct Item {
    pub words: String,
    pub tick: Tick,
    /// The whole line, if the learner has added something to it that is not a tick.
    pub annotated: Option<String>,
}

impl Item {
    /// `offered` are the words of the starter's choices.
    pub fn read(line: &str, offered: &[String]) -> Option<Self> {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        let item = |words: &str, tick| Self { words: words.to_owned(), tick, annotated: None };
        let boxed = line.trim_start_matches(['-', '*', '+', ' ']).strip_prefix('[');
        let boxed = boxed.and_then(|rest| rest.split_once(']')).and_then(|(inside, words)| {
            let signs = inside.trim().trim_end_matches('\u{fe0f}').chars().count();
            let tick = if signs == 1 { Tick::InTheBox } else { Tick::None };
            (signs <= 1).then(|| item(words.trim(), tick))
        });
        if boxed.as_ref().is_some_and(Self::is_ticked) {
            return boxed;
        }
        let known = offered.iter().filter(|it| !it.is_empty() && line.contains(*it));
        match (known.max_by_key(|words| words.len()), boxed) {
            (Some(words), _) if is_a_tick(&line.replacen(words, "", 1)) => {
                Some(item(words, Tick::Beside))
            }
            (Some(words), Some(boxed)) if boxed.words != *words => {
                Some(Self { annotated: Some(line), ..boxed })
            }
            (None, Some(boxed)) => match boxed.words.split_once(' ') {
                Some((first, words)) if is_a_tick(first) => Some(item(words, Tick::Beside)),
                _ => Some(boxed),
            },
            (_, boxed) => boxed,
        }
    }

    pub fn is_ticked(&self) -> bool {
        self.tick != Tick::None
    }
}

/// Whether `text` has a tick, and otherwise only the punctuation of a list item.
fn is_a_tick(text: &str) -> bool {
    let is_layout = |it: &char| it.is_ascii_digit() || "-*+[](). \u{fe0f}".contains(*it);
    let mut signs = text.chars().filter(|it| !is_layout(it)).peekable();
    signs.peek().is_some() && signs.all(|sign| TICKS.contains(sign))
}
