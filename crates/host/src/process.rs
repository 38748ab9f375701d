//! Child processes and temporary folders that cannot outlive this program, even if it is killed
//! with SIGKILL.
//!
//! No destructor runs after SIGKILL, so the cleanup is done by a supervisor: a small shell process
//! that blocks reading a pipe from this program. However the program ends, the kernel closes the
//! pipe, and the supervisor cleans up.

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

use crate::files::create_private_folder;

/// An environment variable that holds a random tag for each group. It identifies descendants that
/// have left the process group.
const TAG_VARIABLE: &str = "LAB_PROCESS_GROUP";

/// How much of each stream [`ProcessGroup::output`] keeps. The longest output that is needed whole
/// is cargo's, which is far shorter unless a build script or a macro prints in a loop.
const MAX_OUTPUT_BYTES: usize = 64 << 20;

/// The script of the supervisor that leads a process group. When its stdin closes, it kills the
/// group, including itself. If it reads `detach`, it waits instead on the [`StopPipe`], which it
/// has as file descriptor 1.
fn group_supervisor_script() -> String {
    let wait = r#"if read -r word && [ "$word" = detach ]; then read -r word <&1; fi"#;
    ["trap '' HUP INT TERM", wait, crate::linux::KILL_BY_ENV_ENTRY, "kill -s KILL 0"].join("\n")
}

/// The script of the supervisor of a [`TempFolder`]. When its stdin closes, it runs the cleanup
/// script `$2` and removes the folder `$1`. It tries twice, because an exiting server may still be
/// writing there.
const FOLDER_SUPERVISOR_SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r word
[ -z "$2" ] || (cd "$1" && eval "$2")
rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }
"#;

fn supervisor(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "workbook-supervisor"]);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.current_dir("/").process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Raises the limit on open files for this process and its children. The default on macOS is 256,
/// which is too low because a controller opens a connection for each request in flight.
pub fn allow_many_open_files() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    // The most that macOS grants.
    const WANTED_LIMIT: u64 = 10_240;
    let limit = getrlimit(Nofile);
    if limit.current.is_some_and(|current| current < WANTED_LIMIT) {
        let current = Some(limit.maximum.map_or(WANTED_LIMIT, |maximum| maximum.min(WANTED_LIMIT)));
        // `workbook doctor`, which checks the machine, reports a limit that could not be raised.
        let _ = setrlimit(Nofile, Rlimit { current, ..limit });
    }
}

/// Sends SIGTERM to `child`. If `child` is a wrapper, such as a shell, the signal goes to the
/// program inside it.
pub fn terminate(child: &tokio::process::Child, is_a_wrapper: bool) {
    use rustix::process::{Pid, Signal, kill_process};
    let id = child.id().and_then(|id| id.try_into().ok());
    let id = id.and_then(|id| {
        if is_a_wrapper { crate::linux::chain_of_descendants(id).pop() } else { Some(id) }
    });
    // The process may have exited already.
    _ = id.and_then(Pid::from_raw).map(|id| kill_process(id, Signal::TERM));
}

/// A process group that is killed when this value is dropped or this program ends.
pub struct ProcessGroup {
    supervisor: Option<Child>,
    id: i32,
    tag: String,
}

impl ProcessGroup {
    pub fn new() -> Result<Self> {
        Self::listening_to(Stdio::null())
    }

    /// A group that can be left running with [`ProcessGroup::detach`], and killed later through
    /// `stop_pipe`.
    pub fn with_stop_pipe(stop_pipe: &StopPipe) -> Result<Self> {
        Self::listening_to(stop_pipe.create()?.into())
    }

    fn listening_to(stop_pipe: Stdio) -> Result<Self> {
        let tag = crate::random_token()?;
        let mut command = supervisor(&group_supervisor_script());
        command.arg(format!("{TAG_VARIABLE}={tag}")).stdout(stop_pipe);
        let supervisor = command.spawn().context("cannot start /bin/sh")?;
        let id = supervisor.id().try_into()?;
        Ok(Self { supervisor: Some(supervisor), id, tag })
    }

    /// Starts `command` in the group. This adds an environment variable, so call `env_clear` first.
    pub fn spawn(&self, command: &mut tokio::process::Command) -> Result<tokio::process::Child> {
        let program = command.as_std().get_program().to_owned();
        let child = command.env(TAG_VARIABLE, &self.tag).process_group(self.id).spawn();
        child.with_context(|| format!("cannot start {}", program.display()))
    }

    /// Runs `command` in the group with no input, and returns the last 64 MB of its stdout and
    /// stderr.
    pub async fn output(&self, command: &mut tokio::process::Command) -> Result<Output> {
        self.output_tail(command, MAX_OUTPUT_BYTES).await
    }

    /// Like [`ProcessGroup::output`], but keeps the last `bytes` of each output.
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

    /// Lets the group's processes keep running after this program ends.
    pub fn detach(mut self) -> Result<()> {
        if let Some(mut pipe) = self.supervisor.take().and_then(|supervisor| supervisor.stdin) {
            pipe.write_all(b"detach\n")?;
        }
        Ok(())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(supervisor) = &mut self.supervisor {
            // `wait` closes the supervisor's stdin first, which makes it kill the group.
            let _ = supervisor.wait();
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

/// A named pipe through which a later command can stop a detached [`ProcessGroup`]. It is safer
/// than a saved process id, which the system could reuse for an unrelated process.
pub struct StopPipe(pub PathBuf);

impl StopPipe {
    fn create(&self) -> Result<File> {
        let output = Command::new("mkfifo").args(["-m", "600"]).arg(&self.0).output();
        let output = output.context("cannot run mkfifo")?;
        if !output.status.success() {
            bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(OpenOptions::new().read(true).write(true).open(&self.0)?)
    }

    /// Opens the pipe for writing. This fails immediately if no supervisor is reading it.
    fn open(&self) -> std::io::Result<File> {
        let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        OpenOptions::new().write(true).custom_flags(flags).open(&self.0)
    }

    pub fn group_is_running(&self) -> bool {
        self.open().is_ok()
    }

    /// Kills the group, if it still runs.
    pub async fn stop_group(&self) -> Result<()> {
        if let Ok(mut pipe) = self.open() {
            pipe.write_all(b"stop\n")?;
        }
        let deadline = Instant::now() + Duration::from_secs(10);
        while self.group_is_running() {
            if Instant::now() > deadline {
                bail!("the servers behind {} do not stop", self.0.display());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

/// A private temporary folder that is removed when this value is dropped or this program ends.
pub struct TempFolder {
    path: PathBuf,
    supervisor: Child,
}

impl TempFolder {
    pub fn new() -> Result<Self> {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(parent: &Path) -> Result<Self> {
        Self::with_cleanup_script(parent, "")
    }

    /// Creates a folder in `parent`. Just before it is removed, a shell runs `script` inside it,
    /// with this program's environment.
    pub fn with_cleanup_script(parent: &Path, script: &str) -> Result<Self> {
        let path = std::path::absolute(parent)?
            .join(format!("workbook-{}", &crate::random_token()?[..16]));
        let mut supervisor = supervisor(FOLDER_SUPERVISOR_SCRIPT);
        if !script.is_empty() {
            supervisor.envs(std::env::vars_os().filter(|(name, _)| name != TAG_VARIABLE));
        }
        let supervisor =
            supervisor.arg(&path).arg(script).spawn().context("cannot start /bin/sh")?;
        let folder = Self { path, supervisor };
        create_private_folder(&folder.path)?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keeps the folder until the program that replaces this one by `exec` has ended.
    pub fn keep_across_exec(&self) -> Result<()> {
        let pipe = self.supervisor.stdin.as_ref().context("the supervisor has no pipe")?;
        Ok(rustix::io::fcntl_setfd(pipe, rustix::io::FdFlags::empty())?)
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _ = self.supervisor.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_tail_of_a_long_output_is_kept() {
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", "head -c 70000000 /dev/zero; echo out; echo error >&2; exit 3"]);
        let group = ProcessGroup::new().unwrap();
        let Output { status, stdout, stderr } = group.output(&mut shell).await.unwrap();
        assert_eq!((status.code(), stdout.len(), &*stderr), (Some(3), 64 << 20, &b"error\n"[..]));
        assert!(stdout.ends_with(b"\0out\n"));
        let Output { stdout, stderr, .. } = group.output_tail(&mut shell, 5).await.unwrap();
        assert_eq!([stdout, stderr], [b"\0out\n", b"rror\n"]);
    }
}
