//! What a trace keeps of an object.

use serde_json::Value;
use trace::{Recorder, Request};

pub fn is_secret(resource: &str) -> bool {
    matches!(resource, "secrets" | "tokenreviews")
}

/// Tells the recorder of the body of a write, or of its reply, if that holds a Secret or a token.
pub fn note_confidential(recorder: &Recorder, request: &Request, body: &[u8]) {
    if request.verb.writes()
        && (is_secret(&request.resource) || request.subresource == "token")
        && let Ok(object) = serde_json::from_slice(body)
    {
        recorder.note_confidential(object);
    }
}

/// An object, or a list of them, without the bulk of `managedFields`. A Secret keeps its keys, and
/// loses their values and its annotations, in one of which kubectl repeats them.
pub fn for_the_trace(resource: &str, mut object: Value) -> Value {
    if let Some(items) = object.get_mut("items").and_then(Value::as_array_mut) {
        items.iter_mut().for_each(|item| *item = for_the_trace(resource, item.take()));
    }
    let is_secret = is_secret(resource) && object["kind"] != "Status";
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
        if is_secret {
            metadata.remove("annotations");
        }
    }
    if let Some(fields) = object.as_object_mut().filter(|_| is_secret) {
        let harmless = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "items"];
        fields.retain(|name, _| harmless.contains(&name.as_str()));
        match fields.get_mut("data") {
            Some(Value::Object(data)) => data.values_mut().for_each(|value| *value = "".into()),
            _ => drop(fields.remove("data")),
        }
    }
    object
}
