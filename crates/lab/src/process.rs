//! One process of the probe (the program under test): its environment, its output and its exit,
//! which are recorded in the trace (the record of the test run).
//!
//! The run has a clock that it can move forward, to skip waits. A process *follows* that clock if it
//! has loaded the library that replaces its time functions, which `CLOCK_VARIABLES` preload.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    ffi::OsString,
    os::unix::{fs::symlink, process::ExitStatusExt},
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use host::{linux, process::ProcessGroup};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
    sync::{Notify, mpsc, oneshot},
    task::JoinHandle,
};
use trace::{EventId, EventKind, Mark, Recorder, text};
use tracing::debug;

use crate::{
    clock::{CLOCK_LINK, CLOCK_VARIABLES, Clock},
    isolation::{create_home, isolated_command, isolating_variables},
};

/// The name of the folder of Unix sockets that lead to the proxy, through which the probe reaches
/// the API server. It is a sibling of each process's folder.
pub const SOCKETS_FOLDER: &str = "sockets";
pub const MAX_OUTPUT_LINES: usize = 20_000;
/// A longer line is split into several.
const MAX_LINE_BYTES: u64 = 2_000;
/// A line that is split into this many is a flood by itself. To record all the lines that the limit
/// allows, at that length, can take longer than the deadline for the probe's first request.
const MAX_PARTS_OF_A_LINE: usize = 2_000;

/// How to run the probe.
#[derive(Clone)]
pub enum Program {
    /// Runs a binary in an empty folder, without the caller's environment.
    Binary(PathBuf),
    /// Runs a command with `sh -c` in the caller's folder, with the caller's `PATH`. Its home
    /// folder mirrors the caller's, except that the kubeconfig is the test cluster's.
    Shell(String),
    /// Runs in a sandbox, which may have its own network namespace. The function must set
    /// `KUBECONFIG`.
    Sandboxed(SandboxCommand),
}

pub type SandboxCommand = Arc<dyn Fn(&SandboxFiles) -> Result<Command> + Send + Sync>;

/// What a sandbox must show to the probe.
pub struct SandboxFiles<'a> {
    pub kubeconfig: &'a Path,
    /// A folder with a Unix socket for each of the proxy's ports, named by port number.
    pub sockets: &'a Path,
    /// The folder to show as [`CLOCK_LINK`], to a probe that is given [`CLOCK_VARIABLES`].
    pub clock: Option<&'a Path>,
}

/// The number of lines that all the probe processes of a run have printed.
#[derive(Clone, Default)]
pub struct LineCount(Arc<AtomicUsize>);

impl LineCount {
    pub fn exceeds_limit(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MAX_OUTPUT_LINES
    }
}

/// Records the probe's output as events in the trace.
#[derive(Clone)]
pub struct OutputReader {
    /// The name of the probe's replica.
    pub who: String,
    /// A line that begins with one of these words is a [`Mark`], a structured report of what the
    /// probe is doing. Any other is a log line.
    pub output_keywords: &'static [&'static str],
    pub lines_printed: LineCount,
    pub recorder: Recorder,
}

impl OutputReader {
    async fn drain(self, output: impl AsyncRead + Unpin) {
        let (mut output, mut bytes, mut parts) = (BufReader::new(output), Vec::new(), 0);
        while let Ok(1..) = (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
            parts = if bytes.ends_with(b"\n") { 0 } else { parts + 1 };
            let count = if parts < MAX_PARTS_OF_A_LINE { 1 } else { MAX_OUTPUT_LINES };
            // Over the limit, stop reading, so that the probe blocks until it is killed.
            if self.lines_printed.0.fetch_add(count, Ordering::Relaxed) + count > MAX_OUTPUT_LINES {
                return std::future::pending().await;
            }
            let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
            self.recorder.record(match Mark::parse(&self.who, &line, self.output_keywords) {
                Some(mark) => EventKind::Mark(mark),
                None => EventKind::Log { who: self.who.clone(), line: text::printable(&line) },
            });
            bytes.clear();
        }
    }
}

pub struct ProbeProcess {
    pub who: String,
    pub started: EventId,
    /// Whether the test allows the process to exit by itself.
    pub may_exit: bool,
    pid: Option<i32>,
    /// The probe's process and any shell or sandbox around it, once it is known to follow the clock.
    following_processes: OnceCell<Vec<i32>>,
    input: mpsc::UnboundedSender<String>,
    sigterm: Arc<Notify>,
    stop: oneshot::Sender<()>,
    wait_task: JoinHandle<()>,
}

impl ProbeProcess {
    /// `folder` holds the kubeconfig, and an empty `work` folder.
    pub fn start(
        program: &Program,
        wrapper: &[OsString],
        folder: &Path,
        env: &BTreeMap<String, String>,
        clock: Option<&Clock>,
        reader: OutputReader,
    ) -> Result<Self> {
        let mut command = command(program, wrapper, folder, env, clock.map(Clock::folder))?;
        let group = ProcessGroup::new()?;
        let (who, recorder) = (reader.who.clone(), reader.recorder.clone());
        let started = recorder.record(EventKind::Started { who: who.clone() });
        let mut child = group.spawn(&mut command)?;
        let pid = child.id();
        debug!(pid, "started {who}");

        let (input, mut lines) = mpsc::unbounded_channel::<String>();
        let mut stdin = child.stdin.take().context("no standard input")?;
        let mut pipes = tokio::task::JoinSet::new();
        pipes.spawn(reader.clone().drain(child.stdout.take().context("no standard output")?));
        let logs_only = OutputReader { output_keywords: &[], ..reader };
        pipes.spawn(logs_only.drain(child.stderr.take().context("no standard error")?));
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
            }
        });

        let (stop, mut stopped) = oneshot::channel();
        let (name, sigterm) = (who.clone(), Arc::new(Notify::new()));
        let (sigterm_requested, is_wrapped) =
            (sigterm.clone(), !matches!(program, Program::Binary(_)));
        let wait_task = tokio::spawn(async move {
            let exit = loop {
                tokio::select! {
                    exit = child.wait() => break exit.ok(),
                    _ = &mut stopped => break None,
                    () = sigterm_requested.notified() => host::process::terminate(&child, is_wrapped),
                }
            };
            let _ = child.start_kill();
            let _ = tokio::task::spawn_blocking(|| drop(group)).await;
            // All writers are dead, so the pipes close at once. The timeout is for a reader that
            // stopped at the line limit.
            let drained = async { while pipes.join_next().await.is_some() {} };
            let _ = tokio::time::timeout(Duration::from_millis(500), drained).await;
            let status = exit.map(describe);
            debug!(pid, "{who} {}", status.as_deref().unwrap_or("was killed"));
            if let Some(status) = status {
                recorder.record(EventKind::Exited { who, status });
            }
        });
        Ok(Self {
            who: name,
            started,
            may_exit: false,
            pid: pid.map(u32::cast_signed),
            following_processes: OnceCell::new(),
            input,
            sigterm,
            stop,
            wait_task,
        })
    }

    /// Whether the process follows `clock`. One that has ended counts, since no jump can affect it.
    pub fn follows(&self, clock: &Clock) -> bool {
        if self.has_ended() || self.following_processes.get().is_some() {
            return true;
        }
        let chain = Vec::from_iter(self.pid.into_iter().flat_map(linux::chain_of_descendants));
        chain.iter().any(|id| clock.is_followed_by(*id))
            && self.following_processes.set(chain).is_ok()
    }

    /// Whether the process follows `clock`, and all its threads are waiting.
    pub fn is_asleep(&self, clock: &Clock) -> bool {
        let processes = || self.following_processes.get().into_iter().flatten();
        self.follows(clock) && (self.has_ended() || !processes().any(|id| linux::is_at_work(*id)))
    }

    pub fn is_at_work(&self) -> bool {
        self.pid.into_iter().flat_map(linux::descendants).any(linux::is_at_work)
    }

    pub fn send_line(&self, line: &str) {
        let _ = self.input.send(line.to_owned());
    }

    pub fn terminate(&self) {
        self.sigterm.notify_one();
    }

    pub fn has_ended(&self) -> bool {
        self.wait_task.is_finished()
    }

    /// Kills the probe and its descendants with SIGKILL, and waits until its last output is
    /// recorded.
    pub async fn kill(self) {
        let _ = self.stop.send(());
        let _ = self.wait_task.await;
    }
}

fn command(
    program: &Program,
    wrapper: &[OsString],
    folder: &Path,
    env: &BTreeMap<String, String>,
    clock: Option<&Path>,
) -> Result<Command> {
    let kubeconfig = folder.join("kubeconfig");
    let mut command = match program {
        Program::Binary(path) => {
            let mut command = Command::new(path);
            command.env_clear().envs(env).current_dir(folder.join("work"));
            command.env("HOME", create_home(folder)?).env("KUBECONFIG", kubeconfig);
            if let Some(clock) = clock {
                symlink(clock, folder.join("work").join(CLOCK_LINK))?;
                command.envs(CLOCK_VARIABLES);
            }
            command
        }
        Program::Shell(script) => {
            let line = [wrapper, &["/bin/sh", "-c", script].map(OsString::from)].concat();
            let mut command = isolated_command(&line[0]);
            // Python's client leaves temporary files behind when it is killed.
            command.args(&line[1..]).env("TMPDIR", folder.join("work"));
            command.envs(env).envs(isolating_variables(folder, env)?);
            command
        }
        Program::Sandboxed(build_command) => {
            let sockets = &folder.with_file_name(SOCKETS_FOLDER);
            let mut command =
                build_command(&SandboxFiles { kubeconfig: &kubeconfig, sockets, clock })?;
            command.envs(env);
            command
        }
    };
    command.env("PYTHONUNBUFFERED", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

fn describe(exit: ExitStatus) -> String {
    match (exit.code(), exit.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, Some(signal)) => format!("was ended by signal {signal}"),
        (None, None) => exit.to_string(),
    }
}
