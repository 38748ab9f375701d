//! The learner's loop round a check: where they stand, and the ways to get unstuck.
//!
//! Only `watch` calls cargo, so the rest work while a manifest is broken.

pub mod doctor;
mod footer;
pub mod hints;
mod keys;
pub mod overview;
pub mod progress;
pub mod reset;
pub mod solution;
pub mod watch;
