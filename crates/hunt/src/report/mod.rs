//! The results of a hunt, and the files that hold them: JSON, JUnit XML, pages, plans and traces.

mod folder;
mod junit;
mod pages;
mod results;
mod updating;

pub use results::{Chapter, Ending, Finding, Report};
pub use updating::{ChapterLookup, ReplayCommand};

#[cfg(test)]
mod tests;
