//! A scenario: a kuttl test case, the CRDs that it needs, and its settings in `hunt.toml`. A hunt
//! runs a controller through the scenario many times, with different injected faults.

mod chainsaw;
mod command;
mod documents;
pub mod expression;
mod kuttl;
pub mod operation;
mod settings;
mod step;
mod subset;
mod variables;
mod workload;
mod yaml;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use host::files::file_name;
use lab::RbacRules;
use serde_json::Value;

pub use self::{
    command::{Command, Timeout},
    settings::{Settings, duration},
    step::{Action, Deletion, Expectation, Step},
    subset::mismatch,
    variables::expand,
    workload::Workload,
};

/// Advice to append to an error that says what needs a webhook.
pub const NO_WEBHOOKS: &str = "A hunt cannot serve webhooks: the API server has no way to call \
    your controller. Start it with its webhooks off (in a Kubebuilder project, \
    ENABLE_WEBHOOKS=false), leave their configurations out, and write the defaults that they would have set into the steps.";

pub struct Scenario {
    pub name: String,
    pub(crate) folder: PathBuf,
    pub(crate) settings: Settings,
    /// The CustomResourceDefinitions to install first.
    pub definitions: Vec<Value>,
    pub(crate) rules: RbacRules,
    pub(crate) workload: Workload,
    /// What the user should know of the files and fields that are ignored.
    pub(crate) notes: Vec<String>,
}

impl Scenario {
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "the scenario {} is not a folder", folder.display());
        let read = Self::read(folder.canonicalize()?);
        read.with_context(|| format!("cannot use the scenario {}", folder.display()))
    }

    fn read(folder: PathBuf) -> Result<Self> {
        let settings = Settings::open(&folder.join("hunt.toml"))?;
        let read = if chainsaw::is_in(&folder) { chainsaw::read } else { kuttl::read };
        let (steps, notes) = read(&folder, &settings.env)?;

        let own = Some(folder.join("crds")).filter(|it| it.exists());
        let mut definitions = Vec::new();
        for path in own.into_iter().chain(settings.crds.iter().map(|it| folder.join(it))) {
            for (file, object) in documents::read_file_or_folder(&path, &folder)? {
                refuse_webhooks(&object).context(file.clone())?;
                ensure!(
                    is_definition(&object) || object["kind"] == "Kustomization",
                    "{file} has a {}, and only CustomResourceDefinitions belong there. Apply it \
                     in a step.",
                    explore::text(&object["kind"])
                );
                definitions.extend(is_definition(&object).then_some(object));
            }
        }
        for step in &steps {
            for object in step.applied() {
                refuse_webhooks(object).with_context(|| step.title())?;
                let is_new = !definitions.iter().any(|it| lab::name_of(it) == lab::name_of(object));
                definitions.extend((is_definition(object) && is_new).then(|| object.clone()));
            }
        }
        let rules = rules(&folder, &settings.rbac)?;
        let workload = Workload { steps };
        Ok(Self { name: file_name(&folder), folder, settings, definitions, rules, workload, notes })
    }
}

fn is_definition(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

fn refuse_webhooks(object: &Value) -> Result<()> {
    let (kind, name) = (explore::text(&object["kind"]), lab::name_of(object));
    let converts = is_definition(object) && object["spec"]["conversion"]["strategy"] == "Webhook";
    let admits = matches!(kind, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration");
    ensure!(!converts && !admits, "the {kind} {name} calls a webhook. {NO_WEBHOOKS}");
    Ok(())
}

fn rules(folder: &Path, files: &[PathBuf]) -> Result<RbacRules> {
    if files.is_empty() {
        return Ok(RbacRules::allow_all());
    }
    let mut rules = RbacRules::default();
    for path in files {
        for (_, object) in documents::read_file_or_folder(&folder.join(path), folder)? {
            let into = match object["kind"].as_str() {
                Some("Role") => &mut rules.in_the_namespace,
                Some("ClusterRole") => &mut rules.everywhere,
                _ => continue,
            };
            into.extend(object["rules"].as_array().into_iter().flatten().cloned());
        }
    }
    if rules.everywhere.is_empty() && rules.in_the_namespace.is_empty() {
        bail!("the files under `rbac` in hunt.toml have no Role or ClusterRole with rules");
    }
    Ok(rules)
}
