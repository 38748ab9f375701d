//! Serves a streaming list from the API server's snapshot at an old resourceVersion, to simulate a
//! server that is behind.

use anyhow::{Context, Result};
use http::{HeaderValue, header};
use kube::client::Body;
use serde_json::{Value, json};

use crate::{request::impersonation, uri};

/// The server cannot stream a list at an exact version. So this function lists at `version`,
/// changes `upstream` into a plain watch from there, and returns the list as watch events to send
/// first.
pub async fn as_events(
    server: &kube::Client,
    upstream: &mut http::Request<Body>,
    version: u64,
) -> Result<String> {
    let watch_only = ["watch", "sendInitialEvents", "allowWatchBookmarks", "timeoutSeconds"];
    let list_uri = uri::at_version(&uri::edit_query(upstream.uri(), &watch_only, &[])?, version)?;
    let mut list = http::Request::get(list_uri).body(Vec::new())?;
    *list.headers_mut() = impersonation(upstream.headers());
    if let Some(accept) = upstream.headers().get(header::ACCEPT) {
        let accept =
            accept.to_str()?.replace("as=PartialObjectMetadata", "as=PartialObjectMetadataList");
        list.headers_mut().insert(header::ACCEPT, HeaderValue::from_str(&accept)?);
    }
    let list: Value = server.request(list).await?;
    let from = format!("resourceVersion={version}");
    let list_only = ["sendInitialEvents", "resourceVersion", "resourceVersionMatch"];
    *upstream.uri_mut() = uri::edit_query(upstream.uri(), &list_only, &[&from])?;

    let kind = list["kind"].as_str().context("the list has no kind")?.trim_end_matches("List");
    let event = |type_: &str, mut object: Value| {
        (object["apiVersion"], object["kind"]) = (list["apiVersion"].clone(), json!(kind));
        format!("{}\n", json!({ "type": type_, "object": object }))
    };
    let objects =
        list["items"].as_array().into_iter().flatten().map(|it| event("ADDED", it.clone()));
    let end = json!({ "resourceVersion": version.to_string(), "annotations": { "k8s.io/initial-events-end": "true" } });
    Ok(objects.chain([event("BOOKMARK", json!({ "metadata": end }))]).collect())
}
