//! The TypeConfig, a custom resource invented for the course's exercises. It names a kind whose
//! objects the learner's controller must copy from the main cluster to other clusters.

use kube::{
    Api, Client, CustomResource, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The label that every copy carries, and so also the label selector for copies.
pub const COPIES: &str = "lab.example/copied";

// ANCHOR: resource
/// Asks for the objects of one kind to be copied.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(group = "lab.example", version = "v1", kind = "TypeConfig", namespaced)]
pub struct TypeConfigSpec {
    /// Empty for the core kinds.
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    /// False for a kind whose objects belong to the whole cluster.
    pub namespaced: bool,
}
// ANCHOR_END: resource

impl TypeConfig {
    /// The kind that it names, in the form that kube takes for objects that have no Rust type.
    pub fn resource(&self) -> ApiResource {
        let TypeConfigSpec { group, version, kind, plural, .. } = &self.spec;
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
    }

    /// The objects of that kind in one cluster: in the client's namespace, if they have one.
    pub fn api(&self, client: &Client) -> Api<DynamicObject> {
        match self.spec.namespaced {
            true => Api::default_namespaced_with(client.clone(), &self.resource()),
            false => Api::all_with(client.clone(), &self.resource()),
        }
    }

    /// The copy of `source`: its name, its labels and [`COPIES`], and its fields but the status.
    pub fn copy_of(&self, source: &DynamicObject) -> DynamicObject {
        let mut copy =
            DynamicObject::new(&source.name_any(), &self.resource()).data(source.data.clone());
        copy.data.as_object_mut().map(|fields| fields.remove("status"));
        copy.labels_mut().extend(source.labels().clone());
        copy.labels_mut().insert(COPIES.to_owned(), "true".to_owned());
        copy
    }
}
