//! Gives each run a namespace, and a service account that can do no more than its grants allow.

use std::time::Duration;

use anyhow::{Context, Result};
use cluster::{Access, Cluster};
use futures::future::try_join_all;
use kube::{Client, api::PostParams};
use serde_json::{Value, json};

use crate::{
    grant::{Grant, Reach, Rules},
    kind::{Kind, version_of},
};

/// The label on each run's namespace, and on its objects outside any namespace.
pub const RUN_LABEL: &str = "lab.example/run";

const REACHES: [Reach; 3] = [Reach::Home, Reach::Elsewhere, Reach::Cluster];
const ACCOUNT: &str = "probe";
const RBAC: &str = "rbac.authorization.k8s.io";
const ACCOUNTS: (&str, Kind) = ("ServiceAccount", Kind::v1("", "serviceaccounts"));
const ROLES: [(&str, Kind); 2] =
    [("Role", Kind::v1(RBAC, "roles")), ("RoleBinding", Kind::v1(RBAC, "rolebindings"))];
const CLUSTER_ROLES: [(&str, Kind); 2] = [
    ("ClusterRole", Kind::v1(RBAC, "clusterroles")),
    ("ClusterRoleBinding", Kind::v1(RBAC, "clusterrolebindings")),
];
const REVIEWS: Kind = Kind::v1("authorization.k8s.io", "selfsubjectaccessreviews");

async fn make_namespace(admin: &Client, name: &str, run: &str) -> Result<Value> {
    let metadata = json!({ "name": name, "labels": { RUN_LABEL: run } });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
    Kind::NAMESPACES.apply(admin, "", &namespace).await
}

/// What it takes to make a [`Space`] in a cluster.
#[derive(Clone)]
pub struct Ground {
    access: Access,
    stays: bool,
}

impl From<&Cluster> for Ground {
    fn from(cluster: &Cluster) -> Self {
        Self { access: cluster.access.clone(), stays: cluster.stays() }
    }
}

/// A run's share of one cluster.
pub struct Space {
    pub name: String,
    pub admin: Client,
    /// Makes an object outside the namespace go when the namespace does.
    pub owner: Value,
    /// The resourceVersion at which it began.
    pub began: String,
    pub grants: Vec<Grant>,
    /// A cluster that ends with the command needs no tidying.
    pub needs_tidying: bool,
}

impl Space {
    /// Makes the namespace, and returns it with a client for its service account.
    pub async fn make(cluster: &Ground, grants: &[Grant], rules: &Rules) -> Result<(Self, Client)> {
        let name = format!("lab-{}", &host::secret()?[..8]);
        let grants = grants.iter().filter(|grant| grant.reach != Reach::Members);
        Self::named(name, cluster, grants.cloned().collect(), rules).await
    }

    /// Makes a namespace of the same name in `member`, as [`Space::make`] does.
    pub async fn repeat_in(
        &self,
        member: &Cluster,
        grants: &[Grant],
        rules: &Rules,
    ) -> Result<(Self, Client)> {
        let grants = grants.iter().filter(|grant| grant.reach == Reach::Members);
        let grants = grants
            .map(|grant| Grant { may_write: grant.may_write, ..Grant::to(grant.kind.clone()) });
        Self::named(self.name.clone(), &member.into(), grants.collect(), rules).await
    }

    async fn named(
        name: String,
        cluster: &Ground,
        grants: Vec<Grant>,
        rules: &Rules,
    ) -> Result<(Self, Client)> {
        let admin = cluster.access.client(&name)?;
        let made = make_namespace(&admin, &name, &name).await?;
        let uid = &made["metadata"]["uid"];
        let owner = json!({ "apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid });
        let began = version_of(&made).to_owned();
        let space = Self { name, admin, owner, began, grants, needs_tidying: cluster.stays };

        // Pods are refused until `default` exists, and no controller may be there to make it.
        let account = |name| space.put(ACCOUNTS, Reach::Home, name, json!({}));
        futures::try_join!(account("default"), account(ACCOUNT), space.grant(rules))?;
        let (accounts, params) = (ACCOUNTS.1.requests(&space.name), PostParams::default());
        let request = accounts.create_subresource("token", ACCOUNT, &params, "{}".into())?;
        let issued: Value = space.admin.request(request).await?;
        let token = issued["status"]["token"].as_str().context("the server issued no token")?;
        let client = cluster.access.with_token(token).client(&space.name)?;
        space.await_rights(&client, rules).await?;
        Ok((space, client))
    }

    pub async fn await_rights(&self, client: &Client, more: &Rules) -> Result<()> {
        let takes_effect = async |reach| match self
            .role(reach, more)
            .iter()
            .find(|rule| rule["resources"].is_array())
        {
            Some(rule) => self.takes_effect(client, reach, rule).await,
            None => Ok(()),
        };
        try_join_all(REACHES.map(takes_effect)).await.map(drop)
    }

    /// The name of the run's second namespace.
    pub fn elsewhere(&self) -> String {
        format!("{}-far", self.name)
    }

    pub fn namespace_of(&self, reach: Reach) -> String {
        match reach {
            Reach::Home | Reach::Members => self.name.clone(),
            Reach::Elsewhere => self.elsewhere(),
            Reach::Cluster => String::new(),
        }
    }

    async fn put(
        &self,
        (called, kind): (&str, Kind),
        reach: Reach,
        name: &str,
        mut object: Value,
    ) -> Result<()> {
        (object["apiVersion"], object["kind"]) = (kind.api_version().into(), called.into());
        object["metadata"] = json!({ "name": name, "ownerReferences": [self.owner] });
        kind.apply(&self.admin, &self.namespace_of(reach), &object).await.map(drop)
    }

    fn role(&self, reach: Reach, more: &Rules) -> Vec<Value> {
        let grants = self.grants.iter().filter(|it| it.reach == reach && it.gives_rights);
        grants.map(Grant::rule).chain(more.of(reach).iter().cloned()).collect()
    }

    pub async fn grant(&self, more: &Rules) -> Result<()> {
        if self.grants.iter().any(|grant| grant.reach == Reach::Elsewhere) {
            make_namespace(&self.admin, &self.elsewhere(), &self.name).await?;
        }
        for reach in REACHES {
            let rules = self.role(reach, more);
            if rules.is_empty() {
                continue;
            }
            let [roles, bindings] = if reach == Reach::Cluster { CLUSTER_ROLES } else { ROLES };
            let binding = json!({
                "roleRef": { "apiGroup": RBAC, "kind": roles.0, "name": self.name },
                "subjects": [{ "kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.name }],
            });
            self.put(roles, reach, &self.name, json!({ "rules": rules })).await?;
            self.put(bindings, reach, &self.name, binding).await?;
        }
        Ok(())
    }

    /// The server authorises from a cache of its own, which learns of a new role a moment late.
    async fn takes_effect(&self, client: &Client, reach: Reach, rule: &Value) -> Result<()> {
        let review = json!({ "spec": { "resourceAttributes": {
            "namespace": self.namespace_of(reach), "name": rule["resourceNames"][0],
            "group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0],
        }}});
        loop {
            let ask =
                REVIEWS.requests("").create(&PostParams::default(), review.to_string().into());
            if client.request::<Value>(ask?).await?["status"]["allowed"] == true {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
