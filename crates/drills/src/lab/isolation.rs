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
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ListParams, PostParams},
    runtime::{conditions::is_crd_established, wait::Condition},
};
use serde_json::{Value, from_value, json};

use super::objects::{Subject, apply};

/// The label on each run's namespace, and on its objects outside any namespace.
pub const RUN_LABEL: &str = "lab.example/run";

/// A namespace this old belongs to a checker that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

const ACCOUNT: &str = "probe";

/// A resource that the probe may use.
#[derive(Clone, Copy)]
pub struct Grant {
    group: &'static str,
    resource: &'static str,
    cluster_wide: bool,
    verbs: &'static [&'static str],
}

impl Grant {
    pub const CONFIG_MAPS: Self = Self::within_namespace("", "configmaps");
    pub const MIRRORS: Self = Self::within_namespace("lab.example", "mirrors");
    pub const NODES: Self = Self::read_cluster_wide("", "nodes");
    pub const PODS: Self = Self::within_namespace("", "pods");

    /// Every verb, on the resource and its subresources, in the run's namespace.
    pub const fn within_namespace(group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, cluster_wide: false, verbs: &["*"] }
    }

    /// Reading a resource that has no namespace, and so is shared with other runs.
    pub const fn read_cluster_wide(group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, cluster_wide: true, verbs: &["get", "list", "watch"] }
    }

    /// Every verb in every namespace. Only for a drill that has a cluster to itself.
    pub(crate) const fn everywhere(group: &'static str, resource: &'static str) -> Self {
        Self { group, resource, cluster_wide: true, verbs: &["*"] }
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
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let install = async |wanted: CustomResourceDefinition| {
        let mut stored: CustomResourceDefinition = from_value(apply(&client, "", &wanted).await?)?;
        while !is_crd_established().matches_object(Some(&stored)) {
            tokio::time::sleep(Duration::from_millis(10)).await;
            stored = api.get(&stored.name_any()).await?;
        }
        anyhow::Ok(())
    };
    let all = try_join_all(crate::subjects::custom_resources().into_iter().map(install));
    let failed = "cannot install the course's custom resources";
    tokio::time::timeout(Duration::from_secs(60), all).await.context(failed)?.context(failed)?;
    Ok(())
}

pub struct Space {
    pub name: String,
    /// Makes an object outside the namespace go when the namespace does.
    pub owner: Value,
    /// A cluster that ends with the command needs no tidying.
    tidy: bool,
}

impl Space {
    /// Makes the namespace, and returns it with a client for its service account.
    pub async fn make(cluster: &Cluster, grants: &[Grant]) -> Result<(Self, Client)> {
        let name = format!("lab-{}", &cluster::secret()?[..8]);
        let admin = cluster.access.client(&name)?;
        let namespace = json!({ "metadata": { "name": name, "labels": { RUN_LABEL: name } } });
        let namespace: Namespace =
            from_value(apply(&admin, "", &from_value::<Namespace>(namespace)?).await?)?;
        let owner = json!(namespace.owner_ref(&()));
        let space = Self { name, owner, tidy: cluster.stays() };

        // Pods are refused until `default` exists, and no controller may be there to make it.
        let account = |name| space.put::<ServiceAccount>(&admin, name, json!({}));
        futures::try_join!(account("default"), account(ACCOUNT), space.grant(&admin, grants))?;
        let accounts = Api::<ServiceAccount>::default_namespaced(admin);
        let (params, request) = (PostParams::default(), TokenRequest::default());
        let issued = accounts.create_token_request(ACCOUNT, &params, &request).await?;
        let token = issued.status.context("the server issued no token")?.token;
        let client = cluster.access.with_token(&token).client(&space.name)?;
        try_join_all(grants.iter().map(|grant| space.takes_effect(&client, grant))).await?;
        Ok((space, client))
    }

    async fn put<K: Subject>(&self, admin: &Client, name: &str, mut object: Value) -> Result<()> {
        object["metadata"] = json!({ "name": name, "ownerReferences": [self.owner] });
        apply(admin, &self.name, &from_value::<K>(object)?).await?;
        Ok(())
    }

    async fn grant(&self, admin: &Client, grants: &[Grant]) -> Result<()> {
        let role = |cluster_wide| {
            let grants = grants.iter().filter(|grant| grant.cluster_wide == cluster_wide);
            json!({ "rules": grants.map(Grant::rule).collect::<Vec<_>>() })
        };
        let binding = |kind: &str| {
            json!({
                "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": self.name },
                "subjects": [{ "kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.name }],
            })
        };
        self.put::<Role>(admin, &self.name, role(false)).await?;
        self.put::<RoleBinding>(admin, &self.name, binding("Role")).await?;
        if grants.iter().any(|grant| grant.cluster_wide) {
            self.put::<ClusterRole>(admin, &self.name, role(true)).await?;
            self.put::<ClusterRoleBinding>(admin, &self.name, binding("ClusterRole")).await?;
        }
        Ok(())
    }

    /// The server authorises from a cache of its own, which learns of a new role a moment late.
    async fn takes_effect(&self, client: &Client, grant: &Grant) -> Result<()> {
        let review = from_value(json!({ "spec": { "resourceAttributes": {
            "namespace": if grant.cluster_wide { "" } else { &self.name },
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

    /// Asks for this namespace to be deleted, and any that was abandoned. It does not wait, and
    /// a failure costs only some clutter.
    pub async fn remove(&self, admin: &Client) {
        let api = Api::<Namespace>::all(admin.clone());
        let sweep = async {
            for namespace in api.list(&ListParams::default().labels(RUN_LABEL)).await? {
                let made = namespace.creation_timestamp();
                let old = made.is_some_and(|made| made.0 + ABANDONED_AFTER < Timestamp::now());
                let going = namespace.metadata.deletion_timestamp.is_some();
                if !going && (old || namespace.name_any() == self.name) {
                    let _ = api.delete(&namespace.name_any(), &DeleteParams::background()).await;
                }
            }
            anyhow::Ok(())
        };
        if self.tidy {
            let _ = tokio::time::timeout(Duration::from_secs(5), sweep).await;
        }
    }
}
