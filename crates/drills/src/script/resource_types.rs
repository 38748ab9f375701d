//! Conversions between kube's typed resources and the untyped JSON and resource types that `lab`
//! (the test harness) uses, and builders for small objects.

use std::any::TypeId;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, api::ObjectMeta, core::ClusterResourceScope};
use lab::ResourceType;
use proxy::Filter;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A Kubernetes resource with a static Rust type.
pub trait TypedResource:
    Resource<DynamicType = (), Scope: 'static> + Clone + Serialize + DeserializeOwned + 'static
{
}

impl<K> TypedResource for K where
    K: Resource<DynamicType = (), Scope: 'static> + Clone + Serialize + DeserializeOwned + 'static
{
}

/// Metadata with a name and labels.
pub fn meta(name: &str, labels: &[(&str, &str)]) -> ObjectMeta {
    let labels = labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    ObjectMeta {
        name: Some(name.to_owned()),
        // Applying an empty map would take ownership of the field, and the learner's program would
        // then get a conflict when it applied a label.
        labels: (labels.len() > 0).then(|| labels.collect()),
        ..ObjectMeta::default()
    }
}

/// A ConfigMap with a single entry.
pub fn config_map_with(name: &str, labels: &[(&str, &str)], key: &str, value: String) -> ConfigMap {
    let data = Some([(key.to_owned(), value)].into());
    ConfigMap { metadata: meta(name, labels), data, ..ConfigMap::default() }
}

pub fn resource_type_of<K: TypedResource>() -> ResourceType {
    ResourceType {
        group: K::group(&()),
        version: K::version(&()),
        plural: K::plural(&()),
        namespaced: TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>(),
    }
}

/// Matches the requests about objects of kind `K` that the learner's program sends.
pub fn requests_for<K: TypedResource>() -> Filter {
    resource_type_of::<K>().filter()
}

/// Deserializes an object. Always use this function: serde generates separate code for each input
/// type (text, `Value`, `&Value`), and each copy for a Pod adds seconds to the build.
pub fn from_json<T: DeserializeOwned>(object: &Value) -> serde_json::Result<T> {
    T::deserialize(object)
}
