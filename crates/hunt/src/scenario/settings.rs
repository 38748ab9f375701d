//! Reads `hunt.toml`, the settings for a hunt, which runs a controller through a scenario with
//! injected faults. `docs/hunting.md` describes each key.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use explore::Kind;
use k8s_openapi::jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// The latest version of the file format that can be read.
const FORMAT: u32 = 1;
const MAX_PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    format: u32,
    /// The kinds of fault to inject.
    pub kinds: Vec<Kind>,
    /// The kinds of object and the fields to leave out when runs are compared.
    pub ignore: Vec<String>,
    /// How long the controller may take to recover from a fault.
    #[serde(deserialize_with = "time")]
    pub patience: Duration,
    /// In a run with no fault, a step is over when nothing has changed for this long.
    #[serde(deserialize_with = "time")]
    pub quiet: Duration,
    /// The built-in controllers to run beside the one under test.
    pub controllers: Option<Vec<String>>,
    /// Whether to simulate a kubelet, so that Pods become Ready.
    pub kubelet: bool,
    pub crds: Vec<PathBuf>,
    pub rbac: Vec<PathBuf>,
    /// The kubebuilder project that the CRDs, the permissions and the webhooks come from.
    pub project: Option<PathBuf>,
    pub samples: Vec<PathBuf>,
    /// The most edits to try on one sample.
    pub edits: usize,
    /// The files of the webhook configurations. An empty list turns all webhooks off.
    pub webhooks: Option<Vec<PathBuf>>,
    pub webhook_port: Option<u16>,
    pub network: Option<Network>,
    /// The keys that the file sets.
    #[serde(skip)]
    stated: Vec<String>,
    #[serde(deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
}

/// The network in which the controller runs.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// Its own, which leads only to the API server.
    Private,
    /// This machine's.
    Host,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format: FORMAT,
            kinds: Kind::defaults(),
            ignore: Vec::new(),
            // kopf tries a failed handler again after a minute.
            patience: Duration::from_secs(75),
            // The Job controller batches events for a second before it acts.
            quiet: Duration::from_millis(1200),
            controllers: None,
            kubelet: true,
            crds: Vec::new(),
            rbac: Vec::new(),
            project: None,
            samples: Vec::new(),
            edits: 30,
            webhooks: None,
            webhook_port: None,
            network: None,
            stated: Vec::new(),
            env: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn open(file: &Path) -> Result<Self> {
        if !file.exists() {
            return Ok(Self::default());
        }
        Self::parse(&host::files::read(file)?).context("hunt.toml")
    }

    /// The timeout of a step that sets none: kuttl's default, or `patience` if the user has set it.
    pub fn time_for_a_step(&self) -> Duration {
        if self.states("patience") { self.patience } else { Duration::from_secs(30) }
    }

    /// Whether the user has set this key, even if to its default.
    pub fn states(&self, key: &str) -> bool {
        self.stated.iter().any(|it| it == key)
    }

    fn parse(text: &str) -> Result<Self> {
        let table: toml::Table =
            text.parse().map_err(|error| describe_without_values(&error, text))?;
        let format = table.get("format").and_then(toml::Value::as_integer);
        ensure!(
            format.is_none_or(|it| it <= FORMAT.into()),
            "it has a later format than this workbook reads: update the workbook"
        );
        let mut settings: Self =
            toml::from_str(text).map_err(|error| describe_without_values(&error, text))?;
        settings.stated = table.keys().cloned().collect();
        ensure!(
            !settings.kinds.is_empty(),
            "`kinds` is empty. Leave it out to use the default kinds."
        );
        ensure!(settings.patience > settings.quiet, "`patience` must be longer than `quiet`");
        ensure!(settings.patience <= MAX_PATIENCE, "`patience` can be an hour at most");
        ensure!(
            settings.ignore.iter().all(|it| !it.trim().is_empty()),
            "`ignore` has an empty entry"
        );
        for ours in ["KUBECONFIG", "NAMESPACE"] {
            ensure!(!settings.env.contains_key(ours), "`env` sets {ours}, which the hunt must set");
        }
        Ok(settings)
    }
}

/// The position and the cause of an error. toml's own message quotes the line, and serde's quotes
/// a value of the wrong type. Either may be a secret from `[env]`.
fn describe_without_values(error: &toml::de::Error, text: &str) -> anyhow::Error {
    let message = error.message();
    let quotes_a_value =
        message.starts_with("invalid type") || message.starts_with("invalid value");
    let cause = match message.rsplit_once(", expected ").filter(|_| quotes_a_value) {
        Some((_, expected)) => anyhow!("expected {expected}"),
        None => anyhow!("{message}"),
    };
    let Some(before) = error.span().and_then(|span| text.get(..span.start)) else { return cause };
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|it| *it != '\n').count() + 1;
    cause.context(format!("line {line}, column {column}"))
}

/// Reads `90s`, `10m`, `1h 30m` or `250ms`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let bare = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = bare.or_else(|| text.parse::<SignedDuration>().ok()?.try_into().ok());
    let time = time.filter(|it| !it.is_zero() && it.as_secs() < u32::MAX.into());
    time.ok_or(format!("{text:?} is not a time, such as 90s or 10m"))
}

fn as_text<E: Error>(value: toml::Value) -> Result<String, E> {
    match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Array(_) | toml::Value::Table(_) => Err(E::custom("expected one value")),
        other => Ok(other.to_string()),
    }
}

fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    duration(&as_text(toml::Value::deserialize(from)?)?).map_err(D::Error::custom)
}

fn variables<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let table = toml::Table::deserialize(from)?.into_iter();
    table.map(|(name, value)| Ok((name, as_text(value)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_can_be_written_as_people_write_it() {
        for text in ["90", "90s", "1m30s", "1m 30s", "1.5m", " 90 seconds", "90S"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        for text in ["", "0", "-5s", "soon", "1e30", "nan"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn the_first_format_opens_whole() {
        let settings = Settings::parse(include_str!("../../tests/fixtures/hunt-1.toml")).unwrap();
        assert_eq!(settings.kinds, [Kind::Kill, Kind::LoseReply]);
        assert_eq!((settings.patience.as_secs(), settings.quiet.as_millis()), (20, 500));
        assert_eq!((&*settings.env["WORKERS"], &*settings.env["WATCH"]), ("2", "$NAMESPACE"));
        assert_eq!((settings.ignore.len(), settings.crds.len(), settings.rbac.len()), (2, 1, 1));
        assert!(!settings.kubelet && settings.controllers.unwrap() == ["deployment", "replicaset"]);
    }

    #[test]
    fn an_error_has_a_position_and_a_cause_and_no_value() {
        for (text, expected) in [
            ("[env]\nTOKEN = s3cr3t99", "line 2, column 9: string values must be quoted"),
            ("[env]\nTOKEN = \"s3cr3t99", "line 2, column 18: "),
            ("[env]\nTOKEN = 'a'\nTOKEN = 's3cr3t99'", "line 3, column 1: duplicate key"),
            ("[env]\nTOKEN = ['s3cr3t99']", "expected one value"),
            ("[env]\nTOKEN = 9999999999999999999999", "line 2, column 9: "),
            ("env = 'TOKEN=s3cr3t99'", "line 1, column 7: expected a map"),
            ("TOKEN = 's3cr3t99'", "line 1, column 1: unknown field `TOKEN`"),
        ] {
            let error = format!("{:#}", Settings::parse(text).err().unwrap());
            assert!(error.contains(expected) && !error.contains("99"), "{error}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, named) in [
            ("patince = 5", "patince"),
            ("kinds = ['lagg']", "lagg"),
            ("quiet = 'soon'", "soon"),
            ("format = 2\nnew = 1", "update the workbook"),
            ("env.KUBECONFIG = 'mine'", "KUBECONFIG"),
        ] {
            let error = format!("{:#}", Settings::parse(text).err().unwrap());
            assert!(error.contains(named), "{error}");
        }
    }
}
