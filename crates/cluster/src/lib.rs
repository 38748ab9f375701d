//! Gives a real cluster, and takes it away again.
//!
//! Nothing here reads the user's own kubeconfig: every cluster is reached through an [`Access`]
//! that this crate made or was handed by the tool that made the cluster.
//!
//! ```
//! # #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))] fn main() {}
//! # #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! use cluster::{Cluster, Profile};
//!
//! // etcd and an API server, which end when `cluster` is dropped.
//! let cluster = Cluster::temporary(&host::tools::Tools::from_env()?, Profile::Lean).await?;
//! let version = cluster.access.client("default")?.apiserver_version().await?;
//! assert_eq!(version.minor, "34");
//! # Ok(()) }
//! ```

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
