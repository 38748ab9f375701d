//! One module for each resource that the exercises work on, and a few of shared helpers.
//!
//! A resource's [model](explore::sweep::Model) is the desired state and the invariants by which the
//! checker judges the probe (the learner's program). Its *workloads* are series of user actions,
//! which a *sweep* repeats with a fault at each request in turn. Its helpers create and edit
//! objects for scripted tests (*scenes*), which use the same model.

pub mod agents;
pub mod backends;
pub mod bulletins;
pub mod conditions;
pub mod edges;
pub mod fleets;
pub mod input_copies;
mod input_edits;
pub mod inputs;
pub mod listing;
pub mod mirrors;
pub mod nodes;
pub mod other_writers;
pub mod owners;
pub mod pools;
pub mod quotas;
pub mod roster;
pub mod sites;
pub mod volumes;
