//! Reads the course from disk, builds the programs of its exercises, and checks them.
//!
//! The course is a folder of numbered exercises. In each, the learner edits a small Kubernetes
//! client, the *probe*, beginning from the *starter* that ships with the exercise. Each exercise
//! has a *drill*, a scripted test that runs the probe against a real API server and injects faults.
//! A run is recorded as a *trace*, which holds the verdict and the *findings* (what went wrong).
//!
//! - [`Course`] and [`Exercise`] describe the folder.
//! - [`Checker`] builds a [`Probe`] and runs its drill. Learners, grading and tests all use it.
//! - [`report`] formats the result, and [`traces`] saves it.
//! - [`notes`] reads the learner's answers to an exercise's three questions.

pub mod blanks;
pub mod builds;
pub mod bundled;
mod checker;
pub mod clusters;
pub mod contents;
pub mod deals;
pub mod disk_space;
mod exit;
pub mod files;
mod layout;
mod multiple_choice;
pub mod notes;
mod probe;
pub mod questions;
pub mod report;
pub mod shipped;
pub mod sources;

pub mod starter_edits;
pub mod traces;

pub use checker::{Checker, random_seed};
pub use clusters::ClusterOption;
pub use exit::Exit;
pub use layout::{Course, Exercise, ExerciseConfig, SEALED_HINT};
pub use multiple_choice::{AnswerChoice, MultipleChoice};
pub use probe::Probe;
