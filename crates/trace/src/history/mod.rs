//! The cluster's history: every version of each object, and who made it.
//!
//! A [`History`] is a function of a run's events, so it is the same for a run that is going on and
//! for a saved trace. Versions are ordered by resourceVersion, and never by when we heard of them.
//!
//! The server answers a write with the object as it now is, and does not say whether that write
//! changed it. A write that is answered with a version *claims* it, unless that version is known to
//! be older than the write. Of several claims the drill's is preferred, so that a program is not
//! blamed for it, and then the one that was forwarded first. A version that nobody claims was made
//! by one of the cluster's controllers.

mod ledger;
mod life;
mod outcomes;

pub use ledger::History;
pub(crate) use ledger::store_of;
pub(crate) use life::{Store, text, version_of, was_removed};
pub use outcomes::{Author, Effect, Revision, Write};
