//! Loads the CPU on purpose, to test whether verdicts stay the same on a busy machine.

use std::process::Stdio;

use anyhow::Result;
use host::process::ProcessGroup;

/// Starts a busy loop for each core. They run until the result is dropped.
pub fn keep_every_core_busy() -> Result<ProcessGroup> {
    let group = ProcessGroup::new()?;
    for _ in 0..std::thread::available_parallelism()?.get() {
        let mut spin = tokio::process::Command::new("/bin/sh");
        group.spawn(spin.args(["-c", "while :; do :; done"]).stdin(Stdio::null()))?;
    }
    Ok(group)
}
