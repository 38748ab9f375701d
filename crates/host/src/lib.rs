//! Helpers for the local machine: files, child processes, and the tools (such as etcd and kubectl)
//! that the course downloads. Nothing here knows about Kubernetes objects or exercises.
//!
//! A process that is started in a [`process::ProcessGroup`] ends with the program that started it,
//! even if that program is killed.
//!
//! ```
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! use host::process::{ProcessGroup, TempFolder};
//!
//! let folder = TempFolder::new()?;
//! let mut shell = tokio::process::Command::new("sh");
//! shell.args(["-c", r"printf 'saved on Windows\r\n' >note"]).current_dir(folder.path());
//! ProcessGroup::new()?.output(&mut shell).await?;
//! assert_eq!(host::files::read(&folder.path().join("note"))?, "saved on Windows\n");
//! # Ok(()) }
//! ```

pub mod disk;
pub mod files;
pub mod linux;
pub mod logging;
pub mod output;
pub mod process;
mod progress;
mod shard;
mod text;
mod token;
pub mod tools;

pub use progress::show_progress;
pub use shard::Shard;
pub use text::{last_lines, shell_quote};
pub use token::random_token;
