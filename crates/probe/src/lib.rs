//! The library that the course's exercises use. A *probe* is the learner's program under test. This
//! crate gives a probe the resources that the exercises work on, the settings that the test script
//! passes to it, and a way to report its state to that script (`marks`).
//!
//! Nothing here lists, watches, caches, waits or retries, because the exercises teach those things.

pub mod agent;
pub mod backend;
pub mod bulletin;
pub mod cases;
pub mod cloud;
pub mod far;
pub mod fleet;
pub mod harness;
pub mod kinds;
pub mod log;
pub mod marks;
pub mod mirror;
pub mod pool;
pub mod quota;
pub mod roster;
pub mod settings;
pub mod site;
pub mod tenant;
pub mod webhook;

/// The field manager under which the helpers in this crate apply objects.
pub const MANAGER: &str = "probe";
