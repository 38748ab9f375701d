//! Stands between a probe and a real API server, records what passes, and injects faults.
//!
//! It knows Kubernetes' HTTP and no exercise. It may delay, cut or refuse, but within a stream
//! that continues it never drops or reorders an event.
//!
//! A fault is data: a [`Recipe`] with a [`Trigger`] and an [`Action`].
//!
//! ```
//! use proxy::{Action, Filter, Recipe};
//!
//! let recipe = Recipe::new(Action::LoseReply, Filter::resource("", "pods").writes()).nth(2);
//! let saved = serde_json::to_string(&recipe)?;
//! let again: Recipe = serde_json::from_str(&saved)?;
//! assert_eq!(again.to_string(), "destroy the reply to number 2 of the writes for pods");
//! # anyhow::Ok(())
//! ```

mod action;
mod door;
mod exchange;
mod faults;
mod filter;
mod frames;
mod narrowing;
mod protobuf;
mod recipe;
mod redaction;
mod request;
mod response;
mod server;
mod shared;
mod snapshot;
mod watches;

pub use action::{Action, Interruption, Outage, Refusal};
pub use door::Door;
pub use faults::Fault;
pub use filter::Filter;
pub use recipe::{Recipe, Trigger};
pub use redaction::{for_the_trace, is_secret};
pub use server::Proxy;
