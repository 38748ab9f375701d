//! The results of a hunt, a search for a controller's bugs by fault injection, and the files that
//! hold them: JSON, JUnit XML, HTML pages, plans (lists of faults) and traces (records of runs).

mod alignment;
mod finding_page;
mod folder;
mod index_page;
mod junit;
mod results;
mod updating;

pub use results::{Chapter, Ending, Finding, Report};
pub use updating::{ChapterLookup, ReplayCommand};

#[cfg(test)]
mod tests;
