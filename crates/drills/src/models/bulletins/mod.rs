//! Bulletins. For each generation of one, the probe creates one ConfigMap, an *edition*, with the
//! data of the Bulletin's source. It names that edition in the status, and deletes the one before.

mod model;
mod scenes;

pub use self::{model::*, scenes::*};
