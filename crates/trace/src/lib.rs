//! The record of one test run (a *trace*), and its timelines as text, SVG and HTML.
//!
//! A run has three actors: the *probe* is the program under test, the *drill* is the script that
//! tests it, and the API server is reached through a recording proxy. All append [`Event`]s to one
//! [`Recorder`]. A finished [`Trace`] also holds the verdict and the *findings* (what went wrong),
//! so it can be shown without a cluster. [`history`] works out from the events what happened to
//! each object, and who did it.
//!
//! ```
//! use trace::{Recorder, Request, RowBuilder, Verb, EventKind};
//!
//! let recorder = Recorder::default();
//! let (who, resource) = ("probe".to_owned(), "pods".to_owned());
//! let list = Request { who, verb: Verb::List, resource, ..Request::default() };
//! let id = recorder.record(EventKind::Request(list));
//! let row = recorder.read(|events| RowBuilder::default().next(events, id));
//! assert_eq!(row.unwrap().text, "LIST pods");
//! ```

mod details;
mod event;
mod fields;
mod file;

mod cache_lag;
mod cache_states;
pub mod history;
pub mod html;
mod recorder;
mod rows;
mod scenes;
mod schedules;
mod selectors;
pub mod svg;
pub mod terminal;
pub mod text;
mod topic;
mod traffic;
mod versions;

pub use details::Details;
pub use event::{Event, EventKind, Finding, Mark, RequirementResult, Warning};
pub use file::{FORMAT, Header, INCONCLUSIVE, Trace, Verdict};
pub use recorder::{Recorder, locked};
pub use rows::{Lane, Row, RowBuilder, request_at, time_in_scene};
pub use scenes::{FaultSpan, Fold, Line, Scene, scenes, summarise_set_up, unfolded_scenes};
pub use topic::{RowFilter, Topic};
pub use traffic::{
    CLOUD, DrillWrite, EventId, HOST, ObservedObject, PodAction, Reply, Request, Verb,
    WebhookAnswer, WebhookCall,
};
