//! Flattens JSON objects into one value for each path, and compares them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// The JSON text of the value at each path, such as `data.value`.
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

/// A path at which two objects differ. A side is `None` if that object has no value there.
pub struct Difference {
    pub path: String,
    pub left: Option<String>,
    pub right: Option<String>,
}

pub fn differences(left: &Value, right: &Value) -> Vec<Difference> {
    let (left, right) = (fields(left), fields(right));
    let paths: BTreeSet<&String> = left.keys().chain(right.keys()).collect();
    let at = |path: &String| Difference {
        path: path.clone(),
        left: left.get(path).cloned(),
        right: right.get(path).cloned(),
    };
    paths.into_iter().map(at).filter(|it| it.left != it.right).collect()
}
