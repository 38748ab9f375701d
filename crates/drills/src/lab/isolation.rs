//! Gives each run a namespace, and a service account that can do no more than the exercise needs.

use std::time::Duration;

use anyhow::{Context, Result};
use cluster::{Access, Cluster};
use futures::future::try_join_all;
use k8s_openapi::{
    api::{
        authentication::v1::TokenRequest,
        authorization::v1::SelfSubjectAccessReview,
        core::v1::{Namespace, ServiceAccount},
        rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{GetParams, PostParams},
};
use serde_json::{Value, json};

use super::objects::{Subject, apply, requests, typed};

/// The label on each run's namespace, and on its objects outside any namespace.
pub const RUN_LABEL: &str = "lab.example/run";

const ACCOUNT: &str = "probe";

/// A resource that the probe may use.
#[derive(Clone, Copy)]
pub struct Grant {
    group: &'static str,
    resource: &'static str,
    reach: Reach,
    verbs: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Home,
    Elsewhere,
    Cluster,
    Members,
}

impl Grant {
    pub const CONFIG_MAPS: Self = Self::within_namespace("", "configmaps");
    pub const MIRRORS: Self = Self::within_namespace("lab.example", "mirrors");
    pub const NODES: Self = Self::read_cluster_wide("", "nodes");
    pub const PODS: Self = Self::within_namespace("", "pods");

    /// Every verb, on the resource and its subresources, in the run's namespace.
    pub const fn within_namespace(group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, reach: Reach::Home, verbs: &["*"] }
    }

    /// The same right in a second namespace, which the run then gets as well.
    pub const fn elsewhere(self) -> Self {
        Self { reach: Reach::Elsewhere, ..self }
    }

    /// The same right in the run's namespace of each member, and not of the host.
    pub const fn in_members(self) -> Self {
        Self { reach: Reach::Members, ..self }
    }

    /// Reading a resource that has no namespace, and so is shared with other runs.
    pub const fn read_cluster_wide(group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, reach: Reach::Cluster, verbs: &["get", "list", "watch"] }
    }

    /// Every verb in every namespace. Only for a drill that has a cluster to itself.
    pub(crate) const fn everywhere(group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, reach: Reach::Cluster, verbs: &["*"] }
    }

    fn rule(&self) -> Value {
        let resources =
            ["", "/status", "/finalizers"].map(|part| format!("{}{part}", self.resource));
        json!({ "apiGroups": [self.group], "resources": resources, "verbs": self.verbs })
    }
}

/// Installs the course's custom resources, and waits until they are served.
pub async fn install_resources(access: &Access) -> Result<()> {
    let client = access.client("default")?;
    let definitions = requests::<CustomResourceDefinition>("");
    // kube's `is_crd_established` would have a reader of whole definitions compiled: see `typed`.
    let is_established = |stored: &Value| {
        let mut conditions = stored["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
    };
    let install = async |wanted: CustomResourceDefinition| {
        let mut stored = apply(&client, "", &wanted).await?;
        while !is_established(&stored) {
            tokio::time::sleep(Duration::from_millis(10)).await;
            stored =
                client.request(definitions.get(&wanted.name_any(), &GetParams::default())?).await?;
        }
        anyhow::Ok(())
    };
    let all = try_join_all(crate::subjects::custom_resources().into_iter().map(install));
    let failed = "cannot install the course's custom resources";
    tokio::time::timeout(Duration::from_secs(60), all).await.context(failed)?.context(failed)?;
    Ok(())
}

async fn make_namespace(admin: &Client, name: &str, run: &str) -> Result<Namespace> {
    let namespace = json!({ "metadata": { "name": name, "labels": { RUN_LABEL: run } } });
    Ok(typed(&apply(admin, "", &typed::<Namespace>(&namespace)?).await?)?)
}

pub struct Space {
    pub name: String,
    /// Makes an object outside the namespace go when the namespace does.
    pub owner: Value,
    /// A cluster that ends with the command needs no tidying.
    pub(super) tidy: bool,
}

impl Space {
    /// Makes the namespace, and returns it with a client for its service account.
    pub async fn make(cluster: &Cluster, grants: &[Grant]) -> Result<(Self, Client)> {
        let name = format!("lab-{}", &host::secret()?[..8]);
        let grants = grants.iter().filter(|grant| grant.reach != Reach::Members);
        Self::named(name, cluster, &grants.copied().collect::<Vec<_>>()).await
    }

    /// Makes a namespace of the same name in `member`, as [`Space::make`] does.
    pub async fn repeat_in(&self, member: &Cluster, grants: &[Grant]) -> Result<(Self, Client)> {
        let grants = grants.iter().filter(|grant| grant.reach == Reach::Members);
        let grants: Vec<_> = grants.map(|grant| Grant { reach: Reach::Home, ..*grant }).collect();
        Self::named(self.name.clone(), member, &grants).await
    }

    async fn named(name: String, cluster: &Cluster, grants: &[Grant]) -> Result<(Self, Client)> {
        let admin = cluster.access.client(&name)?;
        let owner = json!(make_namespace(&admin, &name, &name).await?.owner_ref(&()));
        let space = Self { name, owner, tidy: cluster.stays() };

        // Pods are refused until `default` exists, and no controller may be there to make it.
        let account = |name| space.put::<ServiceAccount>(&admin, Reach::Home, name, json!({}));
        futures::try_join!(account("default"), account(ACCOUNT), space.grant(&admin, grants))?;
        let accounts = Api::<ServiceAccount>::default_namespaced(admin);
        let (params, request) = (PostParams::default(), TokenRequest::default());
        let issued = accounts.create_token_request(ACCOUNT, &params, &request).await?;
        let token = issued.status.context("the server issued no token")?.token;
        let client = cluster.access.with_token(&token).client(&space.name)?;
        try_join_all(grants.iter().map(|grant| space.takes_effect(&client, grant))).await?;
        Ok((space, client))
    }

    /// The name of the run's second namespace.
    pub fn elsewhere(&self) -> String {
        format!("{}-far", self.name)
    }

    fn namespace_of(&self, reach: Reach) -> String {
        match reach {
            Reach::Home | Reach::Members => self.name.clone(),
            Reach::Elsewhere => self.elsewhere(),
            Reach::Cluster => String::new(),
        }
    }

    async fn put<K: Subject>(
        &self,
        admin: &Client,
        reach: Reach,
        name: &str,
        mut object: Value,
    ) -> Result<()> {
        object["metadata"] = json!({ "name": name, "ownerReferences": [self.owner] });
        apply(admin, &self.namespace_of(reach), &typed::<K>(&object)?).await?;
        Ok(())
    }

    async fn grant(&self, admin: &Client, grants: &[Grant]) -> Result<()> {
        let role = |reach| {
            let grants = grants.iter().filter(|grant| grant.reach == reach);
            json!({ "rules": grants.map(Grant::rule).collect::<Vec<_>>() })
        };
        let binding = |kind: &str| {
            json!({
                "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": self.name },
                "subjects": [{ "kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.name }],
            })
        };
        let needed = |reach: &Reach| grants.iter().any(|grant| grant.reach == *reach);
        if needed(&Reach::Elsewhere) {
            make_namespace(admin, &self.elsewhere(), &self.name).await?;
        }
        for reach in [Reach::Home, Reach::Elsewhere].into_iter().filter(needed) {
            self.put::<Role>(admin, reach, &self.name, role(reach)).await?;
            self.put::<RoleBinding>(admin, reach, &self.name, binding("Role")).await?;
        }
        if needed(&Reach::Cluster) {
            let (reach, binding) = (Reach::Cluster, binding("ClusterRole"));
            self.put::<ClusterRole>(admin, reach, &self.name, role(reach)).await?;
            self.put::<ClusterRoleBinding>(admin, reach, &self.name, binding).await?;
        }
        Ok(())
    }

    /// The server authorises from a cache of its own, which learns of a new role a moment late.
    async fn takes_effect(&self, client: &Client, grant: &Grant) -> Result<()> {
        let review = typed(&json!({ "spec": { "resourceAttributes": {
            "namespace": self.namespace_of(grant.reach),
            "group": grant.group, "resource": grant.resource, "verb": "list",
        }}}))?;
        let reviews = Api::<SelfSubjectAccessReview>::all(client.clone());
        loop {
            let answer = reviews.create(&PostParams::default(), &review).await?;
            if answer.status.is_some_and(|status| status.allowed) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
