//! The Quota and the Runner, custom resources invented for the course's exercises. A Runner is a
//! machine for CI jobs, which starts only when its Quota grants it CPUs.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// ANCHOR: resource
/// Asks a Quota for CPUs.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, KubeSchema)]
#[kube(group = "lab.example", version = "v1", kind = "Runner", namespaced)]
pub struct RunnerSpec {
    /// The name of the Quota. It cannot be changed.
    #[x_kube(validation = "self == oldSelf")]
    pub quota: String,
    pub cpus: u32,
}

/// The CPUs that some Runners share.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(group = "lab.example", version = "v1", kind = "Quota", plural = "quotas", namespaced)]
#[kube(status = "QuotaStatus")]
pub struct QuotaSpec {
    pub cpus: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct QuotaStatus {
    /// The CPUs that each Runner may use, by its name. A Runner with no entry is waiting.
    #[serde(default)]
    pub granted: BTreeMap<String, u32>,
}
// ANCHOR_END: resource

impl Quota {
    /// A copy of `status.granted`, which is empty if there is no status.
    pub fn granted(&self) -> BTreeMap<String, u32> {
        self.status.clone().unwrap_or_default().granted
    }
}
