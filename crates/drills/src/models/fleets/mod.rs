//! Test support for Fleets. A Fleet is a custom resource in a host cluster. The probe (the
//! learner's controller) copies its template, a ConfigMap, into the other (*member*) clusters that
//! its placements name.

mod generator;
mod model;
mod scenes;

pub use self::{model::*, scenes::*};
pub use generator::*;
