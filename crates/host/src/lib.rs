//! This machine: its files, the processes that we start on it, and the tools that we fetch for it.
//!
//! Whatever is started in a [`process::Group`] ends with the program that started it, however that
//! ends.
//!
//! ```
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! use host::process::{Group, Scratch};
//!
//! let folder = Scratch::new()?;
//! let mut shell = tokio::process::Command::new("sh");
//! shell.args(["-c", r"printf 'saved on Windows\r\n' >note"]).current_dir(folder.path());
//! Group::new()?.output(&mut shell).await?;
//! assert_eq!(host::files::read(&folder.path().join("note"))?, "saved on Windows\n");
//! # Ok(()) }
//! ```

pub mod disk;
pub mod files;
pub mod linux;
pub mod output;
pub mod process;
mod progress;
mod secret;
mod text;
pub mod tools;

pub use progress::announce;
pub use secret::secret;
pub use text::{last_lines, shard, shell_quote};
