//! A command in a kuttl `TestStep` or `TestAssert`, and how kuttl splits it into arguments.
//!
//! A hunt, which messages refer to, runs a kuttl test case against a controller with injected
//! faults.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};

use super::variables;

#[derive(Clone, Default)]
pub struct Command {
    pub command: String,
    pub script: String,
    pub namespaced: bool,
    pub ignore_failure: bool,
    pub skip_log_output: bool,
    pub timeout: Timeout,
    /// For Chainsaw, the program and its arguments, or the shell and what precedes the `script`.
    /// `command` is then only shown.
    pub words: Vec<String>,
    /// Variables for this command alone.
    pub env: BTreeMap<String, String>,
    /// Where it runs, from the scenario's folder.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Timeout {
    /// The time that a step has by default.
    #[default]
    Usual,
    After(Duration),
    Never,
}

impl Command {
    /// Refuses a command that could not run as it does under kuttl. `env` is from `hunt.toml`.
    pub(super) fn validate(&self, env: &BTreeMap<String, String>) -> Result<()> {
        let Self { command, script, namespaced, .. } = self;
        ensure!(command.is_empty() != script.is_empty(), "give either `command` or `script`");
        ensure!(
            script.is_empty() || !namespaced,
            "a `script` cannot be `namespaced`: use $NAMESPACE"
        );
        split(command)?;
        self.validate_variables(env)
    }

    /// Refuses a command that uses a variable of the user's that `env` does not list.
    pub(super) fn validate_variables(&self, env: &BTreeMap<String, String>) -> Result<()> {
        let names = [variables::in_command(&self.command), variables::in_script(&self.script)];
        names.concat().into_iter().try_for_each(|name| variables::ensure_passed(name, env))
    }

    /// The program and its arguments.
    pub fn arguments(&self, variables: &BTreeMap<String, String>) -> Result<Vec<String>> {
        if let Some((program, rest)) = self.words.split_first() {
            let rest = match self.script.is_empty() {
                true => {
                    rest.iter().map(|it| variables::expand_as_chainsaw(it, variables)).collect()
                }
                false => [rest, std::slice::from_ref(&self.script)].concat(),
            };
            return Ok([vec![program.clone()], rest].concat());
        }
        if !self.script.is_empty() {
            return Ok(["/bin/sh", "-c", &self.script].map(String::from).into());
        }
        let line = variables::expand_as_kuttl(&self.command, |name| variables.get(name).cloned());
        let mut words = split(&line)?;
        ensure!(!words.is_empty(), "it is empty");
        if self.namespaced && namespace_in(&words).is_empty() {
            words.extend(["--namespace".to_owned(), variables["NAMESPACE"].clone()]);
        }
        Ok(words)
    }
}

/// The value of the last `-n` or `--namespace` before any `--`, or the empty string.
fn namespace_in(words: &[String]) -> &str {
    let (mut words, mut namespace) = (words.iter().map(String::as_str), "");
    while let Some(word) = words.next().filter(|word| *word != "--") {
        let mut attached = ["--namespace=", "-n=", "-n"].into_iter();
        namespace = match word {
            "-n" | "--namespace" => words.next().unwrap_or_default(),
            _ => attached.find_map(|flag| word.strip_prefix(flag)).unwrap_or(namespace),
        };
    }
    namespace
}

/// Splits a line as github.com/google/shlex does for kuttl. Unlike in a shell, a backslash between
/// double quotes escapes any character.
fn split(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => {
                match characters.next().context("it ends in a backslash")? {
                    '\n' => {}
                    escaped => word.get_or_insert_default().push(escaped),
                }
            }
            ('"' | '\'', None) => {
                word.get_or_insert_default();
                quote = Some(character);
            }
            (_, Some(open)) if character == open => quote = None,
            (' ' | '\t' | '\r' | '\n', None) => words.extend(word.take()),
            ('#', None) if word.is_none() => drop(characters.find(|it| *it == '\n')),
            _ => word.get_or_insert_default().push(character),
        }
    }
    ensure!(quote.is_none(), "a quote is not closed");
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str, namespaced: bool) -> Vec<String> {
        let variables = BTreeMap::from([("NAMESPACE".to_owned(), "run".to_owned())]);
        let command = Command { command: command.into(), namespaced, ..Command::default() };
        command.arguments(&variables).unwrap()
    }

    #[test]
    fn a_command_is_split_as_kuttl_splits_it() {
        let line = "k \"a\\.b c\" 'a\\.b' '' a\\ b#c \\\n $NAMESPACE # no more\nlast";
        assert_eq!(words(line, false), ["k", "a.b c", "a\\.b", "", "a b#c", "run", "last"]);
    }

    #[test]
    fn a_namespaced_command_gets_the_namespace_unless_it_names_one() {
        let gets_it = |line| words(line, true).ends_with(&["--namespace".into(), "run".into()]);
        for line in ["k -n a", "k -na", "k -n=a", "k --namespace a", "k --namespace=a get"] {
            assert!(!gets_it(line), "{line}");
        }
        for line in ["k get", "k --namespaced", "k --namespace=$UNSET", "k run a -- tail -n 1"] {
            assert!(gets_it(line), "{line}");
        }
    }
}
