//! Removes what runs have left in a cluster, far sooner than its namespace controller would.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::future::try_join_all;
use kube::{
    Client,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams},
};
use lab::{ResourceType, items_of, name_of};
use serde_json::{Value, json};

use crate::state::is_kinds_own;

/// A built-in controller may make a child again until it has heard that the owner is gone.
const MOST_ROUNDS: usize = 100;
const TIME_TO_FILL: Duration = Duration::from_secs(60);

pub fn uid_of(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

pub fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

/// A server with a watch cache turns a list away while it fills the cache for a new kind.
pub async fn list(admin: &Client, kind: &ResourceType) -> Result<Vec<Value>> {
    let began = Instant::now();
    loop {
        match admin.request(kind.request_builder("").list(&ListParams::default())?).await {
            Err(kube::Error::Api(status))
                if status.code == 429 && began.elapsed() < TIME_TO_FILL =>
            {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            answer => return Ok(items_of(answer?)),
        }
    }
}

fn unless_gone(answer: kube::Result<Value>) -> Result<()> {
    match answer {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        answer => Ok(answer.map(drop)?),
    }
}

async fn remove(admin: &Client, kind: &ResourceType, object: &Value) -> Result<()> {
    let (requests, name) = (kind.request_builder(namespace_of(object)), name_of(object));
    if object["metadata"]["finalizers"][0].is_string() {
        let none = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
        unless_gone(admin.request(requests.patch(name, &PatchParams::default(), &none)?).await)?;
    }
    let at_once = DeleteParams::background().grace_period(0);
    unless_gone(admin.request(requests.delete(name, &at_once)?).await)
}

/// With its finalizer off first, the namespace controller leaves it alone. That controller acts
/// five seconds late, when the next run may have made a namespace of the same name.
async fn close(admin: &Client, namespace: &Value) -> Result<()> {
    let (kind, name) = (ResourceType::NAMESPACES, name_of(namespace));
    let mut whole: Value =
        admin.request(kind.request_builder("").get(name, &Default::default())?).await?;
    (whole["spec"], whole["metadata"]["resourceVersion"]) = (json!({}), Value::Null);
    let body = whole.to_string().into();
    let finalize = kind.request_builder("").replace_subresource(
        "finalize",
        name,
        &PostParams::default(),
        body,
    )?;
    unless_gone(admin.request(finalize).await)?;
    remove(admin, &kind, namespace).await
}

pub async fn sweep(
    admin: &Client,
    is_original: impl Fn(&Value) -> bool,
    kinds: &[ResourceType],
    on_kind: bool,
) -> Result<()> {
    let left_of = async |kind: &ResourceType| {
        let mut objects = list(admin, kind).await?;
        let is_spared =
            |it: &Value| on_kind && kind.plural != "leases" && is_kinds_own(namespace_of(it));
        objects.retain(|it| !is_original(it) && !is_spared(it));
        anyhow::Ok(objects)
    };
    let clear = async |kind: &ResourceType| {
        let left = left_of(kind).await?;
        try_join_all(left.iter().map(|it| remove(admin, kind, it))).await?;
        anyhow::Ok(left.len())
    };
    let namespaces = ResourceType::NAMESPACES;
    try_join_all(left_of(&namespaces).await?.iter().map(|it| close(admin, it))).await?;
    for _ in 0..MOST_ROUNDS {
        let inner = kinds.iter().filter(|it| **it != namespaces);
        let removed: usize = try_join_all(inner.map(&clear)).await?.iter().sum();
        if removed == 0 && clear(&namespaces).await? == 0 {
            return Ok(());
        }
    }
    bail!("its objects keep coming back")
}
