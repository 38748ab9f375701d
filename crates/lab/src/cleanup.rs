//! Deletes a test run's namespaces from a persistent cluster (one that outlives the command), along
//! with any namespaces that killed runs left behind.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use futures::{StreamExt, future::join_all, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams};
use serde_json::Value;

use crate::{
    namespace::RunNamespace,
    objects::{NamespaceClient, RUN_LABEL},
    resource_type::{ResourceType, items_of, name_of},
};

/// A namespace this old is assumed to belong to a run that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
const CONCURRENT_DELETIONS: usize = 8;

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
    let delete_if_finished = async |namespace: Value| {
        let (name, metadata) = (name_of(&namespace), &namespace["metadata"]);
        let created: Timestamp = serde_json::from_value(metadata["creationTimestamp"].clone())?;
        let run = runs.iter().find(|run| metadata["labels"][RUN_LABEL] == run.name());
        let is_finished = run.is_some() || created + ABANDONED_AFTER < Timestamp::now();
        let was_used = |resource: &&ResourceType| {
            run.is_none_or(|run| run.grants.iter().any(|it| it.resource.plural == resource.plural))
        };
        if is_finished && metadata["deletionTimestamp"].is_null() {
            let client = NamespaceClient::unrecorded(admin.clone(), name);
            // The controller that would remove these finalizers has been killed, so they would
            // block the deletion.
            for resource in types_with_finalizers.iter().filter(was_used) {
                client.objects(resource.clone()).remove_finalizers().await?;
            }
            admin.request::<Value>(requests.delete(name, &DeleteParams::background())?).await?;
        }
        anyhow::Ok(())
    };
    let list = requests.list(&ListParams::default().labels(RUN_LABEL))?;
    let deletions = stream::iter(items_of(admin.request(list).await?)).map(delete_if_finished);
    deletions.buffer_unordered(CONCURRENT_DELETIONS).count().await;
    Ok(())
}
