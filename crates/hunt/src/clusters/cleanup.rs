//! Removes what test runs have left in a cluster, far sooner than its namespace controller would.
//! The originals, the objects that existed before the first run, are kept.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cluster::Backend;
use explore::text;
use futures::future::try_join_all;
use kube::{
    Client,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams},
};
use lab::{ResourceType, items_of, name_of};
use serde_json::{Value, json};

use crate::state::is_system_namespace;

/// The most rounds of deletion. One may not be enough, because a built-in controller can recreate a
/// child until it has heard that the owner is gone.
const MAX_ROUNDS: usize = 100;
const TIME_TO_FILL_WATCH_CACHE: Duration = Duration::from_secs(60);

pub fn uid_of(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

/// Lists `kind` in all namespaces. Retries on a 429, which a server sends while it fills its watch
/// cache for a new kind.
pub async fn list(admin: &Client, kind: &ResourceType) -> Result<Vec<Value>> {
    let began = Instant::now();
    loop {
        match admin.request(kind.request_builder("").list(&ListParams::default())?).await {
            Err(kube::Error::Api(status))
                if status.code == 429 && began.elapsed() < TIME_TO_FILL_WATCH_CACHE =>
            {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            answer => return Ok(items_of(answer?)),
        }
    }
}

/// Treats an object that has been deleted or replaced meanwhile as a success.
fn ignore_gone(answer: kube::Result<Value>) -> Result<()> {
    match answer {
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        answer => Ok(answer.map(drop)?),
    }
}

async fn remove(admin: &Client, kind: &ResourceType, object: &Value) -> Result<()> {
    let (requests, name) = (kind.request_builder(namespace_of(object)), name_of(object));
    if object["metadata"]["finalizers"][0].is_string() {
        // Field managers that used another version would need the conversion webhook, which is down.
        let none =
            Patch::Merge(json!({ "metadata": { "finalizers": null, "managedFields": [{}] } }));
        ignore_gone(admin.request(requests.patch(name, &PatchParams::default(), &none)?).await)?;
    }
    let at_once = DeleteParams::background().grace_period(0);
    ignore_gone(admin.request(requests.delete(name, &at_once)?).await)
}

/// Deletes a namespace, after removing its `kubernetes` finalizer so that the namespace controller
/// is not involved. That controller acts five seconds late, when the next run may have created a
/// namespace of the same name.
async fn remove_namespace(admin: &Client, namespace: &Value) -> Result<()> {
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
    ignore_gone(admin.request(finalize).await)?;
    remove(admin, &kind, namespace).await
}

/// Removes every namespace, and every object of these `kinds`, that is not an original.
pub async fn remove_leftovers(
    admin: &Client,
    is_original: impl Fn(&Value) -> bool,
    kinds: &[ResourceType],
    backend: Backend,
) -> Result<()> {
    let leftovers = async |kind: &ResourceType| {
        let mut objects = list(admin, kind).await?;
        let is_kept = |it: &Value| {
            backend == Backend::Kind
                && kind.plural != "leases"
                && is_system_namespace(namespace_of(it))
        };
        objects.retain(|it| !is_original(it) && !is_kept(it));
        anyhow::Ok(objects)
    };
    let clear = async |kind: &ResourceType| {
        let left = leftovers(kind).await?;
        try_join_all(left.iter().map(|it| remove(admin, kind, it))).await?;
        anyhow::Ok(left.len())
    };
    let namespaces = ResourceType::NAMESPACES;
    try_join_all(leftovers(&namespaces).await?.iter().map(|it| remove_namespace(admin, it)))
        .await?;
    for _ in 0..MAX_ROUNDS {
        let inner = kinds.iter().filter(|it| **it != namespaces);
        let removed: usize = try_join_all(inner.map(&clear)).await?.iter().sum();
        if removed == 0 && clear(&namespaces).await? == 0 {
            return Ok(());
        }
    }
    bail!("its objects keep being recreated")
}
