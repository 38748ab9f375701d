//! Begins a streaming list from the server's own snapshot at an old version.

use anyhow::Result;
use http::{HeaderValue, Uri, header};
use kube::client::Body;
use serde_json::{Value, json};

use crate::request::{at_version, impersonation};

/// The server cannot stream an exact version. So this lists at that version, makes `upstream` a
/// plain watch from there, and returns the list as the events that go before it.
pub async fn as_events(
    server: &kube::Client,
    upstream: &mut http::Request<Body>,
    version: u64,
) -> Result<String> {
    let not_for_a_list =
        ["watch=", "sendInitialEvents=", "allowWatchBookmarks=", "timeoutSeconds="];
    let mut list =
        http::Request::get(at_version(&without(upstream.uri(), &not_for_a_list, "")?, version))
            .body(Vec::new())?;
    *list.headers_mut() = impersonation(upstream.headers());
    if let Some(accept) = upstream.headers().get(header::ACCEPT) {
        let accept =
            accept.to_str()?.replace("as=PartialObjectMetadata", "as=PartialObjectMetadataList");
        list.headers_mut().insert(header::ACCEPT, HeaderValue::from_str(&accept)?);
    }
    let list: Value = server.request(list).await?;
    let from = format!("resourceVersion={version}");
    *upstream.uri_mut() =
        without(upstream.uri(), &["sendInitialEvents=", "resourceVersion"], &from)?;

    let kind = list["kind"].as_str().unwrap_or_default().trim_end_matches("List");
    let event = |type_: &str, mut object: Value| {
        (object["apiVersion"], object["kind"]) = (list["apiVersion"].clone(), json!(kind));
        format!("{}\n", json!({ "type": type_, "object": object }))
    };
    let objects =
        list["items"].as_array().into_iter().flatten().map(|it| event("ADDED", it.clone()));
    let end = json!({ "resourceVersion": version.to_string(), "annotations": { "k8s.io/initial-events-end": "true" } });
    Ok(objects.chain([event("BOOKMARK", json!({ "metadata": end }))]).collect())
}

fn without(uri: &Uri, keys: &[&str], more: &str) -> Result<Uri> {
    let mut pairs: Vec<&str> = uri.query().unwrap_or_default().split('&').collect();
    pairs.retain(|pair| !keys.iter().any(|key| pair.starts_with(key)));
    pairs.push(more);
    Ok(format!("{}?{}", uri.path(), pairs.join("&")).parse()?)
}
