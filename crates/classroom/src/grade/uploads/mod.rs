//! Turns the files that students submitted into the work to grade, and finds out who gets the grade
//! for it.

pub mod code;
pub mod deadline;
mod fingerprint;
mod misplaced;
pub mod recipients;
mod starters;
mod upload;

pub use self::{
    code::Code,
    fingerprint::Fingerprint,
    recipients::Recipient,
    upload::{Upload, UploadReader},
};
