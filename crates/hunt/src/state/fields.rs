//! An object as a flat list of paths and values, and the paths that the user has told us to ignore.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::Value;

/// The name of whatever a rival adds. Its entries are judged apart, and are in no picture.
pub const RIVAL: &str = "hunt.example/rival";

/// From a path such as `status.conditions[Ready].reason` to a value in JSON. What is null or
/// empty has no entry.
pub type Fields = BTreeMap<String, String>;

/// Whether `path` is `parent`, or lies below it.
pub fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The fields of `object`, with `mask` applied to each key and each text.
pub fn of(object: &Value, mask: &dyn Fn(&str) -> String) -> Fields {
    let generation = object["metadata"]["generation"].as_i64();
    let mut walk = Walk { mask, generation, fields: Fields::new() };
    walk.value(String::new(), object);
    // These count writes, or are in the object's key.
    for field in ["resourceVersion", "generation", "uid", "name", "namespace"] {
        walk.fields.remove(&format!("metadata.{field}"));
    }
    walk.fields
}

struct Walk<'a> {
    mask: &'a dyn Fn(&str) -> String,
    generation: Option<i64>,
    fields: Fields,
}

impl Walk<'_> {
    fn value(&mut self, path: String, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(map) => {
                let dot = if path.is_empty() { "" } else { "." };
                for (key, value) in map.iter().filter(|(key, _)| *key != RIVAL) {
                    let path = format!("{path}{dot}{}", (self.mask)(key));
                    match self.stand_in(key, value) {
                        Some(word) => drop(self.fields.insert(path, word.to_owned())),
                        None => self.value(path, value),
                    }
                }
            }
            Value::Array(items) => self.list(&path, items),
            // JSON within a text has its keys in any order.
            Value::String(text) => {
                match text.starts_with('{').then(|| serde_json::from_str(text)) {
                    Some(Ok(inner)) => self.value(path, &inner),
                    _ => drop(self.fields.insert(path, Value::from((self.mask)(text)).to_string())),
                }
            }
            other => drop(self.fields.insert(path, other.to_string())),
        }
    }

    fn stand_in(&self, key: &str, value: &Value) -> Option<&'static str> {
        match key {
            "observedGeneration" if value.is_i64() && self.generation.is_some() => {
                Some(if value.as_i64() == self.generation { "<current>" } else { "<behind>" })
            }
            "nodePort" | "containerID" => Some("<allocated>"),
            _ => None,
        }
    }

    /// Items go by their type or name if they have one, and texts in a status or among the
    /// finalizers by themselves, so that order counts only where it is likely to mean something.
    fn list(&mut self, path: &str, items: &[Value]) {
        let items = Vec::from_iter(items.iter().filter(|it| **it != RIVAL && it["type"] != RIVAL));
        let is_a_set = is_within(path, "status") || path == "metadata.finalizers";
        let keyed_by = |field: &str| {
            let keys = items.iter().map(|it| it[field].as_str()).collect::<Option<BTreeSet<_>>>();
            keys.is_some_and(|keys| keys.len() == items.len())
        };
        let field = ["type", "name"].into_iter().find(|field| keyed_by(field));
        let mut seen = BTreeMap::<String, usize>::new();
        for (index, item) in items.iter().enumerate() {
            let key =
                field.map_or(item.as_str().filter(|_| is_a_set), |field| item[field].as_str());
            let key = key.map_or(index.to_string(), self.mask);
            let times = seen.entry(key.clone()).and_modify(|it| *it += 1).or_insert(1);
            let again = if *times > 1 { format!(" #{times}") } else { String::new() };
            self.value(format!("{path}[{key}{again}]"), item);
        }
    }
}

/// The entries of `ignore` in `hunt.toml`: `Kind`, `path` or `Kind path`, with `*` for any text.
#[derive(Clone, Default)]
pub struct Ignored(Vec<(Option<String>, Option<Regex>)>);

impl Ignored {
    pub fn new(entries: &[String]) -> Self {
        let parse = |entry: &String| {
            let (entry, is_kind) = (entry.trim(), entry.trim().starts_with(char::is_uppercase));
            let (kind, path) = match is_kind {
                true => entry.split_once([' ', ':']).unwrap_or((entry, "")),
                false => ("", entry),
            };
            let path = path.trim().trim_start_matches('.');
            let pattern = format!(r"^{}($|[.\[])", regex::escape(path).replace(r"\*", ".*"));
            let pattern = Regex::new(&pattern).ok().filter(|_| !path.is_empty());
            (is_kind.then(|| kind.to_owned()), pattern)
        };
        Self(entries.iter().map(parse).collect())
    }

    /// With an empty `path`, whether all of the kind is.
    pub fn has(&self, kind: &str, path: &str) -> bool {
        self.0.iter().any(|(only, pattern)| {
            only.as_ref().is_none_or(|it| it == kind)
                && pattern.as_ref().is_none_or(|it| it.is_match(path))
        })
    }

    /// Whether `after` differs from `before` in anything else.
    pub fn leaves_a_change(&self, before: Option<&Value>, after: &Value) -> bool {
        let kind = after["kind"].as_str().unwrap_or_default();
        let heeded = |object: &Value| {
            let mut fields = of(object, &str::to_owned);
            fields.retain(|path, _| !self.has(kind, path));
            fields
        };
        self.0.is_empty()
            || (!self.has(kind, "") && before.is_none_or(|it| heeded(it) != heeded(after)))
    }
}
