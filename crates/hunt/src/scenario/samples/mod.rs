//! Samples: the example custom resources of a project, from which a hunt makes its own workloads.

mod action;
mod edits;
mod reading;
mod sample;
#[cfg(test)]
mod tests;

pub use self::{
    action::{SampleAction, SampleId, SampleStep},
    edits::edits_of,
    reading::read,
    sample::{Sample, survey},
};
