//! Reads what a kubebuilder or Operator SDK project would deploy, and takes from it what its
//! controller needs in order to run outside a Pod.

mod manager;
mod manifests;

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use explore::text;
use host::tools::Tools;
use lab::RbacRules;
use serde_json::Value;

use self::manifests::Manifests;
use super::{
    settings::Settings,
    webhooks::{is_admission_configuration, is_definition},
};

#[derive(Default)]
pub struct Project {
    pub definitions: Vec<Value>,
    /// Its webhook configurations, and the Services and Deployments that say where they lead.
    pub webhooks: Vec<Value>,
    /// `None` if the controller's permissions are not known.
    pub rules: Option<RbacRules>,
    /// The variables that its Deployment gives the controller.
    pub env: BTreeMap<String, String>,
    /// The ConfigMaps and Secrets that are deployed beside the controller.
    pub objects: Vec<Value>,
    pub notes: Vec<String>,
}

pub fn is_in(folder: &Path) -> bool {
    ["config/crd", "config/default"].iter().any(|it| folder.join(it).is_dir())
}

/// The project that `folder` is part of, within its git repository.
pub fn around(folder: &Path) -> Option<&Path> {
    let mut outwards = folder.ancestors();
    outwards.find(|it| is_in(it) || it.join(".git").exists()).filter(|it| is_in(it))
}

impl Project {
    /// The parts that the `settings` replace are not read.
    pub async fn read(folder: &Path, settings: &Settings, tools: &Tools) -> Result<Self> {
        let mut manifests = Manifests::read(folder, tools).await?;
        let mut definitions = manifests.part("crd", is_definition).await?;
        definitions.retain(is_definition);
        let webhooks = match settings.webhooks {
            None => manifests.part("webhook", is_admission_configuration).await?,
            Some(_) => Vec::new(),
        };
        let rbac = match settings.rbac[..] {
            [] => manifests.part("rbac", |it| text(&it["kind"]).ends_with("RoleBinding")).await?,
            _ => Vec::new(),
        };
        let deployed = manifests.part("manager", |it| it["kind"] == "Deployment").await?;

        let is_data = |it: &&Value| matches!(text(&it["kind"]), "ConfigMap" | "Secret");
        let mut objects = Vec::from_iter(deployed.iter().filter(is_data).cloned());
        objects.iter_mut().for_each(|it| it["metadata"]["namespace"] = Value::Null);
        let mut notes = manifests.notes;
        let rules = manager::rules(&rbac).unwrap_or_else(|role| {
            notes.push(format!("The controller has full permissions, because the project does not list the rules of its role {role}."));
            None
        });
        let mut env = BTreeMap::new();
        for (name, value) in manager::variables(&deployed) {
            match value {
                Some(value) => _ = env.insert(name, value),
                None if settings.env.contains_key(&name) => {}
                None => notes.push(format!("The manager's variable {name} is not set. If it is needed, give it under [env] in hunt.toml.")),
            }
        }
        Ok(Self { definitions, webhooks, rules, env, objects, notes })
    }
}
