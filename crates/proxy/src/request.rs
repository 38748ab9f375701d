//! Parses an HTTP request into Kubernetes terms (verb, resource, name and so on) as the API server
//! does, for the trace (the record of a test run). Also prepares the request's headers, so that the
//! proxy can forward it.

use http::{HeaderMap, HeaderValue, Method, Uri, header};
use trace::{PodAction, Request, Verb};

use crate::{
    protobuf,
    redaction::{holds_secrets, sanitize},
};

/// Parses a request from the client named `who` into the form that the trace records.
pub fn describe(who: &str, method: &Method, uri: &Uri, body: &[u8]) -> Request {
    let mut request = Request { who: who.to_owned(), ..Request::default() };
    let segments: Vec<&str> = uri.path().split('/').filter(|part| !part.is_empty()).collect();
    let mut path = match segments.as_slice() {
        ["api", _, rest @ ..] if !rest.is_empty() => rest,
        ["apis", group, _, rest @ ..] if !rest.is_empty() => {
            request.group = (*group).to_owned();
            rest
        }
        _ => return Request { resource: uri.path().to_owned(), ..request },
    };

    let mut watch = false;
    if let ["watch", rest @ ..] = path {
        (watch, path) = (true, rest);
    }
    match path {
        ["namespaces", _, "status" | "finalize"] => {}
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => {
            (request.namespace, path) = ((*namespace).to_owned(), rest);
        }
        _ => {}
    }
    let part = |index: usize| path.get(index).copied().unwrap_or_default().to_owned();
    (request.resource, request.name, request.subresource) = (part(0), part(1), part(2));

    let mut initial_events = None;
    for (key, value) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        // Parse booleans as the server does. Python's client sends `True`, and kubectl sends `1`.
        let is_true = value != "0" && !value.eq_ignore_ascii_case("false");
        match &*key {
            "watch" => watch |= is_true && request.name.is_empty(),
            "sendInitialEvents" => initial_events = Some(is_true),
            "allowWatchBookmarks" => request.bookmarks = is_true,
            "continue" => request.continues = !value.is_empty(),
            "dryRun" => request.dry_run = !value.is_empty(),
            "labelSelector" => request.selector = value.into_owned(),
            "fieldSelector" => request.fields = value.into_owned(),
            "resourceVersion" => request.version = value.into_owned(),
            _ => {}
        }
    }

    request.verb = match (method.as_str(), request.name.is_empty()) {
        ("GET", _) if watch => Verb::Watch,
        ("GET", true) => Verb::List,
        ("GET", false) => Verb::Get,
        ("POST", _) => Verb::Create,
        ("PUT", _) => Verb::Update,
        ("PATCH", _) => Verb::Patch,
        ("DELETE", true) => Verb::DeleteCollection,
        ("DELETE", false) => Verb::Delete,
        _ => Verb::Other,
    };
    if request.verb == Verb::Watch {
        // Since Kubernetes 1.34, a watch with no version or version 0 is a streaming list by
        // default. The server marks the end of the list only for a client that accepts bookmarks.
        let has_no_version = matches!(&*request.version, "" | "0");
        request.implicit_list = initial_events.is_none() && has_no_version && request.bookmarks;
        request.streams_list = initial_events.unwrap_or(request.implicit_list);
    }

    // If a collection delete selects one name, record that name.
    if request.verb == Verb::DeleteCollection {
        let name = request.fields.split(',').find_map(|term| term.strip_prefix("metadata.name="));
        request.name = name.unwrap_or_default().trim_start_matches('=').to_owned();
    }
    if request.verb.writes() {
        let sent = protobuf::read(body, request.verb.deletes());
        let sent = sent.unwrap_or_else(|| serde_json::from_slice(body).unwrap_or_default());
        // The server takes the options of a delete from its body, and then ignores the query.
        if request.verb.deletes() && !body.is_empty() {
            request.dry_run = sent["dryRun"][0].is_string();
        }
        if request.pod_action() == Some(PodAction::Eviction) {
            request.dry_run |= sent["deleteOptions"]["dryRun"][0].is_string()
                || protobuf::is_dry_run_eviction(body);
        }
        if request.verb == Verb::Create && request.name.is_empty() {
            let named = |key: &str| sent["metadata"][key].as_str();
            let generated = || named("generateName").map(|prefix| format!("{prefix}…"));
            request.name = named("name").map(str::to_owned).or_else(generated).unwrap_or_default();
        }
        // For Secrets, record only a well-formed object. In a patch or a malformed body, the values
        // could be anywhere.
        let is_object = sent["metadata"].is_object() && sent["kind"] != "Status";
        let is_unsafe =
            holds_secrets(&request.resource) && (request.verb == Verb::Patch || !is_object);
        let is_recorded = !sent.is_null() && !is_unsafe;
        request.body = is_recorded.then(|| sanitize(&request.resource, sent));
    }
    request
}

/// The headers to send to the server. The proxy needs replies in JSON, to split watches into
/// events. Every client accepts JSON, even if it prefers protobuf.
pub fn upstream_headers(request: &Request, sent: &HeaderMap) -> HeaderMap {
    let mut headers = impersonation(sent);
    let key = header::HeaderName::from_static(crate::rest::IDEMPOTENCY_KEY);
    for name in [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT, key] {
        headers.extend(sent.get(&name).map(|value| (name.clone(), value.clone())));
    }
    let accept = sent.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    if let Some(accept) = accept.filter(|_| request.verb != Verb::Other) {
        // Keep the media type's parameters: a client uses `as=` to ask for only metadata, or for a
        // table.
        let json = accept
            .replace("application/vnd.kubernetes.protobuf", "application/json")
            .replace("application/cbor-seq", "application/json")
            .replace("application/cbor", "application/json");
        if let Ok(json) = HeaderValue::from_str(&json) {
            headers.insert(header::ACCEPT, json);
        }
    }
    headers
}

/// The headers by which a client asks to act as someone else. The server allows that only if the
/// run's service account has the right to `impersonate`.
pub fn impersonation(sent: &HeaderMap) -> HeaderMap {
    let headers = sent.iter().filter(|(name, _)| name.as_str().starts_with("impersonate-"));
    headers.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// If the client asked for only metadata, changes the request to ask for the full object, and
/// returns true. The trace needs the full result of each write.
pub fn ask_for_full_object(headers: &mut HeaderMap) -> bool {
    let accept = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let first = accept.unwrap_or_default().split(',').next().unwrap_or_default();
    let is_partial = first.contains("as=PartialObjectMetadata");
    if is_partial {
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
    }
    is_partial
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(method: &str, uri: &str, body: &str) -> Request {
        describe("probe", &method.parse().unwrap(), &uri.parse().unwrap(), body.as_bytes())
    }

    #[test]
    fn paths_name_the_verb_and_the_object() {
        for (method, uri, verb, parts) in [
            ("GET", "/api/v1/namespaces/n/pods?limit=5", Verb::List, "n pods  "),
            ("GET", "/api/v1/pods?watch=True", Verb::Watch, " pods  "),
            ("GET", "/api/v1/pods?watch=false", Verb::List, " pods  "),
            ("GET", "/api/v1/watch/namespaces/n/pods", Verb::Watch, "n pods  "),
            ("GET", "/api/v1/namespaces/n", Verb::Get, " namespaces n "),
            ("PUT", "/api/v1/namespaces/n/status", Verb::Update, " namespaces n status"),
            ("PATCH", "/apis/g/v1/namespaces/n/pools/p/status", Verb::Patch, "n pools p status"),
            ("DELETE", "/api/v1/namespaces/n/pods", Verb::DeleteCollection, "n pods  "),
            ("GET", "/apis/g/v1", Verb::Other, " /apis/g/v1  "),
        ] {
            let r = read(method, uri, "");
            let found = format!("{} {} {} {}", r.namespace, r.resource, r.name, r.subresource);
            assert_eq!((r.verb, found.as_str()), (verb, parts), "{method} {uri}");
        }
    }

    #[test]
    fn a_collection_delete_that_selects_one_name_has_that_name() {
        let name =
            |fields| read("DELETE", &format!("/api/v1/nodes?fieldSelector={fields}"), "").name;
        assert_eq!(
            ["metadata.name%3Da", "metadata.name%3D%3Da", "metadata.name!%3Da"].map(name),
            ["a", "a", ""]
        );
    }

    #[test]
    fn each_way_of_listing_starts_one_list() {
        let starts = |query: &str| read("GET", &format!("/api/v1/pods?{query}"), "").starts_list();
        assert!(
            starts("") && starts("limit=2&continue=") && starts("watch=1&sendInitialEvents=true")
        );
        assert!(!starts("limit=2&continue=abc") && !starts("watch=1"));
    }

    #[test]
    fn a_watch_with_bookmarks_and_no_version_streams_a_list_unless_it_declines() {
        for (query, streams) in [
            ("watch=1&allowWatchBookmarks=true", true),
            ("watch=1&allowWatchBookmarks=true&resourceVersion=0", true),
            ("watch=1&allowWatchBookmarks=true&resourceVersion=7", false),
            ("watch=1&allowWatchBookmarks=true&sendInitialEvents=false", false),
            ("watch=1", false),
            ("allowWatchBookmarks=true", false),
        ] {
            let request = read("GET", &format!("/api/v1/pods?{query}"), "");
            assert_eq!(
                (request.streams_list, request.implicit_list),
                (streams, streams),
                "{query}"
            );
        }
    }

    #[test]
    fn a_dry_run_is_known_from_the_query_or_the_body() {
        assert!(read("PATCH", "/api/v1/nodes/a?dryRun=All", "{}").dry_run);
        assert!(read("DELETE", "/api/v1/nodes/a", r#"{"dryRun":["All"]}"#).dry_run);
        assert!(!read("DELETE", "/api/v1/nodes/a?dryRun=All", "{}").dry_run);
        assert!(read("DELETE", "/api/v1/nodes/a", "k8s\0\x12\x05\x2a\x03All").dry_run);

        let evicts_dry = |body| read("POST", "/api/v1/namespaces/n/pods/a/eviction", body).dry_run;
        assert!(evicts_dry(r#"{"deleteOptions":{"dryRun":["All"]}}"#));
        assert!(evicts_dry("k8s\0\x12\x07\x12\x05\x2a\x03All"));
        assert!(!evicts_dry("{}") && !evicts_dry("k8s\0\x12\x02\x12\x00"));
    }

    #[test]
    fn secrets_stay_out_of_the_trace() {
        let body = r#"{"metadata":{"name":"s"},"data":{"token":"c2VjcmV0"}}"#;
        let request = read("POST", "/api/v1/namespaces/n/secrets", body);
        let kept = request.body.unwrap();
        assert_eq!((&*request.name, &kept["metadata"]), ("s", &json!({ "name": "s" })));
        assert!(!kept.to_string().contains("c2VjcmV0"), "{kept}");
        let recorded = |body: &str| read("POST", "/api/v1/namespaces/n/secrets", body).body;
        assert_eq!(recorded(body).as_ref(), Some(&kept));
        assert_ne!(recorded(&body.replace("c2VjcmV0", "b3RoZXI=")), Some(kept));
        let patch = r#"[{"op":"add","path":"/data/token","value":"c2VjcmV0"}]"#;
        assert_eq!(read("PATCH", "/api/v1/namespaces/n/secrets/s", patch).body, None);
        let encoded_twice = json!(body).to_string();
        assert_eq!(read("POST", "/api/v1/namespaces/n/secrets", &encoded_twice).body, None);
    }

    #[test]
    fn a_request_knows_its_group_and_its_field_selector() {
        let request = read("GET", "/apis/events.k8s.io/v1/events?fieldSelector=type%3DNormal", "");
        assert_eq!((&*request.group, &*request.fields), ("events.k8s.io", "type=Normal"));
        assert_eq!(read("GET", "/api/v1/events", "").group, "");
    }

    #[test]
    fn protobuf_becomes_json_and_keeps_its_parameters() {
        let mut sent = HeaderMap::new();
        let accept = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;v=v1";
        sent.insert(header::ACCEPT, accept.parse().unwrap());
        sent.insert(header::ACCEPT_ENCODING, "gzip".parse().unwrap());
        sent.insert(header::AUTHORIZATION, "Bearer theirs".parse().unwrap());
        let headers = upstream_headers(&read("GET", "/api/v1/pods", ""), &sent);
        assert_eq!(headers[header::ACCEPT], "application/json;as=PartialObjectMetadata;v=v1");
        assert_eq!(headers.len(), 1);
    }
}
