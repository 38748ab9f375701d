//! Finds bugs in any Kubernetes controller, with no specification of it. A hunt takes the controller
//! through a workload once for each plan of injected faults. Each run must end in the same state as
//! the reference runs, which have no fault and give the baseline. A failure that repeats is reported
//! as a finding.
//!
//! ```text
//! samples ─► checks with no fault ─┐
//!         a kuttl or Chainsaw test ┴► reference runs ─► plans ─► runs ─► confirm ─► shrink ─► findings
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `scenario`, `plan` | Read the user's folder, and a saved plan |
//! | `environment`, `survey`, `clusters`, `network` | Start the clusters, and connect the controller to them |
//! | `run` | Runs a workload once, under faults from [`explore`] or with none |
//! | `state`, `oracle` | Mask what differs between any two runs, and compare the rest |
//! | `checker`, `lifecycle` | Check a project's samples with no fault, and make workloads of them |
//! | `reference`, `tester`, `trial`, `plan_result`, `shrink` | Judge one plan, confirm its failure, and make it smaller |
//! | `search`, `campaign` | Work through all the plans |
//! | `report`, `saved`, `secrets` | Save the findings, with secret values redacted |
//!
//! A control run makes a fault's change to an object with no race, to show the right outcome.
//!
//! This crate knows no exercise of the course. `docs/hunting.md` is its manual.

mod campaign;
mod catalog;
#[cfg(test)]
mod chainsaw_comparison;
mod checker;
mod clusters;
mod environment;
mod fault_free;
mod lifecycle;
mod network;
mod once_map;
mod oracle;
mod plan;
mod plan_result;
mod progress;
mod reference;
mod report;
mod run;
mod saved;
mod scenario;
mod search;
mod secrets;
mod shrink;
mod state;
mod survey;
mod tester;
mod trial;

pub use explore::{Difference, Kind, Topic};
pub use network::{ENTER_COMMAND, enter as enter_private_network};
pub use plan::Plan;
pub use report::{Chapter, Finding, Report};
pub use scenario::{Scenario, duration};
pub use search::{Options, hunt};
