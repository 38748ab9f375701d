//! Deletes a test run's namespaces from a persistent cluster (one that outlives the command), along
//! with any namespaces that killed runs left behind.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Client,
    api::{DeleteParams, ListParams},
};
use serde_json::Value;

use crate::{
    namespace::RunNamespace,
    objects::{NamespaceClient, RUN_LABEL},
    resource_type::{ResourceType, items_of, name_of},
};

/// A namespace this old is assumed to belong to a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// Starts the deletion of the namespaces of these `runs`, and does not wait for it to finish. Errors
/// are ignored, because the only consequence is an unused namespace.
pub async fn delete_namespaces(runs: &[RunNamespace], types_with_finalizers: &[ResourceType]) {
    let mut by_cluster = HashMap::<_, Vec<_>>::new();
    for run in runs.iter().filter(|it| it.needs_cleanup()) {
        by_cluster.entry(run.client.cluster).or_default().push(run);
    }
    let deletions = by_cluster.values().map(|runs| delete_finished(runs, types_with_finalizers));
    let _ = tokio::time::timeout(Duration::from_secs(5), join_all(deletions)).await;
}

/// Deletes the namespaces of the `runs`, which are in one cluster, and of any run older than `ABANDONED_AFTER`.
async fn delete_finished(
    runs: &[&RunNamespace],
    types_with_finalizers: &[ResourceType],
) -> Result<()> {
    let (admin, requests) = (&runs[0].client.admin, ResourceType::NAMESPACES.request_builder(""));
    let list = requests.list(&ListParams::default().labels(RUN_LABEL))?;
    let mut finished = Vec::new();
    for namespace in items_of(admin.request(list).await?) {
        let metadata = &namespace["metadata"];
        let created: Timestamp = serde_json::from_value(metadata["creationTimestamp"].clone())?;
        let is_finished = runs.iter().any(|run| metadata["labels"][RUN_LABEL] == run.name())
            || created + ABANDONED_AFTER < Timestamp::now();
        if is_finished && metadata["deletionTimestamp"].is_null() {
            finished.push(name_of(&namespace).to_owned());
        }
    }
    // The controller that would remove these finalizers has been killed, so they would block the
    // deletion.
    try_join_all(types_with_finalizers.iter().map(|it| remove_finalizers(admin, it, &finished)))
        .await?;
    for name in &finished {
        let _ = admin.request::<Value>(requests.delete(name, &DeleteParams::background())?).await;
    }
    Ok(())
}

/// One list of the whole cluster shows which of the `namespaces` have any finalizer to remove.
async fn remove_finalizers(
    admin: &Client,
    resource: &ResourceType,
    namespaces: &[String],
) -> Result<()> {
    let list = resource.request_builder("").list_metadata(&ListParams::default())?;
    let objects = items_of(admin.request(list).await?);
    let has_finalizers = |namespace: &&String| {
        let mut metadata = objects.iter().map(|it| &it["metadata"]);
        metadata.any(|it| it["namespace"] == **namespace && it["finalizers"].is_array())
    };
    let remove = async |namespace: &String| {
        let client = NamespaceClient::unrecorded(admin.clone(), namespace);
        client.objects(resource.clone()).remove_finalizers().await
    };
    try_join_all(namespaces.iter().filter(has_finalizers).map(remove)).await?;
    Ok(())
}
