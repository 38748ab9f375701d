//! The results of a hunt, and the files that hold them.

mod folder;
mod junit;
mod keeping;
mod pages;
mod results;

pub use keeping::Replay;
pub use results::{Ending, Finding, Report};

#[cfg(test)]
mod tests;
