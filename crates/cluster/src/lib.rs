//! Gives a real cluster, and takes it away again.
//!
//! Nothing here reads the user's own kubeconfig: every cluster is reached through an [`Access`]
//! that this crate made or was handed by the tool that made the cluster.

mod access;
mod embedded;
pub mod files;
mod flags;
mod kind;
pub mod linux;
pub mod process;
mod provide;
pub mod tls;
pub mod tools;

pub use access::{Access, Credentials};
pub use flags::Profile;
pub use kind::{CARRIED_IMAGE, STOCK_IMAGE, check_docker};
pub use provide::{Backend, Cluster, Home, MEMBERS};

/// `word` as a shell would need it, for commands that a message asks the user to run.
pub fn shell_quote(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-=:,+@".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.into_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The last `count` lines of `text`, indented for a message.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(count)..];
    let indent = |line: &&str| format!("    {}", line.chars().take(300).collect::<String>());
    last.iter().map(indent).collect::<Vec<_>>().join("\n")
}

/// A secret that cannot be guessed.
pub fn secret() -> anyhow::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
