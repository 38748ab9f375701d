//! The Mirror: a custom resource that keeps a copy of the ConfigMap it names.

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{CustomResource, ResourceExt, api::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The label that every copy carries, and so also the label selector for copies. Its value is
/// the name of the Mirror.
pub const COPIES: &str = "lab.example/mirror";

// ANCHOR: resource
/// Asks for a copy of one ConfigMap.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(group = "lab.example", version = "v1", kind = "Mirror", namespaced)]
#[kube(status = "MirrorStatus")]
pub struct MirrorSpec {
    /// The name of the ConfigMap to copy, in the Mirror's own namespace.
    pub source: String,
}

/// What the controller last made of a Mirror.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MirrorStatus {
    /// The `metadata.generation` of the Mirror that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// One word for how the Mirror stands, such as `Copied`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// A sentence for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
// ANCHOR_END: resource

impl Mirror {
    /// The name of this Mirror's copy.
    pub fn copy_name(&self) -> String {
        format!("{}-copy", self.name_any())
    }

    /// The copy that this Mirror wants, given its source. It has no owner reference.
    pub fn copy_of(&self, source: &ConfigMap) -> ConfigMap {
        ConfigMap {
            metadata: ObjectMeta {
                name: Some(self.copy_name()),
                labels: Some([(COPIES.to_owned(), self.name_any())].into()),
                ..ObjectMeta::default()
            },
            data: source.data.clone(),
            ..ConfigMap::default()
        }
    }
}

/// The name of the Mirror that `copy` was made for, if it is a copy.
pub fn mirror_of(copy: &ConfigMap) -> Option<&str> {
    copy.labels().get(COPIES).map(String::as_str)
}
