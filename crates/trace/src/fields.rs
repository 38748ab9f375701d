//! Objects as flat fields, which can be compared and shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// An object as the value at each path, such as `data.value`.
pub type Fields = BTreeMap<String, String>;

pub fn fields(value: &Value) -> Fields {
    fn walk(value: &Value, path: String, fields: &mut Fields) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                for (key, value) in map.iter().filter(|(key, _)| *key != "managedFields") {
                    let dot = if path.is_empty() { "" } else { "." };
                    walk(value, format!("{path}{dot}{key}"), fields);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for (index, value) in items.iter().enumerate() {
                    walk(value, format!("{path}[{index}]"), fields);
                }
            }
            _ if path.is_empty() => {}
            _ => drop(fields.insert(path, value.to_string())),
        }
    }
    let mut fields = Fields::new();
    walk(value, String::new(), &mut fields);
    fields
}

/// Each path at which they differ, with what each has there.
pub fn differences(one: &Value, other: &Value) -> Vec<(String, [Option<String>; 2])> {
    let sides = [fields(one), fields(other)];
    let paths: BTreeSet<&String> = sides.iter().flat_map(Fields::keys).collect();
    let values = |path: &String| (path.clone(), sides.each_ref().map(|it| it.get(path).cloned()));
    paths.into_iter().map(values).filter(|(_, [one, other])| one != other).collect()
}
