//! The results of a hunt, and the files that hold them.

mod junit;
mod keeping;
mod pages;
mod results;

pub use results::{Ending, Finding, Report};
