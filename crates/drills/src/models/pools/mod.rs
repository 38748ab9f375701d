//! Pools. Like a ReplicaSet, a Pool asks for a number of Pods, which the probe creates and deletes.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
