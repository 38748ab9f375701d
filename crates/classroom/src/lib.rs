//! What passes between an instructor and a class: the handout, the submissions and the grades.
//!
//! A student's code is built and run only in the `sandbox`. `docs/grading.md` is the manual.

mod compiler;
mod deals;
mod grade;
mod gradescope;
mod handout;
mod own_files;
mod packing;
mod roster;
mod rubric;
mod sandbox;
mod settings;
mod sheet;
mod submit;

pub use deals::deals;
pub use grade::{Options, grade, mark};
pub use gradescope::gradescope;
pub use handout::{handout, unseal};
pub use submit::submit;
