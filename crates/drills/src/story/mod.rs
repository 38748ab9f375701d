//! The words that a drill is written in: the [`lab`]'s own, and typed calls on top of them.
//!
//! A drill imports them all, with `use crate::story::*`.
//!
//! | trait or module | a drill uses it to |
//! |---|---|
//! | [`Typed`] | create, edit, delete and read objects, past the proxy |
//! | [`Writes`] | see what the probe wrote, and say what it must never write |
//! | [`Faults`], [`Watches`] | interfere with the probe's requests, and with its watches |
//! | [`Members`] | describe the members of a fleet, and cut the probe off from them |
//! | [`outages`] | refuse the list and the watch that fill a cache |
//! | [`chances`] | wait for what a correct probe need not do |
#![expect(async_fn_in_trait, reason = "a drill stays on one thread")]

pub mod chances;
mod faults;
mod members;
mod objects;
pub mod outages;
mod subject;
mod watches;
mod words;
mod writes;

pub use explore::{
    Kind as FaultKind,
    faults::INTERNAL_ERROR,
    is_owned_by, is_terminating,
    sweep::{
        Change, ConcurrentChange, KeyInvariant, Locator, Model, Operation, Step, Sweep, View,
        Workload,
    },
};
pub use faults::Faults;
pub use lab::{
    Grant, InjectedFault, Invariant, InvariantId, Lab, Mismatch, NamespaceClient, Outcome,
    Progress, RUN_LABEL, Requirement, RequirementTest, Rule, Stop, Topology, done_or,
};
pub use members::{Members, enrol};
pub use objects::Typed;
pub(crate) use subject::typed;
pub use subject::{Subject, kind_of, meta, requests_for};
pub use trace::history::{Effect, Write};
pub use watches::Watches;
pub use words::{has_data, has_field, same_data, some_of};
pub use writes::Writes;

pub use crate::drill::Drill;

pub const MIRRORS: Grant = Grant::within_namespace("lab.example", "mirrors");
