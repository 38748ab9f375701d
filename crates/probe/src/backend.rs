//! The Backend, a custom resource invented for the course's exercises. Its schema allows any string
//! as the address, so the API server can store a Backend that this Rust type cannot decode.

use std::net::SocketAddr;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// ANCHOR: resource
/// One server that a load balancer should send traffic to.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(group = "lab.example", version = "v1", kind = "Backend", namespaced)]
pub struct BackendSpec {
    /// Where the server listens, such as `10.0.0.7:80`.
    pub address: SocketAddr,
}
// ANCHOR_END: resource
