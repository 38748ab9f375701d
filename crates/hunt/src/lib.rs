//! Finds races in any controller: it watches runs with no fault, spoils each step of them in
//! turn, and compares.
//!
//! ```text
//! scenario ─► references ─► plans ─► one run for each ─► compare ─► replay ─► findings
//! ```
//!
//! It knows no exercise. `docs/hunting.md` is its manual.

mod catalog;
mod derive;
mod grounds;
mod judge;
mod plan;
mod progress;
mod references;
mod report;
mod run;
mod scenario;
mod search;
mod secrets;
mod state;
mod trial;
mod vetting;

pub use plan::{Kind, Plan};
pub use report::{Finding, Report};
pub use scenario::{Scenario, duration};
pub use search::{Options, hunt};
pub use state::Difference;
