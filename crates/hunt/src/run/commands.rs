//! Runs the commands of a scenario (a kuttl test case). They are the user's own code, and get the
//! kubeconfig of the test cluster in place of the user's.

use std::{env, path::Path, process::Output, time::Duration};

use anyhow::{Result, bail, ensure};
use host::process::{ProcessGroup, TempFolder};
use trace::text::clip;

use super::context::RunContext;
use crate::scenario::Command;

/// How much is kept of a command's stdout, and of its stderr. Only the last line is ever shown.
const TAIL_BYTES: usize = 64 << 10;

impl Command {
    /// The command's first informative line, unless the scenario keeps the command out of logs.
    pub fn summary(&self) -> String {
        if self.skip_log_output {
            return "a command".into();
        }
        let text = if self.script.is_empty() { &self.command } else { &self.script };
        let is_informative =
            |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("set -");
        clip(text.lines().map(str::trim).find(is_informative).unwrap_or_default(), 80)
    }
}

/// Runs `command`, and returns an error that says how it failed. `limit` is its timeout if no
/// injected fault delays it.
pub async fn run(
    context: &RunContext<'_>,
    command: &Command,
    limit: Option<Duration>,
) -> Result<()> {
    judge(command, &execute(context, command, limit, TAIL_BYTES).await?)
}

pub enum Ending {
    Exited(Output),
    TimedOut(Duration),
}

/// Runs `command`, and keeps the last `tail_bytes` of each output. Fails only if it cannot start.
pub async fn execute(
    context: &RunContext<'_>,
    command: &Command,
    limit: Option<Duration>,
    tail_bytes: usize,
) -> Result<Ending> {
    let folder = TempFolder::new()?;
    let kubeconfig = folder.path().join("kubeconfig");
    // As in kuttl, kubectl uses the run's namespace only if the command asks for it.
    context.inputs.cluster.cluster.access.write_kubeconfig(&kubeconfig, "default")?;

    let mut variables = context.variables();
    variables.extend(command.env.clone());
    variables.entry("PATH".into()).or_insert_with(|| env::var("PATH").unwrap_or_default());
    // Like kuttl, put the current folder's `bin` on the `PATH`.
    let here = env::current_dir()?;
    if let Some(kubectl) = context.inputs.kubectl.and_then(Path::parent) {
        variables.entry("PATH".into()).and_modify(|path| {
            *path = format!("{}:{}/bin:{path}", kubectl.display(), here.display())
        });
    }
    variables.extend(lab::isolating_variables(folder.path(), &variables)?);

    let (arguments, scenario) = (command.arguments(&variables)?, &context.inputs.scenario.folder);
    let scenario = &command.folder.as_ref().map_or(scenario.clone(), |it| scenario.join(it));
    let program = if arguments[0].contains('/') {
        scenario.join(&arguments[0])
    } else {
        arguments[0].clone().into()
    };
    let mut process = lab::isolated_command(program);
    process.args(&arguments[1..]).current_dir(scenario).envs(&variables);
    let group = ProcessGroup::new()?;
    tokio::select! {
        biased;
        output = group.output_tail(&mut process, tail_bytes) => output.map(Ending::Exited),
        took = time_out(context, limit) => Ok(Ending::TimedOut(took)),
    }
}

/// An error that says how `command` failed, if it did.
pub fn judge(command: &Command, ending: &Ending) -> Result<()> {
    // As in kuttl, `ignoreFailure` covers a timeout, but not a program that cannot be started.
    let Output { status, stdout, stderr } = match ending {
        Ending::Exited(output) => output,
        Ending::TimedOut(_) if command.ignore_failure => return Ok(()),
        Ending::TimedOut(took) => bail!("it took more than {} s", took.as_secs()),
    };
    let output = [&stdout[..], stderr].join(&b'\n');
    let output = String::from_utf8_lossy(if command.skip_log_output { &[] } else { &output });
    let last = output.lines().rfind(|line| !line.trim().is_empty());
    let last =
        last.map(|line| format!(", and said: {}", clip(line.trim(), 300))).unwrap_or_default();
    ensure!(status.success() || command.ignore_failure, "it ended with {status}{last}");
    Ok(())
}

/// Whether an injected fault is in progress or has taken effect. A command may then be waiting for
/// a controller that is held up, or that is allowed to recover slowly.
pub fn may_be_delayed(context: &RunContext<'_>) -> bool {
    context.injection.any_fired() || context.injection.is_active()
}

/// Waits until a command's time is over, and returns how long that was.
async fn time_out(context: &RunContext<'_>, limit: Option<Duration>) -> Duration {
    let Some(limit) = limit else { return std::future::pending().await };
    tokio::time::sleep(limit).await;
    let extended = if may_be_delayed(context) { limit.max(context.timeout()) } else { limit };
    tokio::time::sleep(extended - limit).await;
    extended
}

/// Makes an `attempt` to run a command, and repeats it if a fault has been injected. The command may
/// be waiting for the controller, whose recovery from a fault is allowed to be slow.
pub async fn retry_if_delayed(
    run: &RunContext<'_>,
    attempt: impl AsyncFn() -> Result<()>,
) -> Result<()> {
    let first_result = attempt().await;
    let deadline = run.now() + run.timeout();
    while first_result.is_err() && may_be_delayed(run) && run.now() < deadline {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if attempt().await.is_ok() {
            return Ok(());
        }
    }
    first_result
}
