//! Between Rust's types for objects and the lab's kinds.

use std::any::TypeId;

use kube::{Resource, api::ObjectMeta, core::ClusterResourceScope};
use lab::ResourceType;
use proxy::Filter;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A kind of object that drills work on.
pub trait Subject:
    Resource<DynamicType = (), Scope: 'static> + Clone + Serialize + DeserializeOwned + 'static
{
}

impl<K> Subject for K where
    K: Resource<DynamicType = (), Scope: 'static> + Clone + Serialize + DeserializeOwned + 'static
{
}

/// Metadata with a name and labels.
pub fn meta(name: &str, labels: &[(&str, &str)]) -> ObjectMeta {
    let labels = labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    ObjectMeta {
        name: Some(name.to_owned()),
        // To send an empty map would claim it, and make a probe's apply of a label conflict.
        labels: (labels.len() > 0).then(|| labels.collect()),
        ..ObjectMeta::default()
    }
}

pub fn kind_of<K: Subject>() -> ResourceType {
    ResourceType {
        group: K::group(&()),
        version: K::version(&()),
        plural: K::plural(&()),
        namespaced: TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>(),
    }
}

/// The probe's requests about objects of kind `K`.
pub fn requests_for<K: Subject>() -> Filter {
    kind_of::<K>().filter()
}

/// Read a type in this way and no other. serde compiles a kind's reader anew for text, for a `Value`
/// and for a `&Value`, and a Pod's takes seconds of a learner's first build.
pub(crate) fn typed<T: DeserializeOwned>(object: &Value) -> serde_json::Result<T> {
    T::deserialize(object)
}
