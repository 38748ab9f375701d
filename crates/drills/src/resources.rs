//! The CustomResourceDefinitions that the course's exercises use, and their installation. Their
//! Rust types are in `probe`, the library that learners' programs link.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use cluster::Access;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps,
};
use kube::CustomResourceExt;
use lab::ResourceType;

/// The CRDs that are installed in every cluster.
pub fn custom_resources() -> Vec<CustomResourceDefinition> {
    vec![
        probe::agent::Agent::crd(),
        probe::backend::Backend::crd(),
        probe::bulletin::Bulletin::crd(),
        probe::cases::Backup::crd(),
        probe::cases::Curfew::crd(),
        probe::cases::Device::crd(),
        probe::cases::Route::crd(),
        probe::cloud::Volume::crd(),
        probe::fleet::Fleet::crd(),
        probe::fleet::Member::crd(),
        probe::fleet::PropagatedVersion::crd(),
        probe::kinds::TypeConfig::crd(),
        probe::mirror::Mirror::crd(),
        probe::pool::Pool::crd(),
        probe::quota::Quota::crd(),
        probe::quota::Runner::crd(),
        probe::site::Site::crd(),
        newer_tenant(),
    ]
}

/// The Tenant CRD with an extra field that the Rust type used by learners lacks, as if from a newer
/// release.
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

/// [`custom_resources`], as JSON.
pub fn definitions() -> Result<Vec<serde_json::Value>> {
    Ok(custom_resources().into_iter().map(serde_json::to_value).collect::<Result<_, _>>()?)
}

/// Installs the CRDs, and waits until the API server serves them.
pub async fn install_resources(access: &Access) -> Result<()> {
    lab::install_crds(access, &definitions()?)
        .await
        .context("cannot install the course's custom resources")
}

/// The resource types on which a test run may leave finalizers, which cleanup must remove.
pub(crate) static TYPES_WITH_FINALIZERS: LazyLock<Vec<ResourceType>> = LazyLock::new(|| {
    let ours =
        custom_resources().into_iter().map(|CustomResourceDefinition { spec, .. }| ResourceType {
            group: spec.group.into(),
            version: spec.versions[0].name.clone().into(),
            plural: spec.names.plural.into(),
            namespaced: true,
        });
    ours.chain([ResourceType::v1("", "configmaps"), ResourceType::v1("", "pods")]).collect()
});
