//! One run of the probe's process: its surroundings, its output and its end.

use std::{
    collections::BTreeMap,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use host::process::Group;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
    sync::{Notify, mpsc, oneshot},
    task::JoinHandle,
};
use trace::{EventId, Mark, Recorder, What, text};

use crate::isolation::{home_in, isolated_command, isolating_variables};

/// The folder of sockets, beside the folder of each start.
pub const DOORS: &str = "doors";
pub const MOST_LINES: usize = 20_000;
/// Past this many bytes, the rest of a line counts as further lines.
const LONGEST_LINE: u64 = 2_000;

/// What a drill runs as the probe.
#[derive(Clone)]
pub enum Program {
    /// Runs in an empty folder, with nothing of the caller's environment.
    Binary(PathBuf),
    /// Runs through `sh -c` in the caller's folder, with the caller's `PATH` and a view of their home
    /// folder that has the lab's kubeconfig.
    Shell(String),
    /// Runs where the loopback may not be ours. The function is given the kubeconfig, and a folder
    /// with a socket for each of the proxy's ports, named by its number. It sets `KUBECONFIG`.
    Confined(Confine),
}

pub type Confine = Arc<dyn Fn(&Path, &Path) -> Result<Command> + Send + Sync>;

/// The count of lines that a run's probes have printed.
#[derive(Clone, Default)]
pub struct Allowance(Arc<AtomicUsize>);

impl Allowance {
    pub fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) > MOST_LINES
    }
}

/// Turns the probe's output into events.
#[derive(Clone)]
pub struct Listener {
    pub who: String,
    /// Struck out of whatever the probe prints.
    pub token: String,
    pub marks: &'static [&'static str],
    pub allowance: Allowance,
    pub recorder: Recorder,
}

impl Listener {
    async fn drain(self, output: impl AsyncRead + Unpin) {
        let (mut output, mut bytes) = (BufReader::new(output), Vec::new());
        while let Ok(1..) = (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await {
            // Past the cap we stop reading, so that a flood blocks until the probe is killed.
            if self.allowance.0.fetch_add(1, Ordering::Relaxed) >= MOST_LINES {
                return std::future::pending().await;
            }
            let line = String::from_utf8_lossy(&bytes).trim_end().replace(&self.token, "[token]");
            self.recorder.record(match Mark::parse(&self.who, &line, self.marks) {
                Some(mark) => What::Mark(mark),
                None => What::Log { who: self.who.clone(), line: text::printable(&line) },
            });
            bytes.clear();
        }
    }
}

pub struct Running {
    pub who: String,
    pub started: EventId,
    /// Whether the drill has given it a reason to end by itself.
    pub may_exit: bool,
    input: mpsc::UnboundedSender<String>,
    sigterm: Arc<Notify>,
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<()>,
}

impl Running {
    /// `folder` holds the kubeconfig, and an empty `work` folder.
    pub fn start(
        program: &Program,
        folder: &Path,
        settings: &BTreeMap<String, String>,
        listener: Listener,
    ) -> Result<Self> {
        let mut command = command(program, folder, settings)?;
        let group = Group::new()?;
        let (who, recorder) = (listener.who.clone(), listener.recorder.clone());
        let started = recorder.record(What::Started { who: who.clone() });
        let mut child = group.spawn(&mut command)?;

        let (input, mut lines) = mpsc::unbounded_channel::<String>();
        let mut stdin = child.stdin.take().context("no standard input")?;
        let mut pipes = tokio::task::JoinSet::new();
        pipes.spawn(listener.clone().drain(child.stdout.take().context("no standard output")?));
        let logs_only = Listener { marks: &[], ..listener };
        pipes.spawn(logs_only.drain(child.stderr.take().context("no standard error")?));
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
            }
        });

        let (stop, mut stopped) = oneshot::channel();
        let (name, sigterm) = (who.clone(), Arc::new(Notify::new()));
        let (asked, is_wrapped) = (sigterm.clone(), !matches!(program, Program::Binary(_)));
        let supervisor = tokio::spawn(async move {
            let exit = loop {
                tokio::select! {
                    exit = child.wait() => break exit.ok(),
                    _ = &mut stopped => break None,
                    () = asked.notified() => host::process::terminate(&child, is_wrapped),
                }
            };
            let _ = child.start_kill();
            let _ = tokio::task::spawn_blocking(|| drop(group)).await;
            // With every writer dead the pipes end at once, unless a flood has parked a reader.
            let drained = async { while pipes.join_next().await.is_some() {} };
            let _ = tokio::time::timeout(Duration::from_millis(500), drained).await;
            if let Some(exit) = exit {
                recorder.record(What::Exited { who, status: describe(exit) });
            }
        });
        Ok(Self { who: name, started, may_exit: false, input, sigterm, stop, supervisor })
    }

    pub fn tell(&self, line: &str) {
        let _ = self.input.send(line.to_owned());
    }

    pub fn terminate(&self) {
        self.sigterm.notify_one();
    }

    pub fn has_ended(&self) -> bool {
        self.supervisor.is_finished()
    }

    /// SIGKILL, for the probe and all that it started. Its last output is recorded first.
    pub async fn kill(self) {
        let _ = self.stop.send(());
        let _ = self.supervisor.await;
    }
}

fn command(
    program: &Program,
    folder: &Path,
    settings: &BTreeMap<String, String>,
) -> Result<Command> {
    let kubeconfig = folder.join("kubeconfig");
    let mut command = match program {
        Program::Binary(path) => {
            let mut command = Command::new(path);
            command.env_clear().envs(settings).current_dir(folder.join("work"));
            command.env("HOME", home_in(folder)?).env("KUBECONFIG", kubeconfig);
            command
        }
        Program::Shell(script) => {
            let mut command = isolated_command("/bin/sh");
            // Python's client leaves temporary files behind when it is killed.
            command.args(["-c", script]).env("TMPDIR", folder.join("work"));
            command.envs(settings).envs(isolating_variables(folder, settings)?);
            command
        }
        Program::Confined(confine) => {
            let mut command = confine(&kubeconfig, &folder.with_file_name(DOORS))?;
            command.envs(settings);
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
        (_, signal) => format!("was ended by signal {}", signal.unwrap_or_default()),
    }
}
