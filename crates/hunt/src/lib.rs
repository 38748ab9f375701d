//! Finds races in any controller, with no model of it. The oracle is the controller itself: a run
//! with a fault must end in the same state as runs with no fault.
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
//! It knows no exercise. `docs/hunting.md` is its manual.

mod catalog;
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
