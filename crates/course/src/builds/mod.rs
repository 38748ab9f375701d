//! Builds probes with cargo, on the dependencies that the checker's own build left.

mod cargo;
mod libraries;
mod stage;

pub use self::{
    cargo::{Built, build, cargo, learners_crate},
    libraries::libraries,
    stage::{stage_all, staged},
};
