//! What a run has made of the cluster, in a form that two runs can be compared in.
//!
//! A [`World`] has the objects as they are. A [`Lens`] masks what rightly differs from run to run,
//! and gives a [`Picture`].

mod aliases;
mod fields;
mod lens;
mod picture;
mod world;

pub use aliases::unmasked_parts;
pub use fields::{Ignored, RIVAL};
pub use lens::Lens;
pub use picture::{Difference, Key, Picture};
pub use world::{Life, World, is_kinds_own};

#[cfg(test)]
mod tests;
