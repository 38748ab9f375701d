//! Replies: what the client is sent, and what the trace is told.

use std::io;

use bytes::Bytes;
use http::{StatusCode, header};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use trace::{EventId, Reply, Request, Verb};

use crate::redaction::{for_the_trace, is_secret};

pub type Response = http::Response<BoxBody<Bytes, io::Error>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    metadata: Metadata,
    items: Option<Vec<IgnoredAny>>,
    /// A table, which is what kubectl asks for.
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
    let outline: Outline = serde_json::from_slice(body).unwrap_or_default();
    reply.version = outline.metadata.resource_version;
    if !status.is_success() {
        reply.message = match may_quote_a_secret(request, status, &outline.message) {
            true => "(the server's message is left out, because it may quote the Secret)".into(),
            false => outline.message,
        };
    } else if request.verb == Verb::List {
        reply.count = Some(outline.items.or(outline.rows).unwrap_or_default().len());
        reply.more = !outline.metadata.r#continue.is_empty();
    } else if request.verb.writes() {
        reply.object = match request.subresource == "token" {
            true => None,
            false => {
                serde_json::from_slice(body).ok().map(|it| for_the_trace(&request.resource, it))
            }
        };
    }
    reply
}

/// The server quotes the whole result of a patch that it refuses, and the start of a body that it
/// cannot parse. Its other refusals name fields and keys, and no value.
fn may_quote_a_secret(request: &Request, status: StatusCode, message: &str) -> bool {
    let names_no_value = match status.as_u16() {
        401 | 403 | 404 | 405 | 409 | 413 | 415 | 429 => true,
        400 => request.verb != Verb::Patch && message.contains("cannot be handled as a"),
        422 => request.verb != Verb::Patch,
        _ => false,
    };
    request.verb.writes() && is_secret(&request.resource) && !names_no_value
}

pub fn refusal(request: EventId, status: u16, message: &str) -> Reply {
    Reply { request, status, message: message.to_owned(), ..Reply::default() }
}

pub fn whole(body: Bytes) -> BoxBody<Bytes, io::Error> {
    Full::new(body).map_err(|never| match never {}).boxed()
}

pub fn respond(head: &http::response::Parts, body: BoxBody<Bytes, io::Error>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = head.status;
    *response.headers_mut() = head.headers.clone();
    for hop in [header::CONNECTION, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        response.headers_mut().remove(hop);
    }
    response
}

/// A refusal in the form that the API server gives its own.
pub fn status(code: u16, reason: &str, message: &str) -> Response {
    let mut response =
        Response::new(whole(status_object(code, reason, message).to_string().into()));
    *response.status_mut() = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
    let json = http::HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, json);
    response
}

pub fn status_object(code: u16, reason: &str, message: &str) -> Value {
    json!({
        "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
        "message": message, "reason": reason, "code": code,
    })
}

/// An object, or a list of them, as the server gives it to a client that asks for metadata alone.
pub fn metadata_alone(body: Bytes) -> Bytes {
    let cut = |kind: &str, object: &Value| json!({ "kind": kind, "apiVersion": "meta.k8s.io/v1", "metadata": object["metadata"] });
    let whole: Value = serde_json::from_slice(&body).unwrap_or_default();
    let partial = match (whole["kind"].as_str(), whole["items"].as_array()) {
        (None | Some("Status"), _) => return body,
        (Some(kind), Some(items)) if kind.ends_with("List") => {
            let mut list = cut("PartialObjectMetadataList", &whole);
            list["items"] = items.iter().map(|item| cut("PartialObjectMetadata", item)).collect();
            list
        }
        _ => cut("PartialObjectMetadata", &whole),
    };
    partial.to_string().into()
}
