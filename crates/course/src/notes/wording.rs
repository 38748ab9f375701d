//! Finds the wording that a learner's `notes.md` began with.
//!
//! An update never changes notes that have answers, so they may have the title, questions and
//! choices of an earlier release. Those are kept in `earlier-wording.md`. A question may be reworded
//! only if its choices keep their meaning and order, because the answer key gives a position.

use crate::report::single_spaced;

/// The unanswered notes of earlier releases, one after another.
const EARLIER: &str = include_str!("earlier-wording.md");

/// The unanswered notes that earlier releases had for this exercise.
pub fn earlier(number: u32) -> impl Iterator<Item = &'static str> {
    let title = format!("\n# {number}. ");
    EARLIER.split("<!-- notes format 1 -->").filter(move |notes| notes.starts_with(&title))
}

/// The title line of unanswered notes, without its `#`.
pub fn title(blank: &str) -> Option<&str> {
    blank.lines().find_map(|line| line.strip_prefix("# "))
}

/// Of `current` and the earlier unanswered notes, those that share the most text with `notes`.
/// An earlier one wins a tie, so that such notes are read as they were then.
pub fn closest<'a>(notes: &str, current: &'a str, number: u32) -> &'a str {
    let notes = single_spaced(notes);
    let shared = |blank: &&str| -> usize {
        let wordings = blank.lines().filter_map(|line| {
            line.strip_prefix("- [ ] ")
                .or_else(|| Some(line.strip_prefix('#')?.split_once(". ")?.1))
        });
        wordings.filter(|it| notes.contains(it)).map(str::len).sum()
    };
    let all = [current].into_iter().chain(earlier(number).map(|it| -> &'a str { it }));
    all.max_by_key(shared).unwrap_or(current)
}
