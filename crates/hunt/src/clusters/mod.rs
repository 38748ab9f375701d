//! The clusters in which a hunt runs a controller many times with injected faults. The hunt creates
//! each cluster, and none outlives the hunt.

mod cleanup;
mod instance;
mod pool;
mod restore;

pub use self::{
    instance::{ClusterConfig, HuntCluster},
    pool::{ClusterPool, Reservation},
    restore::ObjectKey,
};
