//! The course's custom resources.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use cluster::Access;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps,
};
use kube::CustomResourceExt;
use lab::ResourceType;

/// What every cluster gets installed.
pub fn custom_resources() -> Vec<CustomResourceDefinition> {
    vec![
        probe::agent::Agent::crd(),
        probe::backend::Backend::crd(),
        probe::bulletin::Bulletin::crd(),
        probe::cases::Backup::crd(),
        probe::cases::Curfew::crd(),
        probe::cases::Device::crd(),
        probe::cases::Route::crd(),
        probe::fleet::Fleet::crd(),
        probe::fleet::Member::crd(),
        probe::fleet::PropagatedVersion::crd(),
        probe::kinds::TypeConfig::crd(),
        probe::mirror::Mirror::crd(),
        probe::pool::Pool::crd(),
        probe::site::Site::crd(),
        newer_tenant(),
    ]
}

/// The Tenant as a later release defines it, with a field that the probe's type lacks.
fn newer_tenant() -> CustomResourceDefinition {
    let mut definition = probe::tenant::Tenant::crd();
    let schema =
        definition.spec.versions[0].schema.as_mut().and_then(|it| it.open_api_v3_schema.as_mut());
    let spec = schema.and_then(|it| it.properties.as_mut()?.get_mut("spec")?.properties.as_mut());
    let description = Some("How long the customer's data is kept after it leaves.".to_owned());
    let retention =
        JSONSchemaProps { type_: Some("string".into()), description, ..JSONSchemaProps::default() };
    spec.expect("a Tenant has a spec").insert("retention".into(), retention);
    definition
}

/// The same, as JSON.
pub fn definitions() -> Result<Vec<serde_json::Value>> {
    Ok(custom_resources().into_iter().map(serde_json::to_value).collect::<Result<_, _>>()?)
}

/// Installs them, and waits until they are served.
pub async fn install_resources(access: &Access) -> Result<()> {
    lab::install_crds(access, &definitions()?)
        .await
        .context("cannot install the course's custom resources")
}

/// The kinds on which a run may leave a finalizer.
pub(crate) static FINALIZED: LazyLock<Vec<ResourceType>> = LazyLock::new(|| {
    let ours =
        custom_resources().into_iter().map(|CustomResourceDefinition { spec, .. }| ResourceType {
            group: spec.group.into(),
            version: spec.versions[0].name.clone().into(),
            plural: spec.names.plural.into(),
            namespaced: true,
        });
    ours.chain([ResourceType::v1("", "configmaps"), ResourceType::v1("", "pods")]).collect()
});
