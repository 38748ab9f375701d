//! Test support for Bulletins, custom resources that each name a source ConfigMap. For each
//! generation of a Bulletin, the probe (the learner's controller) creates one copy of the source,
//! an *edition*, names that edition in the status, and deletes the previous one.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
