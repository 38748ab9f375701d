//! The course on disk, the builds of its programs, and a check with its report.
//!
//! The learner's commands, grading and the suites all reach a verdict through one [`Checker`].

pub mod blanks;
pub mod builds;
pub mod carried;
mod checker;
pub mod clusters;
pub mod contents;
pub mod deals;
mod exit;
mod layout;
pub mod notes;
mod probe;
pub mod report;
pub mod shipped;
pub mod sources;
pub mod space;
pub mod starter_edits;
pub mod traces;

pub use checker::{Checker, random_seed};
pub use clusters::On;
pub use exit::Exit;
pub use layout::{Course, Exercise, SEALED_HINT};
pub use probe::Probe;
