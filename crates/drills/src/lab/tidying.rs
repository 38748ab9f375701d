//! Removes a run's namespaces from a cluster that stays, and those that killed checkers left.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::{
    api::core::v1::{ConfigMap, Namespace},
    jiff::Timestamp,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
    core::GroupVersionKind,
};
use serde_json::json;

use super::isolation::{RUN_LABEL, Space};

/// A namespace this old belongs to a checker that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

impl Space {
    /// It does not wait for the namespaces to go, and a failure costs only some clutter.
    pub async fn remove(&self, admin: &Client) {
        if self.tidy {
            let _ = tokio::time::timeout(Duration::from_secs(5), self.sweep(admin)).await;
        }
    }

    async fn sweep(&self, admin: &Client) -> Result<()> {
        let api = Api::<Namespace>::all(admin.clone());
        for namespace in api.list(&ListParams::default().labels(RUN_LABEL)).await? {
            let made = namespace.creation_timestamp();
            let old = made.is_some_and(|made| made.0 + ABANDONED_AFTER < Timestamp::now());
            let ours = namespace.labels().get(RUN_LABEL) == Some(&self.name);
            if namespace.metadata.deletion_timestamp.is_none() && (old || ours) {
                let name = namespace.name_any();
                try_join_all(kinds().map(|kind| drop_finalizers(admin, &name, kind))).await?;
                let _ = api.delete(&name, &DeleteParams::background()).await;
            }
        }
        Ok(())
    }
}

/// The kinds on which a probe may have left a finalizer.
fn kinds() -> impl Iterator<Item = ApiResource> {
    let ours = crate::subjects::custom_resources().into_iter().map(|definition| {
        let spec = definition.spec;
        let kind = GroupVersionKind::gvk(&spec.group, &spec.versions[0].name, &spec.names.kind);
        ApiResource::from_gvk_with_plural(&kind, &spec.names.plural)
    });
    ours.chain([ApiResource::erase::<ConfigMap>(&())])
}

/// The probe that would have removed them is dead, so they would keep the namespace for ever.
async fn drop_finalizers(admin: &Client, namespace: &str, kind: ApiResource) -> Result<()> {
    let api = Api::<DynamicObject>::namespaced_with(admin.clone(), namespace, &kind);
    let none = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
    let objects = match api.list_metadata(&ListParams::default()).await {
        // A member has none of the course's custom resources.
        Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
        listed => listed?,
    };
    for object in objects {
        if !object.finalizers().is_empty() {
            let _ = api.patch_metadata(&object.name_any(), &PatchParams::default(), &none).await;
        }
    }
    Ok(())
}
