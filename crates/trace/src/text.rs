//! Small text formatting helpers for test reports and error messages.

use std::time::Duration;

/// Replaces control characters, bidirectional overrides and characters that XML forbids, so that
/// untrusted `text` is safe to display.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let visible = |c: char| match c {
        '\t' => ' ',
        '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        c if c.is_control() || reorders(c) => '\u{fffd}',
        c => c,
    };
    text.chars().map(visible).collect()
}

/// `text` cut to at most `width` characters, ending in an ellipsis if it was longer.
pub fn clip(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    let kept = text.chars().take(width.saturating_sub(1));
    kept.chain(['…']).collect()
}

pub fn ms(time: Duration) -> String {
    format!("{} ms", time.as_millis())
}

/// Formats a count, as in `1 pod` and `2 pods`.
pub fn count(number: usize, plural: &str) -> String {
    let noun = if number == 1 { singular(plural) } else { plural.to_owned() };
    format!("{number} {noun}")
}

pub fn singular(plural: &str) -> String {
    let endings = [("ies", "y"), ("sses", "ss"), ("s", "")];
    let one = |(many, one): (&str, &str)| Some(format!("{}{one}", plural.strip_suffix(many)?));
    endings.into_iter().find_map(one).unwrap_or_else(|| plural.to_owned())
}

/// Shortens a UID to its first eight digits. Any other word is returned unchanged.
pub fn short_uid(word: &str) -> &str {
    let is_uid = word.len() == 36 && word.bytes().all(|b| b.is_ascii_hexdigit() || b == b'-');
    if is_uid { &word[..8] } else { word }
}
