//! The commands for teaching the course to a class. `docs/grading.md` is their manual.
//!
//! - [`handout`] and [`unseal`] make the students' copy of the course, and later add the answers.
//! - [`deals`] gives each student their own bugs in the debugging exercises.
//! - [`submit`] packs a student's work.
//! - [`grade`], [`mark`] and [`gradescope`] grade it.
//!
//! The grader builds and runs students' code in a sandbox.

mod compiler;
mod deals;
mod grade;
mod gradescope;
mod handout;
mod instructor_files;
mod roster;
mod rubric;
mod sandbox;
mod settings;
mod sheet;
mod submit;
mod zips;

pub use deals::deals;
pub use grade::{Options, grade, mark};
pub use gradescope::gradescope;
pub use handout::{handout, unseal};
pub use submit::submit;
