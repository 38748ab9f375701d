//! A proxy between the program under test and a real Kubernetes API server. It records all traffic
//! in a [`trace::Recorder`], and injects faults.
//!
//! It may delay, break or reject a request, but it never drops or reorders events within a watch
//! that stays open, because a real server never does.
//!
//! A fault is described by a [`FaultRule`]: a [`Trigger`] that selects requests, and an [`Action`].
//! Start with [`Proxy`].
//!
//! ```
//! use proxy::{Action, Filter, FaultRule};
//!
//! let rule = FaultRule::new(Action::LoseReply, Filter::resource("", "pods").writes()).nth(2);
//! let saved = serde_json::to_string(&rule)?;
//! let again: FaultRule = serde_json::from_str(&saved)?;
//! assert_eq!(again.to_string(), "drop the reply to number 2 of the writes for pods");
//! # anyhow::Ok(())
//! ```

mod action;
mod endpoint;
mod exchange;
mod faults;
mod filter;
mod frames;
mod namespaces;
mod protobuf;
mod redaction;
mod request;
mod response;
mod rest;
mod rule;
mod server;
mod shared;
mod snapshot;
mod uri;
mod watches;
mod websocket;

pub use action::{Action, Interruption, Outage, Refusal};
pub use endpoint::{Endpoint, tls_acceptor};
pub use faults::FaultHandle;
pub use filter::Filter;
pub use namespaces::VisibleNamespace;
pub use redaction::{holds_secrets, sanitize};
pub use rest::{IDEMPOTENCY_KEY, as_object};
pub use rule::{FaultRule, Trigger};
pub use server::Proxy;
