//! The record of one run, and its timelines.
//!
//! The proxy, the probe's output and the drill all append [`Event`]s to one [`Recorder`]. A
//! finished [`Trace`] holds the verdict and the findings too, so it renders without a cluster.

mod details;
mod event;
mod file;
mod fold;
pub mod html;
mod recorder;
mod rows;
pub mod svg;
pub mod terminal;
pub mod text;

pub use details::Details;
pub use event::{Change, Event, EventId, Finding, HOST, Mark, Promise, Reply, Request, Verb, What};
pub use file::{FORMAT, Header, Trace, Verdict};
pub use fold::{Line, Scene, scenes, summarise_set_up, whole_scenes};
pub use recorder::Recorder;
pub use rows::{Lane, Row, Rows, time_in_scene};
