//! The clusters in which a hunt runs its scenario. The hunt creates each, and it ends with the hunt.

mod cleanup;
mod instance;
mod pool;
mod restore;

pub use self::{
    instance::{ClusterConfig, HuntCluster},
    pool::{ClusterPool, Reservation},
    restore::ObjectKey,
};
