//! Makes editions of the course, and updates a copy of the course to a later release.
//!
//! An [`Edition`] is the full course, a *handout* for students without the solutions, or a *sealed*
//! handout whose book and hints also hide the answers. [`make_edition`] and [`update`] both work on
//! a [`FileTree`] in memory, so an update leaves out exactly what a new handout would.

mod course_info;
mod edition;
mod file_tree;
mod manifest;
mod markdown;
mod sealing;
mod update;

pub use course_info::{CourseInfo, Edition};
pub use edition::make_edition;
pub use file_tree::{FileData, FileTree};
pub use update::{UpdateSummary, update};
