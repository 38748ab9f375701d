//! What passes between an instructor and a class: the handout, the submissions and the grades.
//!
//! A student's code is built and run only in the `sandbox`. `docs/grading.md` is the manual.

mod compiler;
mod grade;
mod gradescope;
mod handout;
mod packing;
mod rubric;
mod sandbox;
mod settings;
mod submit;

pub use grade::{Options, grade};
pub use gradescope::gradescope;
pub use handout::handout;
pub use submit::submit;
