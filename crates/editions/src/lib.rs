//! Copies of the course: whole, as a handout, or sealed. And the way from one copy to a later one.
//!
//! A copy is a [`Tree`] of files in memory, so the same cut serves a new handout and an update.

mod cutting;
mod manifest;
mod record;
mod sealing;
mod tree;
mod update;

pub use cutting::cut;
pub use record::{Edition, Record};
pub use tree::{Packed, Tree};
pub use update::{Updated, update};
