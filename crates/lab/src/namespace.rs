//! Creates the namespace of one test run, and a service account with only the granted permissions
//! for the probe (the program under test). A multi-cluster run also gets both in each *member*,
//! which is a cluster other than the main one.

use std::time::Duration;

use anyhow::{Context, Result};
use cluster::{Access, Cluster};
use futures::future::try_join_all;
use kube::{Client, api::PostParams};
use serde_json::{Value, json};
use trace::{HOST, Recorder};

use crate::{
    grant::{Grant, RbacRules, Scope},
    objects::{NamespaceClient, RUN_LABEL},
    resource_type::{ResourceType, version_of},
};

const SCOPES: [Scope; 3] = [Scope::MainNamespace, Scope::SecondNamespace, Scope::Cluster];
const ACCOUNT: &str = "probe";
const RBAC: &str = "rbac.authorization.k8s.io";
const ACCOUNTS: ResourceType = ResourceType::v1("", "serviceaccounts");
const REVIEWS: ResourceType = ResourceType::v1("authorization.k8s.io", "selfsubjectaccessreviews");

async fn create_namespace(admin: &Client, name: &str, run: &str) -> Result<Value> {
    let metadata = json!({ "name": name, "labels": { RUN_LABEL: run } });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
    ResourceType::NAMESPACES.apply(admin, "", &namespace).await
}

/// Applies `object` under `name`. The run's namespace owns it, so the two are deleted together.
async fn apply(
    client: &NamespaceClient,
    resource: ResourceType,
    namespace: &str,
    name: &str,
    mut object: Value,
) -> Result<()> {
    object["apiVersion"] = resource.api_version().into();
    object["metadata"] = json!({ "name": name, "ownerReferences": [client.owner] });
    resource.apply(&client.admin, namespace, &object).await.map(drop)
}

/// What is needed to create a [`RunNamespace`] in a cluster, without owning the cluster.
#[derive(Clone)]
pub struct ClusterRef {
    access: Access,
    is_persistent: bool,
}

impl From<&Cluster> for ClusterRef {
    fn from(cluster: &Cluster) -> Self {
        Self { access: cluster.access.clone(), is_persistent: cluster.is_persistent() }
    }
}

/// A run's namespace in one cluster.
pub struct RunNamespace {
    pub cluster: ClusterRef,
    /// The administrator's client.
    pub client: NamespaceClient,
    /// A client with the probe's service account.
    pub probe_client: Client,
    /// The resourceVersion at which the namespace was created.
    pub created_at: String,
    pub grants: Vec<Grant>,
}

impl RunNamespace {
    /// Creates a namespace with a random name in the main cluster.
    pub async fn create(
        cluster: ClusterRef,
        grants: &[Grant],
        rules: &RbacRules,
        recorder: &Recorder,
    ) -> Result<Self> {
        let name = format!("lab-{}", &host::random_token()?[..8]);
        let grants = grants.iter().filter(|grant| grant.scope != Scope::Members);
        Self::create_named(&name, HOST, cluster, grants.cloned().collect(), rules, recorder).await
    }

    /// Creates a namespace with the same name in a member cluster.
    pub async fn create_in_member(
        &self,
        member_name: &'static str,
        member: ClusterRef,
        grants: &[Grant],
        rules: &RbacRules,
    ) -> Result<Self> {
        let grants = grants.iter().filter(|grant| grant.scope == Scope::Members);
        let local =
            |it: &Grant| Grant { may_write: it.may_write, ..Grant::to(it.resource.clone()) };
        let (grants, recorder) = (grants.map(local).collect(), &self.client.recorder);
        Self::create_named(self.name(), member_name, member, grants, rules, recorder).await
    }

    async fn create_named(
        name: &str,
        cluster_name: &'static str,
        cluster: ClusterRef,
        grants: Vec<Grant>,
        rules: &RbacRules,
        recorder: &Recorder,
    ) -> Result<Self> {
        let admin = cluster.access.client(name)?;
        let created = create_namespace(&admin, name, name).await?;
        let uid = &created["metadata"]["uid"];
        let client = NamespaceClient {
            admin,
            cluster: cluster_name,
            namespace: name.to_owned(),
            owner: json!({ "apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid }),
            recorder: recorder.clone(),
        };

        // The server rejects Pods until the `default` account exists, and the controller that
        // normally creates it may not be running.
        let account =
            |account| apply(&client, ACCOUNTS, name, account, json!({ "kind": "ServiceAccount" }));
        futures::try_join!(account("default"), account(ACCOUNT))?;
        let (accounts, params) = (ACCOUNTS.request_builder(name), PostParams::default());
        let request = accounts.create_subresource("token", ACCOUNT, &params, "{}".into())?;
        let issued: Value = client.admin.request(request).await?;
        let token = issued["status"]["token"].as_str().context("the server issued no token")?;
        let probe_client = cluster.access.with_token(token).client(name)?;

        let created_at = version_of(&created).to_owned();
        let namespace = Self { cluster, client, probe_client, created_at, grants };
        namespace.grant(rules).await?;
        Ok(namespace)
    }

    pub fn name(&self) -> &str {
        self.client.namespace()
    }

    /// A cluster that ends with the command needs no cleanup.
    pub fn needs_cleanup(&self) -> bool {
        self.cluster.is_persistent
    }

    /// The namespace that `scope` refers to. Empty for the whole cluster.
    pub fn namespace_of(&self, scope: Scope) -> String {
        match scope {
            Scope::MainNamespace | Scope::Members => self.name().to_owned(),
            Scope::SecondNamespace => format!("{}-far", self.name()),
            Scope::Cluster => String::new(),
        }
    }

    /// Binds the probe's account to roles for its grants and the `extra` rules, and waits until
    /// they take effect.
    pub async fn grant(&self, extra: &RbacRules) -> Result<()> {
        if self.grants.iter().any(|grant| grant.scope == Scope::SecondNamespace) {
            let second = self.namespace_of(Scope::SecondNamespace);
            create_namespace(&self.client.admin, &second, self.name()).await?;
        }
        try_join_all(SCOPES.map(|scope| self.grant_in(scope, extra))).await.map(drop)
    }

    async fn grant_in(&self, scope: Scope, extra: &RbacRules) -> Result<()> {
        let grants = self.grants.iter().filter(|it| it.scope == scope && it.gives_permissions);
        let rules: Vec<Value> =
            grants.map(Grant::rule).chain(extra.for_scope(scope).iter().cloned()).collect();
        if rules.is_empty() {
            return Ok(());
        }
        let (kind, roles, bindings) = match scope {
            Scope::Cluster => ("ClusterRole", "clusterroles", "clusterrolebindings"),
            _ => ("Role", "roles", "rolebindings"),
        };
        let (name, namespace) = (self.name(), self.namespace_of(scope));
        let role = json!({ "kind": kind, "rules": rules });
        let binding = json!({
            "kind": format!("{kind}Binding"),
            "roleRef": { "apiGroup": RBAC, "kind": kind, "name": name },
            "subjects": [{ "kind": "ServiceAccount", "name": ACCOUNT, "namespace": name }],
        });
        apply(&self.client, ResourceType::v1(RBAC, roles), &namespace, name, role).await?;
        apply(&self.client, ResourceType::v1(RBAC, bindings), &namespace, name, binding).await?;
        match rules.iter().find(|rule| rule["resources"].is_array()) {
            Some(rule) => self.wait_until_allowed(scope, rule).await,
            None => Ok(()),
        }
    }

    /// Waits until the probe may do what `rule` allows. The server authorises from a cache, which
    /// sees a new role slightly late.
    async fn wait_until_allowed(&self, scope: Scope, rule: &Value) -> Result<()> {
        let review = json!({ "spec": { "resourceAttributes": {
            "namespace": self.namespace_of(scope), "name": rule["resourceNames"][0],
            "group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0],
        }}});
        loop {
            let request = REVIEWS
                .request_builder("")
                .create(&PostParams::default(), review.to_string().into());
            if self.probe_client.request::<Value>(request?).await?["status"]["allowed"] == true {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}
