//! Test support for Sites, the custom resource of the course's final project. A Site asks for a
//! number of Pods, and for a *page*: a copy of its content ConfigMap in a second, public namespace.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
