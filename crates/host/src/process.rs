//! Processes and folders that cannot outlive the checker, even if it is killed with SIGKILL.
//!
//! No code of ours runs after a SIGKILL, so the cleaning is left to a keeper: a small shell that
//! waits on a pipe from us. However we end, the kernel closes the pipe and the keeper wakes.

use std::{
    collections::VecDeque,
    fs::{File, OpenOptions},
    io::Write,
    os::unix::{fs::OpenOptionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::files::private_folder;

/// The variable by which a member's descendants are found if they leave its process group.
const TAG: &str = "LAB_PROCESS_GROUP";

/// How much [`Group::output`] keeps of each stream. cargo's messages, the longest that are read
/// whole, are far shorter, unless a build script or a macro floods them.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// Leads the process group and kills it, itself included. The word `stay` moves its attention
/// from our pipe to the named one that is its standard output.
fn group_keeper() -> String {
    let wait = r#"if read -r word && [ "$word" = stay ]; then read -r word <&1; fi"#;
    ["trap '' HUP INT TERM", wait, crate::linux::KILL_BY_TAG, "kill -s KILL 0"].join("\n")
}

/// The second try is for files that a dying server wrote during the first.
const FOLDER_KEEPER: &str = r#"
trap '' HUP INT TERM
read -r word
[ -z "$2" ] || (cd "$1" && eval "$2")
rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }
"#;

fn keeper(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "workbook-keeper"]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Raises the limit on open files, for this process and its children, as far as is allowed. A Mac
/// begins with 256, and a controller opens a connection for each request that it has in flight.
pub fn allow_many_open_files() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    // The most that macOS grants.
    const MANY: u64 = 10_240;
    let limit = getrlimit(Nofile);
    if limit.current.is_some_and(|current| current < MANY) {
        let current = Some(limit.maximum.map_or(MANY, |maximum| maximum.min(MANY)));
        // `doctor` tells of a limit that stays low.
        let _ = setrlimit(Nofile, Rlimit { current, ..limit });
    }
}

/// Sends SIGTERM to a child that has not been waited for, or to the program that it wraps.
pub fn terminate(child: &tokio::process::Child, is_a_wrapper: bool) {
    use rustix::process::{Pid, Signal, kill_process};
    let id = child.id().and_then(|id| id.try_into().ok());
    let id = id.map(|id| if is_a_wrapper { crate::linux::innermost(id) } else { id });
    // It may have ended by itself meanwhile.
    _ = id.and_then(Pid::from_raw).map(|id| kill_process(id, Signal::TERM));
}

/// A process group that is killed when this is dropped or the checker ends.
pub struct Group {
    keeper: Option<Child>,
    id: i32,
    tag: String,
}

impl Group {
    pub fn new() -> Result<Self> {
        Self::listening_to(Stdio::null())
    }

    /// A group that [`Group::stay`] can leave running, until someone uses the [`Switch`].
    pub fn with_switch(switch: &Switch) -> Result<Self> {
        Self::listening_to(switch.make()?.into())
    }

    fn listening_to(switch: Stdio) -> Result<Self> {
        let tag = crate::secret()?;
        let mut command = keeper(&group_keeper());
        command.arg(format!("{TAG}={tag}")).stdout(switch);
        let keeper = command.spawn().context("cannot start /bin/sh")?;
        let id = keeper.id().try_into()?;
        Ok(Self { keeper: Some(keeper), id, tag })
    }

    /// Starts `command` as a member. Call `env_clear` before this, not after.
    pub fn spawn(&self, command: &mut tokio::process::Command) -> Result<tokio::process::Child> {
        let program = command.as_std().get_program().to_owned();
        let child = command.env(TAG, &self.tag).process_group(self.id).spawn();
        child.with_context(|| format!("cannot start {}", program.display()))
    }

    /// Runs `command` as a member, with no input, and collects the last 64 MB of each output.
    pub async fn output(&self, command: &mut tokio::process::Command) -> Result<Output> {
        self.output_tail(command, MAX_OUTPUT_BYTES).await
    }

    /// Like [`Group::output`], but keeps the last `bytes` of each output.
    pub async fn output_tail(
        &self,
        command: &mut tokio::process::Command,
        bytes: usize,
    ) -> Result<Output> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn(command)?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no output")?;
        let (status, stdout, stderr) =
            tokio::try_join!(child.wait(), tail(stdout, bytes), tail(stderr, bytes))?;
        Ok(Output { status, stdout, stderr })
    }

    /// Lets the members run on after the checker has ended.
    pub fn stay(mut self) -> Result<()> {
        if let Some(mut pipe) = self.keeper.take().and_then(|keeper| keeper.stdin) {
            pipe.write_all(b"stay\n")?;
        }
        Ok(())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(keeper) = &mut self.keeper {
            // Waiting closes the pipe first, and the keeper dies with the members.
            let _ = keeper.wait();
        }
    }
}

/// Reads `stream` to its end, and returns the last `bytes` of it.
async fn tail(mut stream: impl AsyncRead + Unpin, bytes: usize) -> std::io::Result<Vec<u8>> {
    let (mut kept, mut chunk) = (VecDeque::new(), vec![0; 64 << 10]);
    loop {
        let read = stream.read(&mut chunk).await?;
        if read == 0 {
            return Ok(kept.into());
        }
        kept.extend(&chunk[..read]);
        kept.drain(..kept.len().saturating_sub(bytes));
    }
}

/// A named pipe on which the keeper of a group that stays is listening. Unlike a saved process
/// id, it cannot come to mean someone else's process.
pub struct Switch(pub PathBuf);

impl Switch {
    fn make(&self) -> Result<File> {
        let made = Command::new("mkfifo").args(["-m", "600"]).arg(&self.0).output();
        let made = made.context("cannot run mkfifo")?;
        if !made.status.success() {
            bail!("{}", String::from_utf8_lossy(&made.stderr).trim());
        }
        Ok(OpenOptions::new().read(true).write(true).open(&self.0)?)
    }

    /// Fails at once if nobody is listening.
    fn open(&self) -> std::io::Result<File> {
        let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        OpenOptions::new().write(true).custom_flags(flags).open(&self.0)
    }

    pub fn is_on(&self) -> bool {
        self.open().is_ok()
    }

    /// Kills the group, if it still runs.
    pub async fn turn_off(&self) -> Result<()> {
        if let Ok(mut pipe) = self.open() {
            pipe.write_all(b"stop\n")?;
        }
        let deadline = Instant::now() + Duration::from_secs(10);
        while self.is_on() {
            if Instant::now() > deadline {
                bail!("the servers behind {} do not stop", self.0.display());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

/// A private temporary folder that is removed when this is dropped or the checker ends.
pub struct Scratch {
    path: PathBuf,
    keeper: Child,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self> {
        Self::ending_with(parent, "")
    }

    /// One in which the shell runs `script`, with our environment, just before it is removed.
    pub fn ending_with(parent: &Path, script: &str) -> Result<Self> {
        let path =
            std::path::absolute(parent)?.join(format!("workbook-{}", &crate::secret()?[..16]));
        let mut keeper = keeper(FOLDER_KEEPER);
        if !script.is_empty() {
            keeper.envs(std::env::vars_os().filter(|(name, _)| name != TAG));
        }
        let keeper = keeper.arg(&path).arg(script).spawn().context("cannot start /bin/sh")?;
        let scratch = Self { path, keeper };
        private_folder(&scratch.path)?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_tail_of_a_long_output_is_kept() {
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", "head -c 70000000 /dev/zero; echo out; echo error >&2; exit 3"]);
        let group = Group::new().unwrap();
        let Output { status, stdout, stderr } = group.output(&mut shell).await.unwrap();
        assert_eq!((status.code(), stdout.len(), &*stderr), (Some(3), 64 << 20, &b"error\n"[..]));
        assert!(stdout.ends_with(b"\0out\n"));
        let Output { stdout, stderr, .. } = group.output_tail(&mut shell, 5).await.unwrap();
        assert_eq!([stdout, stderr], [b"\0out\n", b"rror\n"]);
    }
}
