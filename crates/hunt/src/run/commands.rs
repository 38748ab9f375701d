//! Runs a scenario's commands. They are the user's own code, and get the lab's kubeconfig alone.

use std::{collections::BTreeMap, env, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use host::process::{Group, Scratch};
use trace::text::clip;

use super::stage::Stage;
use crate::scenario::{Command, expand};

impl Command {
    /// Its first line, unless it is to be kept out of logs.
    pub fn shown(&self) -> String {
        if self.skip_log_output {
            return "a command".into();
        }
        let text = if self.script.is_empty() { &self.command } else { &self.script };
        let is_news =
            |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("set -");
        clip(text.lines().map(str::trim).find(is_news).unwrap_or_default(), 80)
    }

    fn words(&self, variables: &BTreeMap<String, String>) -> Result<Vec<String>> {
        if !self.script.is_empty() {
            return Ok(["/bin/sh", "-c", &self.script].map(String::from).into());
        }
        let words = shlex::split(&expand(&self.command, variables)).filter(|it| !it.is_empty());
        let mut words = words.context("it is empty, or leaves a quote open")?;
        let names_one = |word: &String| word.starts_with("-n") || word.starts_with("--namespace");
        if self.namespaced && !words.iter().any(names_one) {
            words.extend(["--namespace".to_owned(), variables["NAMESPACE"].clone()]);
        }
        Ok(words)
    }
}

/// An error says how it failed.
pub async fn run(stage: &Stage<'_>, command: &Command) -> Result<()> {
    let folder = Scratch::new()?;
    let kubeconfig = folder.path().join("kubeconfig");
    stage.admin.write_kubeconfig(&kubeconfig, stage.lab.namespace())?;

    let mut variables = stage.variables();
    for name in ["HOME", "PATH"] {
        variables.entry(name.into()).or_insert_with(|| env::var(name).unwrap_or_default());
    }
    // kuttl too looks in the `bin` of the folder that it is run in.
    let here = env::current_dir()?;
    if let Some(kubectl) = stage.cast.kubectl.and_then(Path::parent) {
        variables.entry("PATH".into()).and_modify(|path| {
            *path = format!("{}:{}/bin:{path}", kubectl.display(), here.display())
        });
    }
    // Or kubectl would fill the user's own `.kube` folder.
    for (name, path) in [("KUBECONFIG", kubeconfig), ("KUBECACHEDIR", folder.path().join("cache"))]
    {
        variables.insert(name.into(), path.display().to_string());
    }

    let (words, scenario) = (command.words(&variables)?, &stage.cast.scenario.folder);
    let program =
        if words[0].contains('/') { scenario.join(&words[0]) } else { words[0].clone().into() };
    let mut process = tokio::process::Command::new(program);
    process.args(&words[1..]).current_dir(scenario).env_clear().envs(&variables);
    // A fault may rightly make it wait for longer than its own limit.
    let own = Duration::from_secs(command.timeout.try_into().unwrap_or(u32::MAX.into()));
    let limit = own.max(stage.patience());
    let output = tokio::time::timeout(limit, Group::new()?.output(&mut process)).await;
    if command.ignore_failure {
        return Ok(());
    }
    let output =
        output.ok().with_context(|| format!("it took more than {} s", limit.as_secs()))??;
    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(if command.skip_log_output { &[] } else { &said });
    let last = said.lines().rfind(|line| !line.trim().is_empty());
    let last =
        last.map(|line| format!(", and said: {}", clip(line.trim(), 300))).unwrap_or_default();
    ensure!(output.status.success(), "it ended with {}{last}", output.status);
    Ok(())
}
