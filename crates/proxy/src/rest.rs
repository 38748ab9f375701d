//! Describes the traffic of a plain REST service in the terms of Kubernetes, so that faults, the
//! history and the timeline treat it as one more cluster. The traffic itself is not changed.
//!
//! The service has items at `/COLLECTION/ID`. Each has an `id`, a `name` that need not be unique, a
//! `revision` and a `state`.

use http::{Method, request::Parts};
use serde_json::{Value, json};
use trace::{Request, Verb};

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";

pub(crate) fn describe(head: &Parts, body: &[u8]) -> Request {
    let path = head.uri.path().trim_matches('/');
    let (resource, id) = path.split_once('/').unwrap_or((path, ""));
    let verb = match (&head.method, id) {
        (&Method::GET, "") => Verb::List,
        (&Method::GET, _) => Verb::Get,
        (&Method::POST, _) => Verb::Create,
        (&Method::PATCH, _) => Verb::Patch,
        (&Method::DELETE, _) => Verb::Delete,
        _ => Verb::Other,
    };
    let mut body = serde_json::from_slice(body).ok().filter(Value::is_object);
    let mut name = id.to_owned();
    if let Some(sent) = body.as_mut().filter(|_| verb == Verb::Create) {
        // As with `generateName`, the ID begins with the name.
        name = format!("{}…", sent["name"].as_str().unwrap_or_default());
        sent[IDEMPOTENCY_KEY] =
            head.headers.get(IDEMPOTENCY_KEY).and_then(|it| it.to_str().ok()).into();
    }
    let selector = head.uri.query().unwrap_or_default().into();
    Request {
        who: "probe".into(),
        verb,
        resource: resource.into(),
        name,
        selector,
        body,
        ..Request::default()
    }
}

/// The body of a reply, with an item replaced by its object.
pub(crate) fn translate_reply(body: &[u8]) -> Vec<u8> {
    let item = serde_json::from_slice::<Value>(body).ok().filter(|it| it["id"].is_string());
    item.map_or(body.to_vec(), |item| as_object(&item).to_string().into())
}

/// An item as a Kubernetes object. Its ID is its name, and its other fields are its spec.
pub fn as_object(item: &Value) -> Value {
    let mut spec = item.as_object().cloned().unwrap_or_default();
    let [id, revision] = ["id", "revision"].map(|key| spec.remove(key).unwrap_or_default());
    let mut metadata = json!({
        "name": id, "uid": id, "resourceVersion": revision.to_string(), "labels": { "name": item["name"] },
    });
    if item["state"] == "deleting" {
        metadata["deletionTimestamp"] = "".into();
    }
    json!({ "metadata": metadata, "spec": spec })
}
