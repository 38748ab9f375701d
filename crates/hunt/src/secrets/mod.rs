//! Collects the secret values to redact from all that a hunt prints or saves. A hunt runs a
//! controller through a scenario with injected faults.
//!
//! Runs are judged on the real values. Redaction comes last, because a controller may print a
//! password before it stores it, and because the report of a failure quotes values from other runs.

mod redactor;
#[cfg(test)]
mod tests;

use std::{cell::RefCell, collections::BTreeMap, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use regex::Regex;
use serde_json::Value;

pub use self::redactor::Redactor;
use crate::scenario::Scenario;

/// Usual values of settings. To redact them would hide nothing, and would garble every object.
const COMMON: [&str; 11] = [
    "true", "false", "enabled", "disabled", "default", "none", "trace", "debug", "info", "warn",
    "error",
];

#[derive(Default)]
pub struct Secrets {
    /// From each value to the text that replaces it.
    values: RefCell<BTreeMap<Vec<u8>, String>>,
    /// The names of the scenario's objects and kinds, and the hunt's paths. A value that is part of
    /// one, such as the user name `postgres`, is public.
    public: RefCell<String>,
}

impl Secrets {
    /// Adds the secrets in the scenario's files, even those that no run gets as far as using.
    pub fn add_scenario(&self, scenario: &Scenario) {
        let in_steps = scenario.workload.steps.iter().flat_map(|it| it.objects());
        let for_samples = scenario.samples.iter().flat_map(|it| &it.prerequisites);
        let objects =
            Vec::from_iter(in_steps.chain(for_samples).chain(&scenario.deployment.objects));
        let names = objects.iter().copied().chain(&scenario.deployment.definitions);
        let names = names.flat_map(|it| [&it["apiVersion"], &it["kind"], &it["metadata"]["name"]]);
        let names = names.filter_map(Value::as_str).chain([scenario.name.as_str()]);
        names.for_each(|name| self.add_public(name));
        self.add_public(&scenario.folder.to_string_lossy());

        objects.iter().filter(|it| it["kind"] == "Secret").for_each(|it| self.add_object(it));
        for command in scenario.workload.steps.iter().flat_map(|it| it.commands()) {
            self.add_command(&command.command);
            self.add_command(&command.script);
        }
        // A user's environment variable may be only part of a value under `[env]` in `hunt.toml`,
        // such as a URL's password.
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let is_used = |it: &String| {
                it.contains(&format!("${name}")) || it.contains(&format!("${{{name}}}"))
            };
            if scenario.settings.env.values().any(is_used) {
                self.add_variable(&name, &value.to_string_lossy());
            }
        }
    }

    /// Declares that nothing within `text` is secret. Affects only the values that are added later.
    pub fn add_public(&self, text: &str) {
        self.public.borrow_mut().extend([text, "\n"]);
    }

    pub fn add_variable(&self, name: &str, value: &str) {
        if !["NAMESPACE", "PATH", "HOME"].contains(&name) {
            self.add(value.as_bytes(), format!("[redacted ${name}]"));
        }
    }

    /// Adds the values of the options by which kubectl and helm take a secret, of the variables
    /// whose names suggest one, and the passwords in URLs.
    pub fn add_command(&self, command: &str) {
        static OPTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!(
                r"(?:--(from-literal|[a-z-]*(?:password|token|secret-key|api-key|client-secret))[= ]+",
                r"|\b([A-Z0-9_]*(?:PASSWORD|PASSWD|TOKEN|SECRET|KEY))=)",
                r#"((?:'[^']*'|"[^"]*"|\\.|[^\s;|&)])+)"#,
            ))
                .expect("it is valid")
        });
        // Matches what is not a literal value: a variable, a command substitution, or the next
        // option.
        static NO_VALUE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(\$[A-Z_][A-Z0-9_]*$|\$\{\w+\}$|\$\(|--)").expect("it is valid")
        });
        static URL_PASSWORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"://[^\s:/@]*:([^\s/@]+)@").expect("it is valid"));
        const QUOTES: [char; 2] = ['"', '\''];
        for found in URL_PASSWORD.captures_iter(command).filter(|it| !NO_VALUE.is_match(&it[1])) {
            self.add(found[1].as_bytes(), "[redacted password]".into());
        }
        for found in OPTION.captures_iter(command) {
            let (_, [option, typed]) = found.extract();
            // Both forms are secret: the command is shown as it was typed, and the program gets the
            // value without quotes and escapes.
            for word in shlex::split(typed).map(|it| it.concat()).into_iter().chain([typed.into()])
            {
                let (name, value) = match (option, word.split_once('=')) {
                    ("from-literal", Some(entry)) if command.contains("secret") => entry,
                    ("from-literal", _) => continue,
                    _ => (option, word.as_str()),
                };
                let (name, value) = (name.trim_matches(QUOTES), value.trim_matches(QUOTES));
                if !NO_VALUE.is_match(value) {
                    self.add(value.as_bytes(), format!("[redacted {name}]"));
                }
            }
        }
    }

    /// Adds the values in a Secret, a patch of one, a TokenRequest or a TokenReview.
    pub fn add_object(&self, object: &Value) {
        for field in ["data", "stringData"] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                self.add_entry(key, value, field == "data");
            }
        }
        for field in ["spec", "status"] {
            self.add_entry("token", &object[field]["token"], false);
        }
        for operation in object.as_array().into_iter().flatten() {
            let path = operation["path"].as_str().and_then(|it| it.strip_prefix('/'));
            let value = &operation["value"];
            match path.map(|path| (path, path.split_once('/'))) {
                Some((_, Some((field, key)))) => {
                    self.add_object(&serde_json::json!({ field: { key: value } }))
                }
                Some((field, None)) => self.add_object(&serde_json::json!({ field: value })),
                None => {}
            }
        }
    }

    fn add_entry(&self, key: &str, value: &Value, is_encoded: bool) {
        let text = match value {
            Value::Null => return,
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        // A value that the user forgot to encode is secret too.
        let decoded = BASE64.decode(text.trim()).ok().filter(|_| is_encoded);
        self.add(&decoded.unwrap_or(text.into_bytes()), format!("[redacted {key}]"));
    }

    fn add(&self, value: &[u8], replacement: String) {
        let text = String::from_utf8_lossy(value);
        if !COMMON.contains(&&*text.to_lowercase()) && !self.public.borrow().contains(&*text) {
            self.values.borrow_mut().entry(value.to_owned()).or_insert(replacement);
        }
    }

    /// A redactor for the values that are known by now.
    pub fn redactor(&self) -> Redactor {
        Redactor::new(&self.values.borrow())
    }
}
