//! Reads a grade book that was exported from Canvas or Moodle, two learning management systems, and
//! fills the grades into it.

mod export;
mod filling;
mod worksheet;

pub use self::{
    export::{Gradebook, title_without_id},
    filling::fill,
};
