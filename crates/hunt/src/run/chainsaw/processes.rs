//! Runs Chainsaw's `command` and `script`, and applies their `check` and `outputs`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::scope::Scope;
use crate::{
    run::commands::{self, Ending},
    scenario::{Command, Timeout, operation::Process},
};

/// How much of the end of each output `$stdout` and `$stderr` have.
const OUTPUT_BYTES: usize = 16 << 20;

/// Retries the process if a fault has been injected, because it may be waiting for the controller.
pub async fn perform(scope: &Scope<'_>, process: &Process) -> Result<()> {
    let (run, mut command) = (scope.run, process.command.clone());
    command.env.insert("NAMESPACE".into(), scope.namespace.into());
    for variable in &process.env {
        let (name, value) = (&variable.name, scope.string(&variable.value));
        let value = value.with_context(|| format!("cannot set the variable {name}"))?;
        // The value is a secret if it would be one when set on the command line.
        run.inputs.secrets.add_command(&format!("{name}={}", host::shell_quote(&value)));
        command.env.insert(name.clone(), value);
    }
    let summary = command.summary();
    run.lab.note(format!("runs {summary}"));
    let result = commands::retry_if_delayed(run, async || attempt(scope, process, &command).await);
    result.await.with_context(|| format!("`{summary}` failed"))
}

async fn attempt(scope: &Scope<'_>, process: &Process, command: &Command) -> Result<()> {
    let limit = match command.timeout {
        Timeout::After(time) => time,
        Timeout::Usual | Timeout::Never => scope.run.inputs.scenario.settings.time_for_a_step(),
    };
    let ending = commands::execute(scope.run, command, Some(limit), OUTPUT_BYTES).await;
    // `$error` has Go's words for an exit code and for a timeout.
    let (stdout, stderr, error) = match &ending {
        Ok(Ending::Exited(it)) => {
            let error = match it.status.code() {
                Some(0) => None,
                Some(code) => Some(format!("exit status {code}")),
                None => Some(it.status.to_string()),
            };
            (&it.stdout[..], &it.stderr[..], error)
        }
        Ok(Ending::TimedOut(_)) => (&[][..], &[][..], Some("signal: killed".to_owned())),
        Err(error) => (&[][..], &[][..], Some(format!("{error:#}"))),
    };
    let [stdout, stderr] = [stdout, stderr].map(String::from_utf8_lossy);
    let scope = scope.with("stdout", stdout).with("stderr", stderr).with("error", error);
    match &process.check {
        Some(check) => scope.ensure_matches(check, &Value::Null, command.skip_log_output)?,
        None => commands::judge(command, &ending?)?,
    }
    scope.publish(&process.outputs, &Value::Null)
}
