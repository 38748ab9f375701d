//! Reads and rewrites the URIs of Kubernetes list and watch requests.

use std::time::Duration;

use http::{Uri, uri::InvalidUri};

/// The `key=value` pairs of the query, still percent-encoded.
fn parameters(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.query().into_iter().flat_map(|query| query.split('&'))
}

fn parameter<'a>(uri: &'a Uri, key: &str) -> Option<&'a str> {
    parameters(uri).find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

/// Removes the parameters whose keys are in `remove`, and appends the `key=value` pairs in `add`.
pub fn edit_query(uri: &Uri, remove: &[&str], add: &[&str]) -> Result<Uri, InvalidUri> {
    let is_removed =
        |pair: &str| pair.split_once('=').is_some_and(|(key, _)| remove.contains(&key));
    let kept = parameters(uri).filter(|pair| !is_removed(pair));
    let query: Vec<&str> = kept.chain(add.iter().copied()).collect();
    format!("{}?{}", uri.path(), query.join("&")).parse()
}

/// Lowers the `limit` of a paged list to `max`. A list with no limit stays unpaged.
pub fn cap_page_size(uri: &Uri, max: usize) -> Result<Uri, InvalidUri> {
    match parameter(uri, "limit").map(str::parse::<usize>) {
        Some(Ok(limit)) if limit > max => edit_query(uri, &["limit"], &[&format!("limit={max}")]),
        _ => Ok(uri.clone()),
    }
}

/// Whether a list that has a resourceVersion wants the state at exactly that version. This is the
/// default for a list with a limit.
pub fn wants_exact_version(uri: &Uri) -> bool {
    let has_limit = parameter(uri, "limit").is_some_and(|limit| limit != "0");
    parameter(uri, "resourceVersionMatch").map_or(has_limit, |mode| mode == "Exact")
}

/// The time after which the client wants its watch to end. Zero leaves that to the server.
pub fn timeout(uri: &Uri) -> Option<Duration> {
    let seconds = parameter(uri, "timeoutSeconds")?.parse().ok()?;
    (seconds > 0).then(|| Duration::from_secs(seconds))
}

/// Makes a list ask for exactly `version`.
pub fn at_version(uri: &Uri, version: u64) -> Result<Uri, InvalidUri> {
    let exact = [&*format!("resourceVersion={version}"), "resourceVersionMatch=Exact"];
    edit_query(uri, &["resourceVersion", "resourceVersionMatch"], &exact)
}

/// Makes a request for all namespaces ask for only `namespace`.
pub fn in_namespace(uri: &Uri, namespace: &str) -> Result<Uri, InvalidUri> {
    let (root, resource) = uri.path().trim_end_matches('/').rsplit_once('/').unwrap_or_default();
    let query = uri.query().unwrap_or_default();
    format!("{root}/namespaces/{namespace}/{resource}?{query}").parse()
}
