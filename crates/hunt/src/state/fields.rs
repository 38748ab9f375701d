//! Flattens an object into paths and values, so that two runs of a controller can be compared field
//! by field. Also matches the paths that the user has chosen to ignore.

use std::collections::{BTreeMap, BTreeSet};

use explore::{Difference, faults::RIVAL, text};
use regex::Regex;
use serde_json::Value;

use super::aliases::without_times;

/// From a path such as `status.conditions[Ready].reason` to a value in JSON. A null, an empty map
/// and an empty list have no entry.
pub type Fields = BTreeMap<String, String>;

/// Whether `path` is `parent`, or lies below it.
pub fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The fields of `object`, with `mask` applied to each key and each string. What the `rival-edit`
/// fault adds as a second writer (named `RIVAL`) is left out, because that fault checks it itself.
pub fn flatten(object: &Value, mask: &dyn Fn(&str) -> String) -> Fields {
    let generation = object["metadata"]["generation"].as_i64();
    let mut flattener = Flattener { mask, generation, fields: Fields::new() };
    flattener.value(String::new(), object);
    // These only count writes, or are compared as part of the object's identity.
    for field in ["resourceVersion", "generation", "uid", "name", "namespace"] {
        flattener.fields.remove(&format!("metadata.{field}"));
    }
    flattener.fields
}

/// The fields of `object` that differ, with `before` as the wanted side. Nothing is masked.
pub fn differences_between(object: &str, before: &Value, after: &Value) -> Vec<Difference> {
    let [before, after] = [before, after].map(|version| flatten(version, &str::to_owned));
    differences(object, &before, &after)
}

pub fn differences(object: &str, wanted: &Fields, found: &Fields) -> Vec<Difference> {
    let paths = BTreeSet::from_iter(wanted.keys().chain(found.keys())).into_iter();
    let at = |path: &String| {
        let [wanted, found] = [wanted, found].map(|fields| fields.get(path).cloned());
        Difference { object: object.to_owned(), path: path.clone(), wanted, found }
    };
    paths.map(at).filter(|it| it.wanted != it.found).collect()
}

struct Flattener<'a> {
    mask: &'a dyn Fn(&str) -> String,
    generation: Option<i64>,
    fields: Fields,
}

impl Flattener<'_> {
    fn value(&mut self, path: String, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(map) => {
                let dot = if path.is_empty() { "" } else { "." };
                for (key, value) in map.iter().filter(|(key, _)| *key != RIVAL) {
                    let path = format!("{path}{dot}{}", (self.mask)(key));
                    match self.placeholder(key, value) {
                        Some(word) => drop(self.fields.insert(path, word.to_owned())),
                        None => self.value(path, value),
                    }
                }
            }
            Value::Array(items) => self.list(&path, items),
            // JSON inside a string may have its keys in any order.
            Value::String(string) => {
                match string.starts_with('{').then(|| serde_json::from_str(string)) {
                    Some(Ok(inner)) => self.value(path, &inner),
                    _ => {
                        drop(self.fields.insert(path, Value::from((self.mask)(string)).to_string()))
                    }
                }
            }
            other => drop(self.fields.insert(path, other.to_string())),
        }
    }

    fn placeholder(&self, key: &str, value: &Value) -> Option<&'static str> {
        match key {
            "observedGeneration" if value.is_i64() && self.generation.is_some() => {
                Some(if value.as_i64() == self.generation { "<current>" } else { "<behind>" })
            }
            "nodePort" | "containerID" => Some("<allocated>"),
            _ => None,
        }
    }

    /// Items are keyed by their `type` or `name` if all have one. Finalizers, and strings in a
    /// status, are keyed by their value. So order is compared only where it is likely to mean
    /// something.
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

/// The entries of `ignore` in the settings file `hunt.toml`: `Kind`, `path` or `Kind path`, with
/// `*` in a path for any text.
#[derive(Clone, Default)]
pub struct Ignored(Vec<IgnoreEntry>);

/// `None` stands for every kind, or for every path.
#[derive(Clone)]
struct IgnoreEntry {
    kind: Option<String>,
    path: Option<Regex>,
}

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
            let path = (!path.is_empty()).then(|| Regex::new(&pattern).expect("it is escaped"));
            IgnoreEntry { kind: is_kind.then(|| kind.to_owned()), path }
        };
        Self(entries.iter().map(parse).collect())
    }

    /// Whether this field is ignored. With an empty `path`, whether the whole kind is.
    pub fn covers(&self, kind: &str, path: &str) -> bool {
        self.0.iter().any(|entry| {
            entry.kind.as_ref().is_none_or(|it| it == kind)
                && entry.path.as_ref().is_none_or(|it| it.is_match(path))
        })
    }

    /// Whether `after` differs from `before` in a field that is not ignored. If `ignores_times`,
    /// a new timestamp is no difference.
    pub fn has_other_changes(
        &self,
        before: Option<&Value>,
        after: &Value,
        ignores_times: bool,
    ) -> bool {
        let kind = text(&after["kind"]);
        let compared = |object: &Value| {
            let mut fields =
                flatten(object, &if ignores_times { without_times } else { str::to_owned });
            fields.retain(|path, _| !self.covers(kind, path));
            fields
        };
        (self.0.is_empty() && !ignores_times)
            || (!self.covers(kind, "") && before.is_none_or(|it| compared(it) != compared(after)))
    }
}
