//! The record of one run, and its timelines.
//!
//! The proxy, the probe's output and the drill all append [`Event`]s to one [`Recorder`]. A
//! finished [`Trace`] holds the verdict and the findings too, so it renders without a cluster.
//! [`history`] works out from the events what became of each object, and who did it.
//!
//! ```
//! use trace::{Recorder, Request, Rows, Verb, What};
//!
//! let recorder = Recorder::default();
//! let (who, resource) = ("probe".to_owned(), "pods".to_owned());
//! let list = Request { who, verb: Verb::List, resource, ..Request::default() };
//! let id = recorder.record(What::Request(list));
//! let row = recorder.read(|events| Rows::default().next(events, id));
//! assert_eq!(row.unwrap().text, "LIST pods");
//! ```

mod details;
mod event;
mod fields;
mod file;
mod fold;
pub mod history;
pub mod html;
mod knowledge;
mod recorder;
mod rows;
mod schedules;
mod selectors;
pub mod svg;
pub mod terminal;
pub mod text;
mod topic;
mod traffic;
mod versions;

pub use details::Details;
pub use event::{Event, Finding, Mark, Promise, Warning, What};
pub use file::{FORMAT, Header, INCONCLUSIVE, Trace, Verdict};
pub use fold::{Fold, Line, Scene, scenes, summarise_set_up, whole_scenes};
pub use recorder::Recorder;
pub use rows::{Lane, Row, Rows, request_at, time_in_scene};
pub use topic::{Sieve, Topic};
pub use traffic::{Change, EventId, HOST, PodAction, Reply, Request, Seen, Verb};
