//! Deletes a test run's namespaces from a persistent cluster (one that outlives the command), along
//! with any namespaces that killed runs left behind.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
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

/// Starts the deletion, and does not wait for it to finish. Errors are ignored, because the only
/// consequence is an unused namespace.
pub async fn delete_namespaces(namespace: &RunNamespace, types_with_finalizers: &[ResourceType]) {
    if namespace.needs_cleanup() {
        let deletion = delete_finished(&namespace.client, types_with_finalizers);
        let _ = tokio::time::timeout(Duration::from_secs(5), deletion).await;
    }
}

/// Deletes the namespaces of this run, and of any run older than `ABANDONED_AFTER`.
async fn delete_finished(
    NamespaceClient { admin, namespace: run, .. }: &NamespaceClient,
    types_with_finalizers: &[ResourceType],
) -> Result<()> {
    let requests = ResourceType::NAMESPACES.request_builder("");
    let list = requests.list(&ListParams::default().labels(RUN_LABEL))?;
    for namespace in items_of(admin.request(list).await?) {
        let (name, metadata) = (name_of(&namespace), &namespace["metadata"]);
        let created: Timestamp = serde_json::from_value(metadata["creationTimestamp"].clone())?;
        let is_finished =
            metadata["labels"][RUN_LABEL] == **run || created + ABANDONED_AFTER < Timestamp::now();
        if is_finished && metadata["deletionTimestamp"].is_null() {
            let client = NamespaceClient::unrecorded(admin.clone(), name);
            // The controller that would remove these finalizers has been killed, so they would
            // block the deletion.
            let remove_finalizers = async |resource: &ResourceType| {
                client.objects(resource.clone()).remove_finalizers().await
            };
            try_join_all(types_with_finalizers.iter().map(remove_finalizers)).await?;
            let _ =
                admin.request::<Value>(requests.delete(name, &DeleteParams::background())?).await;
        }
    }
    Ok(())
}
