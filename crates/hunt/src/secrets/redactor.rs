//! Finds secret values in text and in traces (the records of test runs), in the forms in which
//! programs print them, and replaces them.

use std::{collections::BTreeMap, ops::Range};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use explore::Violation;
use serde_json::Value;
use trace::{Event, EventKind, Trace};

use crate::state::unmasked_parts;

/// The shortest value that is redacted. A shorter one would match all over ordinary text.
const MIN_LENGTH: usize = 4;
/// A value shorter than this is redacted only where it is a whole word. This is also the shortest
/// line or JSON string within a value that counts as a secret by itself.
const MIN_SUBSTRING_LENGTH: usize = 8;

struct Pattern {
    bytes: Vec<u8>,
    is_a_word: bool,
    replacement: String,
}

pub struct Redactor {
    /// Indexed by a pattern's first two bytes, since every byte of a trace is looked up.
    patterns: Vec<Vec<Pattern>>,
}

fn index_of(bytes: &[u8]) -> usize {
    usize::from(bytes[0]) << 8 | usize::from(bytes[1])
}

impl Redactor {
    pub(super) fn new(values: &BTreeMap<Vec<u8>, String>) -> Self {
        let mut patterns = Vec::from_iter((0..=u16::MAX).map(|_| Vec::new()));
        for (value, replacement) in values.iter().filter(|it| it.0.len() >= MIN_LENGTH) {
            for form in forms_of(value).into_iter().filter(|it| it.len() >= MIN_LENGTH) {
                let is_a_word = form.len() < MIN_SUBSTRING_LENGTH;
                let (bytes, replacement) = (form.into_bytes(), replacement.clone());
                patterns[index_of(&bytes)].push(Pattern { bytes, is_a_word, replacement });
            }
        }
        Self { patterns }
    }

    /// The ranges of the secrets in `text`, in order, each with its replacement. The first part of
    /// a secret also counts if an ellipsis follows it, as in a message that was shortened.
    fn find(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let (bytes, mut found) = (text.as_bytes(), Vec::<(Range<usize>, &str)>::new());
        let is_letter = |at: Option<usize>| {
            at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric)
        };
        for start in 0..bytes.len().saturating_sub(MIN_LENGTH - 1) {
            for pattern in &self.patterns[index_of(&bytes[start..])] {
                let same = pattern.bytes.iter().zip(&bytes[start..]).take_while(|(a, b)| a == b);
                let end = text.floor_char_boundary(start + same.count());
                let is_whole = end - start == pattern.bytes.len();
                let is_clipped = end - start >= MIN_LENGTH && text[end..].starts_with('…');
                let is_inside_a_word = is_letter(start.checked_sub(1)) || is_letter(Some(end));
                if !(is_whole || is_clipped) || (pattern.is_a_word && is_inside_a_word) {
                    continue;
                }
                match found.last_mut() {
                    Some((last, _)) if start < last.end => last.end = last.end.max(end),
                    _ => found.push((start..end, &pattern.replacement)),
                }
            }
        }
        found
    }

    pub fn text(&self, text: &str) -> String {
        replace_within(text, 0..text.len(), &self.find(text))
    }

    pub fn violation(&self, mut violation: Violation) -> Violation {
        let fields = violation.differences.iter_mut().flat_map(|it| {
            [&mut it.object, &mut it.path].into_iter().chain(&mut it.wanted).chain(&mut it.found)
        });
        fields.chain([&mut violation.message]).for_each(|text| *text = self.text(text));
        violation
    }

    pub fn trace(&self, trace: &Trace) -> Result<Trace> {
        let mut events = trace.events.clone();
        if self.patterns.iter().any(|it| !it.is_empty()) {
            self.across_lines(&mut events);
            for event in &mut events {
                let mut value = serde_json::to_value(&*event)?;
                for (field, value) in value.as_object_mut().into_iter().flatten() {
                    // These two fields are enums, which would not deserialize if they were altered.
                    if field != "event" && field != "verb" {
                        self.value(value);
                    }
                }
                *event = serde_json::from_value(value)?;
            }
        }
        Ok(Trace { header: trace.header.clone(), events })
    }

    /// Redacts the program's output as one text. A long line is recorded in pieces, and base64 is
    /// often wrapped, so a secret can span lines.
    fn across_lines(&self, events: &mut [Event]) {
        let lines = Vec::from_iter(events.iter_mut().filter_map(|event| match &mut event.kind {
            EventKind::Log { line, .. } => Some(line),
            _ => None,
        }));
        let joined = String::from_iter(lines.iter().map(|line| line.as_str()));
        let (found, mut start) = (self.find(&joined), 0);
        for line in lines {
            let range = start..start + line.len();
            start = range.end;
            *line = replace_within(&joined, range, &found);
        }
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(map) => {
                map.values_mut().for_each(|item| self.value(item));
                *map = std::mem::take(map).into_iter().map(|it| (self.text(&it.0), it.1)).collect();
            }
            _ => {}
        }
    }
}

/// The part of `text` in `range`, with each secret that reaches into it replaced.
fn replace_within(text: &str, range: Range<usize>, found: &[(Range<usize>, &str)]) -> String {
    let (mut out, mut from) = (String::new(), range.start);
    let later = &found[found.partition_point(|(it, _)| it.end <= range.start)..];
    for (secret, replacement) in later.iter().take_while(|(it, _)| it.start < range.end) {
        out.extend([&text[from..secret.start.max(from)], replacement]);
        from = secret.end.min(range.end);
    }
    out + &text[from..range.end]
}

/// `value`, and those parts of it that may turn up by themselves, in each encoding.
fn forms_of(value: &[u8]) -> Vec<String> {
    let numbers = Vec::from_iter(value.iter().map(u8::to_string));
    // Go and Rust print the bytes of a Secret as numbers.
    let mut forms = [vec![numbers.join(" "), numbers.join(", ")], in_base64(value)].concat();
    if let Ok(text) = str::from_utf8(value) {
        // A report may mask the UIDs and times within a value, so the text between them has to be
        // recognised by itself.
        let parts = text.lines().chain(unmasked_parts(text)).chain(password_in_url(text));
        let mut parts = Vec::from_iter(parts.map(|part| part.trim().to_owned()));
        parts.extend(serde_json::from_str(text).map_or(Vec::new(), strings_in));
        parts.retain(|part| part.len() >= MIN_SUBSTRING_LENGTH);
        for part in parts.into_iter().chain([text.trim().to_owned()]) {
            let quoted = Value::from(part.as_str()).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            // Go's JSON escapes these three as well.
            let by_go =
                escaped.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026");
            forms.extend(in_base64(part.as_bytes()));
            forms.extend([escaped.to_owned(), by_go, trace::text::printable(&part), part]);
        }
    }
    forms.sort();
    forms.dedup();
    forms
}

/// `value` in base64, alone and at each of the three offsets that it can have within a longer text.
/// Within a longer text, the first and last characters also encode neighbouring bytes, so those
/// characters are left out.
fn in_base64(value: &[u8]) -> Vec<String> {
    let at_offset = |offset: usize| {
        let encoded = BASE64.encode([&[0; 2][..offset], value].concat());
        let middle = encoded.get((offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3)?;
        (middle.len() >= MIN_SUBSTRING_LENGTH).then(|| middle.to_owned())
    };
    (0..3).filter_map(at_offset).chain([BASE64.encode(value)]).collect()
}

/// `text` is one whole value, so unlike a password within a command, this one may contain spaces.
fn password_in_url(text: &str) -> Option<&str> {
    Some(text.split_once("://")?.1.split_once('@')?.0.split_once(':')?.1)
}

fn strings_in(value: Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.into_iter().flat_map(strings_in).collect(),
        Value::Object(map) => map.into_values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
