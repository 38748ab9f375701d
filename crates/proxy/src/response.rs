//! Builds the HTTP responses that the client gets, and the summaries of them that the trace (the
//! record of a test run) stores.

use std::io;

use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use trace::{EventId, Reply, Request, Verb};

use crate::{
    Refusal,
    redaction::{holds_secrets, sanitize},
};

pub type Response = http::Response<BoxBody<Bytes, io::Error>>;

/// The few fields of a response body that the summary needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialBody {
    metadata: Metadata,
    items: Option<Vec<IgnoredAny>>,
    /// The rows of a `Table`, which is what kubectl asks for.
    rows: Option<Vec<IgnoredAny>>,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

pub fn summarise(id: EventId, request: &Request, status: StatusCode, body: &[u8]) -> Reply {
    let mut reply = Reply { request: id, status: status.as_u16(), ..Reply::default() };
    if request.verb == Verb::Other {
        return reply;
    }
    // A body that is not JSON, such as the log of a Pod, has none of these fields.
    let parsed: PartialBody = serde_json::from_slice(body).unwrap_or_default();
    reply.version = parsed.metadata.resource_version;
    if !status.is_success() {
        reply.message = match may_quote_a_secret(request, status, &parsed.message) {
            true => "(the server's message is left out, because it may quote the Secret)".into(),
            false => parsed.message,
        };
    } else if request.verb == Verb::List {
        reply.count = Some(parsed.items.or(parsed.rows).unwrap_or_default().len());
        reply.more = !parsed.metadata.r#continue.is_empty();
    } else if request.verb.writes() && request.subresource != "token" {
        reply.object = serde_json::from_slice(body).ok().map(|it| sanitize(&request.resource, it));
    }
    reply
}

/// Whether the server's error `message` may contain a Secret's values. The server quotes the whole
/// result of a patch that it rejects, and the start of a body that it cannot parse. Its other
/// errors name only fields and keys.
fn may_quote_a_secret(request: &Request, status: StatusCode, message: &str) -> bool {
    let names_no_value = match status.as_u16() {
        401 | 403 | 404 | 405 | 409 | 413 | 415 | 429 => true,
        400 => request.verb != Verb::Patch && message.contains("cannot be handled as a"),
        422 => request.verb != Verb::Patch,
        _ => false,
    };
    request.verb.writes() && holds_secrets(&request.resource) && !names_no_value
}

pub fn full_body(body: Bytes) -> BoxBody<Bytes, io::Error> {
    Full::new(body).map_err(|never| match never {}).boxed()
}

/// A response with the server's status and headers, and a new body.
pub fn respond(head: &http::response::Parts, body: BoxBody<Bytes, io::Error>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = head.status;
    *response.headers_mut() = head.headers.clone();
    for hop_by_hop in [header::CONNECTION, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        response.headers_mut().remove(hop_by_hop);
    }
    response
}

/// An error response in the API server's own format.
pub fn error_response(refusal: &Refusal) -> Response {
    let mut response = Response::new(full_body(status_object(refusal).to_string().into()));
    *response.status_mut() = StatusCode::from_u16(refusal.code).unwrap_or(StatusCode::BAD_GATEWAY);
    let json = http::HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, json);
    response
}

pub fn status_object(Refusal { code, reason, message }: &Refusal) -> Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    })
}

/// Converts an object or a list to the `PartialObjectMetadata` form, for a client that asked for
/// only metadata.
pub fn metadata_only(body: Bytes) -> Bytes {
    let strip = |kind: &str, object: &Value| json!({ "kind": kind, "apiVersion": "meta.k8s.io/v1", "metadata": object["metadata"] });
    let full: Value = serde_json::from_slice(&body).unwrap_or_default();
    let partial = match (full["kind"].as_str(), full["items"].as_array()) {
        (None | Some("Status"), _) => return body,
        (Some(kind), Some(items)) if kind.ends_with("List") => {
            let mut list = strip("PartialObjectMetadataList", &full);
            list["items"] = items.iter().map(|item| strip("PartialObjectMetadata", item)).collect();
            list
        }
        _ => strip("PartialObjectMetadata", &full),
    };
    partial.to_string().into()
}
