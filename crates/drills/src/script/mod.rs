//! Typed helpers on top of [`lab`], for writing drills. A drill is the checker's script that tests
//! the probe (the learner's program). It imports all of this with `use crate::script::*`.
//!
//! | Trait or module | A drill uses it to |
//! |---|---|
//! | [`TypedClient`] | create, edit, delete and read objects, bypassing the proxy |
//! | [`Writes`] | read the probe's writes, and forbid some |
//! | [`Faults`], [`Watches`] | inject faults into the probe's requests and watches |
//! | [`Members`] | register member clusters, and make them unreachable |
//! | [`outages`] | refuse the list and the watch that fill a cache |
//! | [`best_effort`] | wait for something that a correct probe need not do |
#![expect(async_fn_in_trait, reason = "a drill stays on one thread")]

pub mod best_effort;
mod faults;
mod members;
mod mismatches;
mod objects;
pub mod outages;
mod resource_types;
mod startup;
mod watches;
mod writes;

pub use explore::{
    Kind as FaultKind,
    faults::INTERNAL_ERROR,
    is_owned_by, is_terminating,
    sweep::{
        Change, ConcurrentChange, Edit, Generator, Model, ObjectLocator, Operation, OwnerInvariant,
        OwnerView, Step, Sweep, Workload,
    },
};
pub use faults::Faults;
pub use lab::{
    FindingType, Grant, InjectedFault, Invariant, InvariantId, Lab, Mismatch, NamespaceClient,
    Outcome, Progress, RUN_LABEL, Requirement, RequirementTest, Stop, Topology, succeed_if,
};
pub use members::{Members, register_member};
pub use mismatches::{has_data, has_field, same_data, summarize_names};
pub use objects::TypedClient;
pub use resource_types::{
    TypedResource, config_map_with, from_json, meta, requests_for, resource_type_of,
};
pub use startup::start_probe_and_time_it;
pub use trace::history::{Effect, Write};
pub use watches::Watches;
pub use writes::Writes;

pub use crate::drill::Drill;

/// Lets the probe read and write Mirrors, the custom resource that most exercises use.
pub const MIRRORS: Grant = Grant::within_namespace("lab.example", "mirrors");
