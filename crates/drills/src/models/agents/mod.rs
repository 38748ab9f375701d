//! Agents. The probe keeps a DaemonSet for each, and reports the rollout in three conditions.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
