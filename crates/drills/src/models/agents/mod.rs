//! Test support for Agents, custom resources that each name an image. The probe (the learner's
//! controller) keeps a DaemonSet for each Agent, and reports the rollout in three conditions.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
