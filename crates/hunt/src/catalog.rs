//! The kinds that a cluster serves.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::{Client, Discovery, discovery::Scope};
use lab::ResourceType;
use serde_json::Value;

/// Writes to these are no part of what a controller achieves.
pub fn is_bookkeeping(group: &str, plural: &str) -> bool {
    matches!(
        (group, plural),
        ("" | "events.k8s.io", "events")
            | ("coordination.k8s.io", "leases")
 // The server makes one for each Service.
 | ("networking.k8s.io", "ipaddresses")
            | ("apiextensions.k8s.io" | "authentication.k8s.io" | "authorization.k8s.io", _)
            | ("kopf.dev" | "zalando.org", "kopfpeerings" | "clusterkopfpeerings")
    )
}

struct Entry {
    kind: ResourceType,
    /// As `kind` in a manifest has it.
    called: String,
    can_be_watched: bool,
}

/// Of each group, the preferred version comes first.
pub struct Catalog(Vec<Entry>);

impl Catalog {
    /// Waits until it has these CustomResourceDefinitions: discovery trails their installation.
    pub async fn with(client: Client, definitions: &[Value]) -> Result<Self> {
        let complete = async {
            loop {
                let catalog = Self::of(client.clone()).await?;
                let has = |definition: &Value| {
                    let (plural, group) = lab::name_of(definition).split_once('.')?;
                    catalog.plural(group, plural)
                };
                if definitions.iter().all(|it| has(it).is_some()) {
                    return Ok(catalog);
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let catalog = tokio::time::timeout(Duration::from_secs(30), complete).await;
        catalog.context("a custom resource is not served. Does each have a version that is?")?
    }

    async fn of(client: Client) -> Result<Self> {
        let (discovery, mut entries) = (Discovery::new(client).run_aggregated().await?, Vec::new());
        for group in discovery.groups_alphabetical() {
            let versions = group.preferred_version().into_iter().chain(group.versions());
            for (resource, can) in versions.flat_map(|version| group.versioned_resources(version)) {
                let kind = ResourceType {
                    group: resource.group.into(),
                    version: resource.version.into(),
                    plural: resource.plural.into(),
                    namespaced: can.scope == Scope::Namespaced,
                };
                let can_be_watched = can.supports_operation("watch");
                entries.push(Entry { kind, called: resource.kind, can_be_watched });
            }
        }
        Ok(Self(entries))
    }

    pub fn called(&self, api_version: &str, called: &str) -> Result<ResourceType> {
        let is_it = |it: &&Entry| it.called == called && it.kind.api_version() == api_version;
        self.0.iter().find(is_it).map(|it| it.kind.clone()).with_context(|| {
            format!("the cluster serves no {called} in {api_version}. Is its definition in crds/?")
        })
    }

    pub fn plural(&self, group: &str, plural: &str) -> Option<ResourceType> {
        let mut kinds = self.0.iter().map(|it| &it.kind);
        kinds.find(|it| it.group == group && it.plural == plural).cloned()
    }

    /// Each kind that can be watched, in one version.
    pub fn all(&self) -> Vec<ResourceType> {
        let mut all: Vec<ResourceType> = Vec::new();
        for Entry { kind, .. } in self.0.iter().filter(|it| it.can_be_watched) {
            if !all.iter().any(|it| it.group == kind.group && it.plural == kind.plural) {
                all.push(kind.clone());
            }
        }
        all
    }
}
