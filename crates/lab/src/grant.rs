//! The RBAC permissions of the probe (the program under test), which has its own service account in
//! each test run. Runs share a cluster, and each has its own namespace.

use serde_json::{Value, json};

use crate::ResourceType;

/// Permission for the probe to use one resource type. The test also watches that type, so the run's
/// history (its record of object versions) has every change to it by any author.
#[derive(Clone)]
pub struct Grant {
    pub(crate) resource: ResourceType,
    pub(crate) scope: Scope,
    /// Whether other runs have objects of this type too. This run's objects then have its
    /// [`crate::RUN_LABEL`].
    pub(crate) is_shared: bool,
    pub(crate) may_write: bool,
    /// False if the type is only watched, for the history.
    pub(crate) gives_permissions: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    MainNamespace,
    SecondNamespace,
    Cluster,
    /// The run's namespace in each member cluster of a multi-cluster run.
    Members,
}

impl Grant {
    pub const CONFIG_MAPS: Self = Self::within_namespace("", "configmaps");
    pub const NODES: Self = Self::to(ResourceType::v1("", "nodes").cluster_wide());
    pub const PODS: Self = Self::within_namespace("", "pods");

    /// Allows every verb on the resource and on its `status` and `finalizers` subresources, in the
    /// run's namespace. A cluster-scoped resource is shared with other runs, so it is read-only.
    pub const fn to(resource: ResourceType) -> Self {
        let scope = if resource.namespaced { Scope::MainNamespace } else { Scope::Cluster };
        Self {
            is_shared: !resource.namespaced,
            may_write: resource.namespaced,
            resource,
            scope,
            gives_permissions: true,
        }
    }

    /// Gives no permission, and only adds the type to the history. Permissions can then come from
    /// [`crate::Setup::rules`].
    pub const fn history_only(mut self) -> Self {
        self.gives_permissions = false;
        self
    }

    /// Short for a grant [`to`](Self::to) a [`ResourceType::v1`].
    pub const fn within_namespace(group: &'static str, plural: &'static str) -> Self {
        Self::to(ResourceType::v1(group, plural))
    }

    /// Moves the grant to a second namespace, which is then created for the run.
    pub const fn in_second_namespace(mut self) -> Self {
        self.scope = Scope::SecondNamespace;
        self
    }

    /// Moves the grant to the run's namespace in each member cluster.
    pub const fn in_members(mut self) -> Self {
        self.scope = Scope::Members;
        self
    }

    /// Allows writes to a cluster-scoped resource. The test script must keep the probe away from
    /// other runs' objects.
    pub const fn writable(mut self) -> Self {
        self.may_write = true;
        self
    }

    /// Allows every verb on every object of the type. Use it only in a run that has a whole cluster
    /// to itself.
    pub const fn everywhere(mut self) -> Self {
        (self.scope, self.is_shared, self.may_write) = (Scope::Cluster, false, true);
        self
    }

    /// The URL path of the collection in `namespace`, if this grant covers the run's main
    /// namespace.
    pub fn path(&self, namespace: &str) -> Option<String> {
        (self.gives_permissions && matches!(self.scope, Scope::MainNamespace | Scope::Cluster))
            .then(|| self.resource.request_builder(namespace).url_path)
    }

    pub(crate) fn rule(&self) -> Value {
        let resources =
            ["", "/status", "/finalizers"].map(|part| format!("{}{part}", self.resource.plural));
        let verbs = if self.may_write { &["*"][..] } else { &["get", "list", "watch"] };
        json!({ "apiGroups": [self.resource.group], "resources": resources, "verbs": verbs })
    }
}

/// RBAC rules in addition to the grants: those of a Role in the run's namespace, and those of a
/// ClusterRole.
#[derive(Clone, Default)]
pub struct RbacRules {
    pub in_the_namespace: Vec<Value>,
    pub everywhere: Vec<Value>,
}

impl RbacRules {
    pub fn allow_all() -> Self {
        let resources = json!({ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] });
        let paths = json!({ "nonResourceURLs": ["*"], "verbs": ["*"] });
        Self { everywhere: vec![resources, paths], ..Self::default() }
    }

    /// Allows sending Events in any namespace, because those about a cluster-scoped object go to
    /// `default`.
    pub fn allow_events() -> Self {
        let (groups, verbs) = (["", "events.k8s.io"], ["create", "patch", "update"]);
        let rule = json!({ "apiGroups": groups, "resources": ["events"], "verbs": verbs });
        Self { everywhere: vec![rule], ..Self::default() }
    }

    /// Allows cluster-wide lists and watches of each type that is granted in the second namespace.
    /// To show the probe two namespaces, the proxy reads all of them and filters the result.
    pub(crate) fn with_cluster_wide_reads(mut self, grants: &[Grant]) -> Self {
        for Grant { resource, .. } in
            grants.iter().filter(|it| it.scope == Scope::SecondNamespace && it.gives_permissions)
        {
            let verbs = ["list", "watch"];
            self.everywhere.push(
                json!({ "apiGroups": [resource.group], "resources": [resource.plural], "verbs": verbs }),
            );
        }
        self
    }

    pub(crate) fn for_scope(&self, scope: Scope) -> &[Value] {
        match scope {
            Scope::MainNamespace => &self.in_the_namespace,
            Scope::Cluster => &self.everywhere,
            Scope::SecondNamespace | Scope::Members => &[],
        }
    }
}
