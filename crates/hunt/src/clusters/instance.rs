//! Sets up one cluster for a hunt, and resets it between runs. A hunt runs a controller through a
//! scenario many times, with different injected faults.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result};
use cluster::{Backend, Cluster, Profile, tls::Identity};
use futures::future::try_join_all;
use host::{process::TempFolder, tools::Tools};
use kube::{Client, api::Patch};
use lab::ResourceType;
use serde_json::Value;
use trace::ObservedObject;

use super::{
    cleanup,
    restore::{ObjectKey, Originals},
};
use crate::{
    catalog::{ADMISSION_KINDS, Catalog, admission_type},
    network::Relay,
    scenario::needs_conversion,
};

const DEFINITIONS: ResourceType =
    ResourceType::v1("apiextensions.k8s.io", "customresourcedefinitions").cluster_wide();
const TIME_TO_RESET: Duration = Duration::from_secs(120);

pub struct ClusterConfig<'a> {
    pub tools: &'a Tools,
    pub backend: Backend,
    /// The CustomResourceDefinitions to install.
    pub definitions: Vec<Value>,
    /// The built-in controllers to run, beyond those that every cluster has.
    pub controllers: Vec<String>,
    /// The controller's admission webhook configurations.
    pub webhooks: &'a [Value],
}

/// A cluster that can be reset to its state before the first run.
pub struct HuntCluster {
    pub cluster: Cluster,
    pub admin: Client,
    /// The serving certificate for the webhooks of the controllers that run in this cluster.
    pub webhook_identity: Identity,
    /// The port on which the server calls conversion webhooks. A conversion depends only on the
    /// object, so any run's controller may answer.
    pub conversions: Relay,
    originals: Originals,
    /// The resources of which runs may have left objects behind.
    used_resources: RefCell<Vec<ResourceType>>,
    /// Holds a kind cluster's files, and removes the cluster when it is dropped.
    _folder: Option<TempFolder>,
}

impl HuntCluster {
    pub async fn start(config: &ClusterConfig<'_>) -> Result<(Self, Catalog)> {
        let (cluster, _folder) = match config.backend {
            Backend::Embedded => (Cluster::temporary(config.tools, Profile::Minimal).await?, None),
            Backend::Kind => {
                Cluster::temporary_kind(config.tools).await.map(|it| (it.0, Some(it.1)))?
            }
        };
        // The CRDs are installed before the controllers start, because the garbage collector looks
        // for new kinds only twice a minute.
        let (webhook_identity, conversions) = (Identity::for_loopback()?, Relay::open().await?);
        let mut definitions = config.definitions.clone();
        for definition in definitions.iter_mut().filter(|it| needs_conversion(it)) {
            let client = &mut definition["spec"]["conversion"]["webhook"]["clientConfig"];
            *client = conversions.client_config(client, &webhook_identity.authority);
        }
        let installed = lab::install_crds(&cluster.access, &definitions).await;
        installed.context("cannot install the scenario's custom resources")?;
        let admin = cluster.access.client("default")?;
        try_join_all(definitions.iter().map(|it| backdate(&admin, lab::name_of(it)))).await?;
        let catalog = Catalog::including(admin.clone(), &config.definitions).await?;

        for configuration in config.webhooks {
            create_without_effect(&admin, configuration).await?;
        }

        let more = config.controllers.iter().map(String::as_str);
        let controllers = Vec::from_iter(["pvc-protection"].into_iter().chain(more)).join(",");
        // The rate limits are high because one controller manager serves all the runs in its
        // cluster.
        let flags =
            [&format!("--controllers={controllers}"), "--kube-api-qps=500", "--kube-api-burst=500"];
        let started = cluster.ensure_controllers_with(&flags).await;
        started
            .context("cannot start the built-in controllers. Check `controllers` in hunt.toml")?;
        let originals = Originals::of(&admin, &catalog.watchable(), config.backend).await?;
        let used_resources = // A run that is cancelled leaves its webhook configurations behind.
            ADMISSION_KINDS.map(admission_type).into_iter().chain([ResourceType::v1("coordination.k8s.io", "leases")]).collect::<Vec<_>>().into();
        let this = Self {
            cluster,
            admin,
            webhook_identity,
            conversions,
            originals,
            used_resources,
            _folder,
        };
        Ok((this, catalog))
    }

    /// The CustomResourceDefinitions that a run has added, as they could be installed elsewhere.
    pub async fn new_definitions(&self) -> Result<Vec<Value>> {
        let kind = DEFINITIONS;
        let all = lab::items_of(
            self.admin.request(kind.request_builder("").list(&Default::default())?).await?,
        );
        let portable = |stored: Value| {
            serde_json::json!({
                "apiVersion": kind.api_version(), "kind": "CustomResourceDefinition",
                "metadata": { "name": lab::name_of(&stored), "annotations": stored["metadata"]["annotations"] },
                "spec": stored["spec"],
            })
        };
        Ok(all.into_iter().filter(|it| !self.originals.has(it)).map(portable).collect())
    }

    /// Adds to the resources that each reset looks at.
    pub fn mark_used(&self, resources: impl IntoIterator<Item = ResourceType>) {
        let mut used = self.used_resources.borrow_mut();
        for resource in resources {
            if !used.contains(&resource) {
                used.push(resource);
            }
        }
    }

    /// The original versions of those `objects` that were there before any run.
    pub fn originals_of(&self, objects: &[ObjectKey]) -> Vec<ObservedObject> {
        objects.iter().filter_map(|key| self.originals.get(key)).collect()
    }

    /// Removes the objects and namespaces that runs have left, and undoes their changes to the
    /// objects that were there before.
    pub async fn reset(&self) -> Result<()> {
        let resources = &self.used_resources.borrow().clone();
        let is_original = |object: &Value| self.originals.has(object);
        let reset = tokio::time::timeout(TIME_TO_RESET, async {
            cleanup::remove_leftovers(&self.admin, is_original, resources, self.cluster.backend)
                .await?;
            self.originals.restore(&self.admin, resources).await
        });
        reset.await?.context("cannot clear the cluster for the next run")
    }
}

/// Makes a CustomResourceDefinition look old. For five seconds after one is established, the server
/// delays each create of that type by two seconds.
async fn backdate(admin: &Client, name: &str) -> Result<()> {
    let requests = DEFINITIONS.request_builder("");
    let mut stored: Value = admin.request(requests.get(name, &Default::default())?).await?;
    let conditions = &mut stored["status"]["conditions"];
    conditions
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(|it| it["lastTransitionTime"] = "2020-01-01T00:00:00Z".into());
    let patch = Patch::Merge(serde_json::json!({ "status": { "conditions": conditions } }));
    Ok(admin
        .request_text(requests.patch_subresource("status", name, &Default::default(), &patch)?)
        .await
        .map(drop)?)
}

/// Creates a copy of a webhook configuration that matches no request. Each run registers its own
/// webhooks, but some controllers need theirs to exist, and write their certificate into it.
async fn create_without_effect(admin: &Client, configuration: &Value) -> Result<()> {
    let (mut copy, kind) = (configuration.clone(), explore::text(&configuration["kind"]));
    copy["metadata"]["namespace"] = Value::Null;
    for webhook in copy["webhooks"].as_array_mut().into_iter().flatten() {
        webhook["matchConditions"] =
            serde_json::json!([{ "name": "never", "expression": "false" }]);
        webhook["clientConfig"].as_object_mut().map(|it| it.remove("caBundle"));
    }
    let request = admission_type(kind)
        .request_builder("")
        .create(&Default::default(), copy.to_string().into())?;
    let created = admin.request_text(request).await;
    created
        .map(drop)
        .with_context(|| format!("cannot create the {kind} {}", lab::name_of(configuration)))
}
