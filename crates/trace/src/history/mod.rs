//! The history of the cluster during a test run: every version of each object, and who wrote it.
//! The possible authors are the program under test, the *drill* (the test script), and the
//! cluster's own controllers.
//!
//! A [`History`] is computed from the run's events alone, so it is the same for a live run and for
//! a saved trace. Versions are ordered by resourceVersion, and never by when they were observed.
//!
//! The server answers a write with the current object, and does not say whether that write changed
//! it. So a write *claims* the version in its reply, unless that version is known to be older than
//! the write. If several writes claim one version, the drill's wins, so that the program is not
//! blamed for it, and then the one that reached the server first. A version that no write claims
//! was made by one of the cluster's controllers.

mod builder;
mod object;
mod types;

pub use builder::History;
pub(crate) use builder::collection_of;
pub(crate) use object::{Collection, metadata_field, version_of, was_removed};
pub use types::{Author, Effect, Revision, Write};
