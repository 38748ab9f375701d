//! Test support for Pools. A Pool is a custom resource that, like a ReplicaSet, asks for a number
//! of Pods, which the probe (the learner's controller) creates and deletes.

mod generator;
mod model;
mod scenes;

pub use self::{model::*, scenes::*};
pub use generator::*;
