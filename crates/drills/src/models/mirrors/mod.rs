//! Mirrors. A Mirror names a source ConfigMap, and the probe keeps a copy of it. Each chapter adds to
//! that contract, so there are several models.

pub mod far_copies;
mod fixture;
mod model;
mod scenes;
mod workloads;

pub use self::{fixture::*, model::*, scenes::*, workloads::*};
