//! Stands between a probe and a real API server, records what passes, and injects faults.
//!
//! It knows Kubernetes' HTTP and no exercise. It may delay, cut or refuse, but within a stream
//! that continues it never drops or reorders an event.

mod door;
mod exchange;
mod faults;
mod frames;
mod request;
mod server;
mod watches;

pub use door::Door;
pub use faults::{Action, Fault, Filter, Outage, Refusal};
pub use request::for_the_trace;
pub use server::Proxy;
pub use watches::Interruption;
