//! Systematic fault injection for Kubernetes controllers: record a run with no fault, derive a plan
//! (a list of faults) for each thing that could have gone wrong in it, and run the controller under
//! each plan.
//!
//! | Module | Job |
//! |---|---|
//! | [`faults`] | One file for each kind of fault: where it applies, and how it is injected |
//! | [`Plan`] | A list of faults, as data |
//! | [`FaultFreeRun`] | The recorded requests from which plans are derived |
//! | [`Run`], [`Injection`] | What a fault needs from a run, and the state of a plan within one |
//! | [`confirm`] | Repeats a plan, to tell a bug from an accident |
//! | [`sweep`] | Runs many plans under one controller process, and judges them by a model |
//!
//! Runs are isolated from each other in one of two ways. A [`sweep`] gives each plan its own name
//! prefix, and its model states what the controller must achieve. The `hunt` crate gives each plan
//! its own namespace or cluster, and compares the result with fault-free runs. Both implement
//! [`Run`], so every kind of fault works in both. This crate knows no exercise and no test format.
#![expect(async_fn_in_trait, reason = "all runs share one thread")]

pub mod confirm;
mod derive;
pub mod faults;
mod injection;
mod injector;
mod likeness;
mod pairs;
mod plan;
mod priority;
mod recorded;
mod run;
mod selector;
mod state;
pub mod sweep;
mod violation;

pub use derive::{Derived, derive, stable_names};
pub use faults::{Control, Fault, Kind, Timing, Tolerance};
pub use injection::Injection;
pub use injector::SideEffects;
pub use pairs::derive_pairs;
pub use plan::{Plan, PlannedFault, file_name_of, stable_hash};
pub use priority::derive_by_priority;
pub use recorded::{FaultFreeRun, RecordedStep, Traffic, is_bookkeeping};
pub use run::Run;
pub use selector::{NAMESPACE, RequestSelector};
pub use state::{ClusterState, Moment, TrackedObject, is_owned_by, is_terminating, text};
pub use violation::{Code, Difference, Symptom, Topic, Violation};
