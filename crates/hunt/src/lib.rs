//! Finds races in any Kubernetes controller, with no specification of it. A hunt runs the
//! controller through a scenario (a kuttl test case) once for each plan (a list of faults to
//! inject). Each run must end in the same state as the reference runs, which have no fault and give
//! the baseline. A failure that repeats is reported as a finding.
//!
//! ```text
//! scenario ─► reference runs ─► baseline and plans ─► a run for each plan ─► confirm ─► findings
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `scenario` | Reads the workload: a kuttl test case and its `hunt.toml` |
//! | `environment`, `clusters` | Start the clusters, and record the reference runs |
//! | `run` | Runs the scenario once, under a plan from [`explore`] or with none |
//! | `state`, `oracle` | Mask what differs between any two runs, and compare the rest |
//! | `search`, `tester` | Try every plan, with its control runs and its confirmations |
//! | `report`, `secrets` | Save the findings, with secret values redacted |
//!
//! A control run makes a fault's change to an object with no race, to show the right outcome.
//!
//! This crate knows no exercise of the course. `docs/hunting.md` is its manual.

mod catalog;
#[cfg(test)]
mod chainsaw_comparison;
mod clusters;
mod environment;
mod fault_free;
mod oracle;
mod progress;
mod report;
mod run;
mod scenario;
mod search;
mod secrets;
mod state;
mod tester;

pub use explore::{Difference, Kind, Plan, Topic};
pub use report::{Chapter, Finding, Report};
pub use scenario::{Scenario, duration};
pub use search::{Options, hunt};
