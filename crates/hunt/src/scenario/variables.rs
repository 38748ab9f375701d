//! Finds and expands `$VARIABLES` in the commands and paths of a kuttl test case, and in the
//! `[env]` table of its settings file, `hunt.toml`.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Result, ensure};
use regex::{Captures, Regex};

/// The variables that a hunt sets for every command.
const ALWAYS_SET: [&str; 4] = ["NAMESPACE", "KUBECONFIG", "HOME", "PATH"];

/// What Go's `os.Expand` replaces. It takes a digit or a punctuation mark such as `?` as a name of
/// one character, and drops a `${` that is never closed.
static GO_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$([-*#$@!?0-9]|[A-Za-z0-9_]+|\{[^}]*\}|\{)").expect("it is valid")
});

/// A value of `[env]` with each `$NAME` and `${NAME}` replaced. `$$` is a dollar sign.
pub fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$|[A-Za-z0-9_]+|\{[^}]*\})").expect("it is valid"));
    replace(&VARIABLE, text, |name| variables.get(name).cloned())
}

/// A `command` or a path with its variables replaced. A variable that is not set becomes empty.
pub fn expand_as_kuttl(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    replace(&GO_VARIABLE, text, value_of)
}

/// An argument of a Chainsaw `command` with its variables replaced. A variable that is not set
/// stays, without any braces.
pub fn expand_as_chainsaw(text: &str, variables: &BTreeMap<String, String>) -> String {
    replace(&GO_VARIABLE, text, |name| variables.get(name).cloned().or(Some(format!("${name}"))))
}

fn replace(variable: &Regex, text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let value = |found: &Captures| match found[1].trim_matches(['{', '}']) {
        "$" => "$".to_owned(),
        name => value_of(name).unwrap_or_default(),
    };
    variable.replace_all(text, value).into_owned()
}

/// A variable of the user's own environment. `KUBECONFIG` is never taken from there.
pub fn from_user_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| name != "KUBECONFIG" && !value.is_empty())
}

/// Refuses the use of a variable of the user's that `env`, from `hunt.toml`, does not list. kuttl and
/// Chainsaw would pass the user's value, and an empty string would change the test's meaning.
pub fn ensure_passed(name: &str, env: &BTreeMap<String, String>) -> Result<()> {
    let is_given = ALWAYS_SET.contains(&name) || env.contains_key(name);
    ensure!(
        is_given || from_user_environment(name).is_none(),
        "it uses ${name}, and a hunt does not pass your environment to commands. Under \
         [env] in hunt.toml, add: {name} = \"${name}\""
    );
    Ok(())
}

/// The variables that a `command` uses.
pub fn in_command(command: &str) -> Vec<&str> {
    let names = GO_VARIABLE.captures_iter(command).filter_map(|found| found.get(1));
    names.map(|name| name.as_str().trim_matches(['{', '}'])).collect()
}

/// The variables that a `script` expects to inherit: those that it uses with no default value, and
/// that neither the script nor the shell sets.
pub fn in_script(script: &str) -> Vec<&str> {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        // The first two alternatives consume a comment line and an escaped character.
        Regex::new(r"(?m)^\s*#.*|\\.|\$([A-Za-z_]\w*|\{\w+\})").expect("it is valid")
    });
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"^|[;&|({]|\b(?:export|local|readonly|if|then|else|do)\s";
        Regex::new(&format!(r"(?m)(?:{start})\s*(\w+)=|\b(?:for|read)\s([-\w ]+)"))
            .expect("it is valid")
    });
    let mut own = vec!["PWD", "OLDPWD", "IFS", "PPID", "_"];
    for found in ASSIGNMENT.captures_iter(script) {
        own.extend(found.iter().skip(1).flatten().flat_map(|names| names.as_str().split(' ')));
    }
    let names = USE.captures_iter(script).filter_map(|found| found.get(1));
    let names = names.map(|name| name.as_str().trim_matches(['{', '}']));
    names.filter(|name| !own.contains(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_expanded_as_go_does_it_and_a_setting_keeps_its_punctuation() {
        let known = BTreeMap::from([("A".to_owned(), "a".to_owned())]);
        let text = "$A ${A}b $Ab $$A $1st $? $(date) {$.x} $";
        let command = expand_as_kuttl(text, |name| known.get(name).cloned());
        assert_eq!(command, "a ab  $A st  $(date) {$.x} $");
        assert_eq!(expand("pa$!s$A", &known), "pa$!sa");
    }

    #[test]
    fn a_script_inherits_only_what_it_does_not_set() {
        let script = "# $COMMENT\nA=1; export B=2\nfor C in 1; do read -r D E; done\n\
            set-env IMAGE=$IMAGE ${TAG} $A $B $C $D $E ${F:-default} \\$G $PWD";
        assert_eq!(in_script(script), ["IMAGE", "TAG"]);
    }
}
