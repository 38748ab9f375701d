//! Fleets. A Fleet is in the host cluster, and the probe copies its template, a ConfigMap, into the
//! member clusters that its placements name.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
