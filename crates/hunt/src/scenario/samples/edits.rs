//! Chooses the edits to make to each sample, from the schema of its custom resource.
//!
//! A schema does not say which values the controller understands. So an edit keeps close to the
//! sample's own value, and one that turns out to be invalid is skipped when it is run.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{action::Edit, sample::Sample};

/// How deep below `spec` to look for fields that the sample does not set. An embedded Pod template
/// alone has a thousand.
const MAX_DEPTH_OF_UNSET_FIELDS: usize = 2;
const NEW_KEY: &str = "lab.example/edited";
const NEW_STRING: &str = "edited";

/// Fields that name a type, hold a secret, or tell the controller to leave the object alone. With the
/// last, an edited object rightly differs from a new one.
static NOT_EDITED: LazyLock<Regex> = LazyLock::new(|| {
    let names = "^(kind|apiVersion|apiGroup|status)$|pause|suspend|managementState|managedBy|unmanaged|dryRun|password$|token$";
    Regex::new(&format!("(?i){names}")).expect("it is valid")
});

/// The keys of a map, and the names of variables, whose values may be secret.
static NAMES_A_SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i)(password|passwd|token|secret|key)$").expect("it is valid"));

/// The order in which edits are chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    ChangesAValue,
    AddsOrRemoves,
    SetsAField { depth: usize },
}

/// Up to `limit` edits for each sample. An edit that an earlier sample of the same type has is not
/// repeated, so more samples cover more fields.
pub fn edits_of(samples: &[&Sample], limit: usize) -> Vec<Vec<Edit>> {
    let mut chosen = Vec::<(&Sample, Edit)>::new();
    let mut for_each_sample = Vec::new();
    for &sample in samples {
        let mut walk = Walk { path: vec!["spec".into()], edits: Vec::new() };
        walk.visit(&sample.schema["properties"]["spec"], &sample.manifest["spec"], false);
        walk.edits.sort_by_key(|(rank, _)| *rank);
        let is_new = |edit: &Edit| {
            !chosen.iter().any(|(other, its)| its == edit && other.schema == sample.schema)
        };
        let edits = walk.edits.into_iter().map(|(_, edit)| edit);
        let edits = Vec::from_iter(edits.filter(is_new).take(limit));
        chosen.extend(edits.iter().map(|edit| (sample, edit.clone())));
        for_each_sample.push(edits);
    }
    for_each_sample
}

struct Walk {
    path: Vec<String>,
    edits: Vec<(Rank, Edit)>,
}

impl Walk {
    fn add(&mut self, rank: Rank, value: Option<Value>) {
        self.edits.push((rank, Edit { path: self.path.clone(), value }));
    }

    fn within(&mut self, key: impl ToString, visit: impl FnOnce(&mut Self)) {
        self.path.push(key.to_string());
        visit(self);
        self.path.pop();
    }

    /// `value` is null for a field that the sample does not set.
    fn visit(&mut self, schema: &Value, value: &Value, is_optional: bool) {
        let depth = self.path.len() - 1;
        if value.is_null() && depth > MAX_DEPTH_OF_UNSET_FIELDS && !is_string_map(schema) {
            return;
        }
        if is_optional && !value.is_null() && *value != schema["default"] {
            self.add(Rank::AddsOrRemoves, None);
        }
        let rank = if value.is_null() { Rank::SetsAField { depth } } else { Rank::ChangesAValue };
        match value {
            Value::Array(items) => {
                self.within(0, |it| {
                    items.iter().take(1).for_each(|first| it.visit(&schema["items"], first, false))
                });
                if items.len() > 1 {
                    self.within(items.len() - 1, |it| it.add(Rank::AddsOrRemoves, None));
                }
            }
            _ if schema["type"] == "object" => self.visit_map(schema, value, rank),
            _ => {
                let current = if value.is_null() { &schema["default"] } else { value };
                if let Some(other) = other_value(schema, current) {
                    self.add(rank, Some(other));
                }
            }
        }
    }

    fn visit_map(&mut self, schema: &Value, value: &Value, rank: Rank) {
        if is_string_map(schema) {
            self.within(NEW_KEY, |it| {
                it.add(rank.max(Rank::AddsOrRemoves), Some(json!(NEW_STRING)))
            });
        }
        let mut entries = value.as_object().into_iter().flatten();
        if let Some((key, first)) = entries.find(|(key, _)| !NAMES_A_SECRET.is_match(key))
            && schema["additionalProperties"].is_object()
        {
            self.within(key, |it| it.visit(&schema["additionalProperties"], first, false));
        }
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let is_secret =
            |key: &str| key == "value" && NAMES_A_SECRET.is_match(explore::text(&value["name"]));
        for (key, property) in
            properties.filter(|(key, _)| !NOT_EDITED.is_match(key) && !is_secret(key))
        {
            let is_the_key = |it: &Value| it == key;
            // A map that is added for one field would lack its other required ones.
            if !value.is_null() || required.iter().all(is_the_key) {
                self.within(key, |it| {
                    it.visit(property, &value[key], !required.iter().any(is_the_key))
                });
            }
        }
    }
}

fn is_string_map(schema: &Value) -> bool {
    schema["additionalProperties"]["type"] == "string"
}

/// A value that the schema allows, other than `current`, which is null if there is none.
fn other_value(schema: &Value, current: &Value) -> Option<Value> {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().find(|it| *it != current && **it != "" && !it.is_null()).cloned();
    }
    match (current, schema["type"].as_str()) {
        (_, Some("boolean")) => Some(json!(*current != true)),
        (Value::Number(_), _) | (_, Some("integer" | "number")) => {
            let [minimum, maximum] = ["minimum", "maximum"].map(|it| schema[it].as_f64());
            let whole = current.as_i64().or(current.as_f64().map(|it| it as i64));
            let current = whole.unwrap_or(minimum.unwrap_or(1.0).max(1.0) as i64);
            let is_allowed = |it: &i64| {
                minimum.is_none_or(|min| *it as f64 >= min)
                    && maximum.is_none_or(|max| *it as f64 <= max)
            };
            let neighbours = [current.checked_add(1), current.checked_sub(1)];
            neighbours.into_iter().flatten().find(is_allowed).map(Value::from)
        }
        (Value::String(text), _) => Some(json!(similar_string(text, schema)?)),
        (Value::Null, Some("string"))
            if schema["pattern"].is_null() && schema["format"].is_null() =>
        {
            Some(json!(NEW_STRING))
        }
        _ => None,
    }
}

/// Raises the last number in `text`, which keeps a size, a time or an image valid. Text with no
/// number gets a suffix, unless it is a document or looks like one of a few keywords.
fn similar_string(text: &str, schema: &Value) -> Option<String> {
    static LAST_NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("([0-9]{1,9})[^0-9]*$").expect("it is valid"));
    let is_a_keyword =
        text.starts_with(char::is_uppercase) && text.chars().all(char::is_alphabetic);
    let similar = match LAST_NUMBER.captures(text).and_then(|it| it.get(1)) {
        Some(number) => {
            let raised = number.as_str().parse::<u64>().ok()? + 1;
            format!("{}{raised}{}", &text[..number.start()], &text[number.end()..])
        }
        None if text.contains('\n') || is_a_keyword => return None,
        None => format!("{text}-{NEW_STRING}"),
    };
    // A pattern that cannot be read here is left to the server.
    let pattern = schema["pattern"].as_str().and_then(|it| Regex::new(it).ok());
    Some(similar).filter(|it| pattern.is_none_or(|pattern| pattern.is_match(it)))
}
