//! The cluster's state in a form in which two test runs of a controller can be compared.
//!
//! A [`Mask`] hides what differs between any two runs, such as UIDs, times and generated names. It
//! turns an [`explore::ClusterState`] into a [`Snapshot`].

mod aliases;
mod fields;
mod mask;
mod snapshot;

pub use aliases::{matches_pattern, unmasked_parts};
pub use fields::{Ignored, differences_between};
use lab::{RUN_LABEL, name_of};
pub use mask::{Mask, is_built_in};
use serde_json::Value;
pub use snapshot::{Counts, Key, Snapshot};

/// Whether `namespace` holds the Pods and controllers that are part of a kind cluster.
pub fn is_system_namespace(namespace: &str) -> bool {
    namespace.starts_with("kube-") || namespace == "local-path-storage"
}

/// Whether the cluster or the lab (the test environment) creates `object` for every run, whatever
/// the controller does.
pub fn is_infrastructure(object: &Value) -> bool {
    let owner = &object["metadata"]["ownerReferences"][0];
    let named = (explore::text(&object["kind"]), name_of(object));
    matches!(named, ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
        || (owner["kind"] == "Namespace" && explore::text(&owner["name"]).starts_with("lab-"))
        || object["metadata"]["labels"][RUN_LABEL].is_string()
}

#[cfg(test)]
mod tests;
