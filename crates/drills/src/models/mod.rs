//! One module for each resource that the exercises work on.
//!
//! A module has the resource's [models](explore::sweep::Model), which define the wanted state and the invariants, and the
//! workloads that a sweep runs. It also has the helpers with which scripted scenes create and edit
//! such objects. Scenes and sweeps judge the probe by the same model.

pub mod agents;
pub mod backends;
pub mod bulletins;
pub mod conditions;
pub mod fleets;
pub mod input_copies;
pub mod inputs;
pub mod listing;
pub mod mirrors;
pub mod nodes;
pub mod other_writers;
pub mod owners;
pub mod pools;
pub mod roster;
pub mod sites;
