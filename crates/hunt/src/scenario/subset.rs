//! How kuttl matches an assert against an object.

use explore::Difference;
use serde_json::Value;

/// The first place where `found` lacks what `wanted` has. A map may have more keys. A list must
/// have the same length, and match item by item. `null` does not match a key that is absent.
pub fn mismatch(wanted: &Value, found: &Value) -> Option<Difference> {
    let within = |part: String, mut inner: Difference| {
        let dot = if inner.path.is_empty() || inner.path.starts_with('[') { "" } else { "." };
        inner.path = format!("{part}{dot}{}", inner.path);
        inner
    };
    let shown = |value: &Value| match value {
        Value::Array(items) => Some(format!("a list of {}", items.len())),
        other => Some(other.to_string()),
    };
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(found)) => wanted.iter().find_map(|(key, wanted)| {
            let inner = match found.get(key) {
                Some(found) => mismatch(wanted, found)?,
                None => Difference { wanted: shown(wanted), ..Default::default() },
            };
            Some(within(key.clone(), inner))
        }),
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => {
            let mut pairs = wanted.iter().zip(found).zip(0..);
            pairs.find_map(|((a, b), i)| Some(within(format!("[{i}]"), mismatch(a, b)?)))
        }
        (Value::Number(a), Value::Number(b))
            if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() =>
        {
            None
        }
        _ if wanted == found => None,
        _ => Some(Difference { wanted: shown(wanted), found: shown(found), ..Default::default() }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_may_have_more_and_lists_may_not() {
        let found = json!({ "a": 1, "list": [{ "x": 1, "y": 2 }, { "x": 3 }] });
        let path = |wanted| mismatch(&wanted, &found).map(|it| it.path);
        assert_eq!(path(json!({ "a": 1.0, "list": [{ "y": 2 }, {}] })), None);
        assert_eq!(path(json!({ "list": [{ "x": 1 }] })).unwrap(), "list");
        assert_eq!(path(json!({ "list": [{}, { "x": "3" }] })).unwrap(), "list[1].x");
        assert_eq!(path(json!({ "b": { "c": false } })).unwrap(), "b");
    }

    #[test]
    fn null_matches_only_null() {
        let wanted = json!({ "a": null });
        assert!(mismatch(&wanted, &wanted).is_none());
        assert_eq!(mismatch(&wanted, &json!({})).unwrap().values(), ["null", "absent"]);
        assert_eq!(mismatch(&wanted, &json!({ "a": 1 })).unwrap().values(), ["null", "1"]);
    }

    #[test]
    fn large_integers_are_compared_exactly() {
        assert!(mismatch(&json!(1_i64 << 53), &json!((1_i64 << 53) + 1)).is_some());
    }
}
