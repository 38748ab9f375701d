//! Restricts lists and watches across all namespaces to the namespaces of one test run, so that
//! several runs of a cluster-wide controller can share a cluster.

use bytes::Bytes;
use serde_json::Value;
use trace::{Request, Verb};

use crate::Filter;

/// Makes `namespace` visible to the lists and watches in `requests`.
pub struct VisibleNamespace {
    pub requests: Filter,
    pub namespace: String,
}

/// The namespaces that `request` may see. Empty if the request is not restricted.
pub fn visible_to(request: &Request, all: &[VisibleNamespace]) -> Vec<String> {
    let reads_all_namespaces =
        matches!(request.verb, Verb::List | Verb::Watch) && request.namespace.is_empty();
    let matching = all.iter().filter(|it| reads_all_namespaces && it.requests.matches(request));
    matching.map(|it| it.namespace.clone()).collect()
}

/// Removes the objects of other namespaces from a list or a table. This may leave a page empty, as
/// a label selector also may.
pub fn filter_list(list: Bytes, namespaces: &[String]) -> Bytes {
    let Ok(mut parsed @ Value::Object(_)) = serde_json::from_slice(&list) else { return list };
    let is_shown =
        |object: &Value| namespaces.iter().any(|it| object["metadata"]["namespace"] == **it);
    if let Some(Value::Array(items)) = parsed.get_mut("items") {
        items.retain(is_shown);
    }
    if let Some(Value::Array(rows)) = parsed.get_mut("rows") {
        rows.retain(|row| is_shown(&row["object"]));
    }
    parsed.to_string().into()
}
