//! Keeps the values of Secrets and tokens out of the trace (the saved record of a test run).

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use serde_json::Value;
use trace::{Recorder, Request};

pub fn holds_secrets(resource: &str) -> bool {
    matches!(resource, "secrets" | "tokenreviews")
}

/// If `body`, from a write or its reply, holds a Secret or a token, gives it to the recorder so
/// that its values can be redacted elsewhere.
pub fn note_secrets(recorder: &Recorder, request: &Request, body: &[u8]) {
    if request.verb.writes()
        && (holds_secrets(&request.resource) || request.subresource == "token")
        && let Ok(object) = serde_json::from_slice(body)
    {
        recorder.add_secret_object(object);
    }
}

/// Prepares an object or a list for the trace. `managedFields` is removed because of its size. A
/// Secret has digests in place of its values. It loses its annotations, because `kubectl apply`
/// copies the values into one.
pub fn sanitize(resource: &str, mut object: Value) -> Value {
    if let Some(items) = object.get_mut("items").and_then(Value::as_array_mut) {
        items.iter_mut().for_each(|item| *item = sanitize(resource, item.take()));
    }
    let is_secret = holds_secrets(resource) && object["kind"] != "Status";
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
            Some(Value::Object(data)) => {
                data.values_mut().for_each(|value| *value = digest(value).into())
            }
            _ => drop(fields.remove("data")),
        }
    }
    object
}

/// Equal values get equal digests within this process, so runs can be compared. The key is random
/// and never saved, so the reader of a trace cannot test a guess.
fn digest(value: &Value) -> String {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("[redacted, digest {:016x}]", KEY.hash_one(value.as_str()))
}
