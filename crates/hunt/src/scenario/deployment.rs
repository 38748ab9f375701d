//! What has to be in a cluster for the controller under test to run. It comes from the controller's
//! project, from the scenario's own folder, and from its settings in `hunt.toml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use lab::{RbacRules, name_of};
use serde_json::Value;

use super::{
    documents::{items, read_file_or_folder},
    project::Project,
    settings::Settings,
    webhooks::{Webhooks, is_admission_configuration, is_definition, needs_conversion},
    workload::Workload,
};

pub struct Deployment {
    /// The CustomResourceDefinitions.
    pub definitions: Vec<Value>,
    pub webhooks: Webhooks,
    pub rules: RbacRules,
    /// Variables for the controller, which those in the settings override.
    pub env: BTreeMap<String, String>,
    /// The objects to create in a run's namespace before the controller starts.
    pub objects: Vec<Value>,
}

impl Deployment {
    /// Definitions and webhook configurations that the `workload` applies are installed from the
    /// start. The latter are taken out of its steps.
    pub fn new(
        folder: &Path,
        settings: &Settings,
        project: Project,
        workload: &mut Workload,
    ) -> Result<Self> {
        let Project { mut definitions, mut webhooks, rules, env, objects, .. } = project;
        let read = |paths: &[PathBuf]| {
            let each = paths.iter().map(|path| read_file_or_folder(&folder.join(path), folder));
            anyhow::Ok(each.collect::<Result<Vec<_>>>()?.concat())
        };
        let own =
            |name: &str| Vec::from_iter(Some(name.into()).filter(|it| folder.join(it).exists()));

        for (file, object) in read(&[own("crds"), settings.crds.clone()].concat())? {
            ensure!(
                is_definition(&object) || object["kind"] == "Kustomization",
                "{file} has a {}, and only CustomResourceDefinitions belong there. Put a webhook \
                 configuration in webhooks/, and apply anything else in a step.",
                explore::text(&object["kind"])
            );
            definitions.retain(|other| name_of(other) != name_of(&object));
            definitions.extend(is_definition(&object).then_some(object));
        }
        let named = match &settings.webhooks {
            Some(named) => read(named)?,
            // A project may keep its Go source in a folder of this name.
            None if webhooks.is_empty() => read(&own("webhooks"))?,
            None => Vec::new(),
        };
        webhooks.extend(named.into_iter().map(|(_, object)| object));
        for step in &mut workload.steps {
            for object in step.applied() {
                let is_new = !definitions.iter().any(|it| name_of(it) == name_of(object));
                definitions.extend((is_definition(object) && is_new).then(|| object.clone()));
                webhooks.extend(is_admission_configuration(object).then(|| object.clone()));
            }
            // A definition that was applied again would lose the hunt's address for conversions.
            let is_installed = |it: &Value| is_admission_configuration(it) || needs_conversion(it);
            step.actions.retain(|it| !it.applied().is_some_and(is_installed));
        }
        let has_no_webhooks = settings.webhooks.as_ref().is_some_and(Vec::is_empty);
        for definition in
            definitions.iter_mut().filter(|it| has_no_webhooks || !needs_conversion(it))
        {
            definition["spec"].as_object_mut().map(|it| it.remove("conversion"));
        }
        webhooks.retain(|_| !has_no_webhooks);
        let webhooks = Webhooks::new(&webhooks, &definitions, settings.webhook_port);
        let rules = match &settings.rbac[..] {
            [] => rules.unwrap_or_else(RbacRules::allow_all),
            named => rules_in(read(named)?)?,
        };
        Ok(Self { definitions, webhooks, rules, env, objects })
    }
}

fn rules_in(objects: Vec<(String, Value)>) -> Result<RbacRules> {
    let mut rules = RbacRules::default();
    for (_, object) in objects {
        let into = match object["kind"].as_str() {
            Some("Role") => &mut rules.in_the_namespace,
            Some("ClusterRole") => &mut rules.everywhere,
            _ => continue,
        };
        into.extend(items(&object["rules"]).cloned());
    }
    ensure!(
        !rules.everywhere.is_empty() || !rules.in_the_namespace.is_empty(),
        "the files under `rbac` in hunt.toml have no Role or ClusterRole with rules"
    );
    Ok(rules)
}
