//! Builds the programs of exercises with cargo. All builds share the course's `target` folder, so
//! they reuse the dependencies that were compiled for the `workbook` program itself.

mod cache;
mod cargo;
mod clock;
mod libraries;

pub use self::{
    cache::{build_all_cached, build_cached},
    cargo::{BuildOutcome, build, build_learner_crate, cargo},
    clock::clock_library,
    libraries::libraries,
};
