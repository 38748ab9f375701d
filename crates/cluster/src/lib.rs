//! Gives a real cluster, and takes it away again.
//!
//! Nothing here reads the user's own kubeconfig: every cluster is reached through an [`Access`]
//! that this crate made or was handed by the tool that made the cluster.

mod access;
mod embedded;
mod flags;
mod kind;
mod provide;
pub mod tls;

pub use access::{Access, Credentials};
pub use flags::Profile;
pub use kind::{CARRIED_IMAGE, STOCK_IMAGE, check_docker};
pub use provide::{Backend, Cluster, Home, MEMBERS};
