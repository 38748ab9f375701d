//! The resource types that a cluster serves, from API discovery.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::{Client, Discovery, discovery::Scope};
use lab::ResourceType;
use serde_json::Value;

struct Entry {
    resource: ResourceType,
    kind: String,
    can_be_watched: bool,
}

/// Every version of every resource. Within each API group, the preferred version comes first.
/// A custom resource's storage version comes before that, because it can be read while the
/// controller, and with it the conversion webhook, is stopped.
pub struct Catalog(Vec<Entry>);

pub const ADMISSION_KINDS: [&str; 2] =
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// The type of one of the [`ADMISSION_KINDS`].
pub fn admission_type(kind: &str) -> ResourceType {
    let plural = format!("{}s", kind.to_lowercase()).into();
    ResourceType { plural, ..ResourceType::v1("admissionregistration.k8s.io", "").cluster_wide() }
}

fn is_stored(resource: &ResourceType, definition: &Value) -> bool {
    let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
    lab::name_of(definition) == format!("{}.{}", resource.plural, resource.group)
        && versions.any(|it| it["storage"] == true && it["name"] == *resource.version)
}

impl Catalog {
    /// Waits until discovery lists these CustomResourceDefinitions, which takes a moment after
    /// they have been installed.
    pub async fn including(client: Client, definitions: &[Value]) -> Result<Self> {
        let complete = async {
            loop {
                let mut catalog = Self::discover(client.clone()).await?;
                catalog
                    .0
                    .sort_by_key(|it| !definitions.iter().any(|crd| is_stored(&it.resource, crd)));
                let has = |definition: &Value| {
                    let (plural, group) = lab::name_of(definition).split_once('.')?;
                    catalog.by_plural(group, plural)
                };
                if definitions.iter().all(|it| has(it).is_some()) {
                    return Ok(catalog);
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let catalog = tokio::time::timeout(Duration::from_secs(30), complete).await;
        catalog.context(
            "a custom resource is not served. Does each definition have a served version?",
        )?
    }

    async fn discover(client: Client) -> Result<Self> {
        let (discovery, mut entries) = (Discovery::new(client).run_aggregated().await?, Vec::new());
        for group in discovery.groups_alphabetical() {
            let versions = group.preferred_version().into_iter().chain(group.versions());
            for (api, capabilities) in
                versions.flat_map(|version| group.versioned_resources(version))
            {
                let resource = ResourceType {
                    group: api.group.into(),
                    version: api.version.into(),
                    plural: api.plural.into(),
                    namespaced: capabilities.scope == Scope::Namespaced,
                };
                let can_be_watched = capabilities.supports_operation("watch");
                entries.push(Entry { resource, kind: api.kind, can_be_watched });
            }
        }
        Ok(Self(entries))
    }

    /// The type of a manifest that has this `apiVersion` and `kind`.
    pub fn by_kind(&self, api_version: &str, kind: &str) -> Result<ResourceType> {
        let entry =
            self.0.iter().find(|it| it.kind == kind && it.resource.api_version() == api_version);
        entry.map(|it| it.resource.clone()).with_context(|| {
            format!("the cluster serves no {kind} in {api_version}. Put its definition in crds/")
        })
    }

    pub fn by_plural(&self, group: &str, plural: &str) -> Option<ResourceType> {
        let mut resources = self.0.iter().map(|it| &it.resource);
        resources.find(|it| it.group == group && it.plural == plural).cloned()
    }

    /// Each resource that can be watched, in the first of its versions.
    pub fn watchable(&self) -> Vec<ResourceType> {
        let mut all: Vec<ResourceType> = Vec::new();
        for Entry { resource, .. } in self.0.iter().filter(|it| it.can_be_watched) {
            if !all.iter().any(|it| it.group == resource.group && it.plural == resource.plural) {
                all.push(resource.clone());
            }
        }
        all
    }
}
