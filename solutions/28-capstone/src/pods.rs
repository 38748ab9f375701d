//! A Site's Pods. They have fixed names, so a create that is sent twice makes one Pod.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams, Preconditions},
};
use probe::site::Site;

use crate::cache::Cache;

pub async fn keep(site: &Site, pods: &Cache<Pod>) -> kube::Result<()> {
    let present = pods.store.state_filter(|pod| {
        let is_ours =
            pod.owner_references().iter().any(|it| Some(&it.uid) == site.metadata.uid.as_ref());
        is_ours && pod.metadata.deletion_timestamp.is_none()
    });
    let name_of = |index| format!("{}-{index}", site.name_any());
    let wanted: Vec<String> = (0..site.spec.replicas).map(name_of).collect();

    for name in &wanted {
        if !present.iter().any(|pod| pod.name_any() == *name) {
            pods.api.create(&PostParams::default(), &site.pod(name)).await?;
        }
    }
    for pod in present.iter().filter(|pod| !wanted.contains(&pod.name_any())) {
        let this_one = Preconditions { uid: pod.uid(), resource_version: None };
        match pods
            .api
            .delete(&pod.name_any(), &DeleteParams::default().preconditions(this_one))
            .await
        {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            deleted => drop(deleted?),
        }
    }
    Ok(())
}
