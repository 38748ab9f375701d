//! Runs one test twice: with a mocked client, and with a real API server. The code under test has a
//! bug, which only the second run finds.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use hyper::{Request, Response};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
    client::Body,
};
use probe::mirror::{Mirror, MirrorSpec};
use serde_json::{Value, json};

// ANCHOR: code
async fn mark_copied(mirrors: &Api<Mirror>, name: &str) -> kube::Result<Mirror> {
    let patch = Patch::Merge(json!({ "status": { "phase": "Copied" } }));
    mirrors.patch(name, &PatchParams::default(), &patch).await
}

async fn test(client: Client) -> Result<&'static str> {
    let mirrors = Api::default_namespaced(client);
    let mirror = Mirror::new("tested", MirrorSpec { source: "any".into() });
    mirrors.patch("tested", &PatchParams::apply("test"), &Patch::Apply(mirror)).await?;
    mark_copied(&mirrors, "tested").await?;
    let phase = mirrors.get("tested").await?.status.and_then(|status| status.phase);
    Ok(if phase.is_some_and(|it| it == "Copied") { "passes" } else { "fails" })
}
// ANCHOR_END: code

/// A client with no server behind it. It keeps one object, and merges each request's body into that.
fn mocked_client() -> Client {
    let stored = Arc::new(Mutex::new(json!({})));
    let respond = move |request: Request<Body>| {
        let stored = stored.clone();
        async move {
            let sent = request.into_body().collect_bytes().await.unwrap_or_default();
            let mut stored = stored.lock().expect("nothing panics while it holds this lock");
            if let Ok(patch) = serde_json::from_slice::<Value>(&sent) {
                json_patch::merge(&mut stored, &patch);
            }
            Ok::<_, Infallible>(Response::new(Body::from(stored.to_string().into_bytes())))
        }
    };
    Client::new(tower::service_fn(respond), "default")
}

#[tokio::main]
async fn main() -> Result<()> {
    println!("With the mock, the test {}.", test(mocked_client()).await?);
    println!("With the API server, the test {}.", test(Client::try_default().await?).await?);
    Ok(())
}
