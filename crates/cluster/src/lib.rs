//! Starts and stops real Kubernetes clusters to test against.
//!
//! There are two backends: the *embedded* cluster runs etcd and kube-apiserver as child processes,
//! and *kind* runs a node in Docker. A [`Cluster`] is either temporary, or persistent and recorded
//! in a [`ClusterStore`] so that later commands reuse it.
//!
//! Nothing here reads the user's own kubeconfig. Every cluster is reached through an [`Access`]
//! that this crate created, or read from the private kubeconfig that it told kind to write.
//!
//! ```
//! # #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))] fn main() {}
//! # #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! use cluster::{Cluster, Profile};
//!
//! // etcd and an API server, which end when `cluster` is dropped.
//! let cluster = Cluster::temporary(&host::tools::Tools::from_env()?, Profile::Minimal).await?;
//! let version = cluster.access.client("default")?.apiserver_version().await?;
//! assert_eq!(version.minor, "34");
//! # Ok(()) }
//! ```

mod access;
mod embedded;
mod flags;
mod kind;
mod lifecycle;
pub mod tls;

pub use access::{Access, Credentials};
pub use flags::Profile;
pub use kind::{DEFAULT_IMAGE, OFFLINE_IMAGE, check_docker};
pub use lifecycle::{Backend, Cluster, ClusterStore, MEMBERS};
