//! All that an exercise links from the workbook: the subjects that the chapters work on, the
//! settings that a drill hands to a probe, and the marks that a probe answers with.
//!
//! This is plumbing. Nothing here lists, watches, caches, waits or retries, because those are
//! the lessons.

pub mod agent;
pub mod backend;
pub mod bulletin;
pub mod cases;
pub mod far;
pub mod fleet;
pub mod kinds;
pub mod log;
pub mod marks;
pub mod mirror;
pub mod pool;
pub mod roster;
pub mod settings;
pub mod site;
pub mod tenant;

/// The field manager under which the helpers in this crate apply objects.
pub const MANAGER: &str = "probe";
