//! Compares found values with wanted ones, and describes the differences for the checker's failure
//! messages. Each check returns a `Progress`: `Ok(())`, or a `Mismatch` with that description.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use lab::{Mismatch, Progress};
use serde_json::{Map, Value, json};

/// Formats names for a message, as in "a, b and c". More than three become "a, b and 2 more".
pub fn summarize_names<T: AsRef<str>>(names: &[T]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.as_slice() {
        [] => "nothing".to_owned(),
        [only] => (*only).to_owned(),
        [first @ .., last] if names.len() <= 3 => format!("{} and {last}", first.join(", ")),
        _ => format!("{} and {} more", names[..2].join(", "), names.len() - 2),
    }
}

/// Whether the ConfigMap `copy` has the data of `source`. If not, the error lists the keys that
/// differ.
pub fn same_data(copy: &ConfigMap, source: &ConfigMap) -> Progress {
    has_data(&copy.name_any(), &json!(copy.data), &json!(source.data))
}

/// Like [`same_data`], for the data that was `found` in the object `name`.
pub fn has_data(name: &str, found: &Value, wanted: &Value) -> Progress {
    let keys: BTreeSet<&String> =
        [wanted, found].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
    let differing = keys
        .into_iter()
        .filter_map(|key| describe_difference(&format!("data.{key}"), &wanted[key], &found[key]));
    match &differing.collect::<Vec<_>>()[..] {
        [] => Ok(()),
        fields => {
            Err(Mismatch::about(name, format!("{name} was wrong in {}", summarize_names(fields))))
        }
    }
}

/// Whether the `field` of the object `name` is as wanted. If not, the error gives both values.
pub fn has_field(
    name: &str,
    field: &str,
    found: impl Into<Value>,
    wanted: impl Into<Value>,
) -> Progress {
    describe_difference(field, &wanted.into(), &found.into())
        .map_or(Ok(()), |field| Err(Mismatch::about(name, format!("{name} was wrong in {field}"))))
}

fn describe_difference(field: &str, wanted: &Value, found: &Value) -> Option<String> {
    let shown =
        |value: &Value| if value.is_null() { "nothing".to_owned() } else { value.to_string() };
    (wanted != found).then(|| format!("{field} (wanted {}, found {})", shown(wanted), shown(found)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_differing_field_is_reported() {
        let (wanted, found) =
            (json!({ "a": "1", "b": "2" }), json!({ "a": "1", "b": "3", "c": "4" }));
        assert_eq!(
            has_data("page", &found, &wanted).unwrap_err().message,
            r#"page was wrong in data.b (wanted "2", found "3") and data.c (wanted nothing, found "4")"#
        );
        assert_eq!(has_data("page", &json!({}), &Value::Null), Ok(()));
    }
}
