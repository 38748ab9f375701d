//! What the probe's service account may touch.

use serde_json::{Value, json};

use crate::Kind;

/// A resource that the probe may use. The history has every change to it, whoever makes it.
#[derive(Clone)]
pub struct Grant {
    pub(crate) kind: Kind,
    pub(crate) reach: Reach,
    /// The objects belong to other runs too, and this run's have its label.
    pub(crate) is_shared: bool,
    pub(crate) may_write: bool,
    pub(crate) gives_rights: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Home,
    Elsewhere,
    Cluster,
    Members,
}

impl Grant {
    pub const CONFIG_MAPS: Self = Self::within_namespace("", "configmaps");
    pub const NODES: Self = Self::to(Kind::v1("", "nodes").cluster_wide());
    pub const PODS: Self = Self::within_namespace("", "pods");

    /// Every verb, on the resource and its subresources, in the run's namespace. A resource that
    /// has no namespace is shared with other runs, and can only be read.
    pub const fn to(kind: Kind) -> Self {
        let reach = if kind.namespaced { Reach::Home } else { Reach::Cluster };
        Self {
            is_shared: !kind.namespaced,
            may_write: kind.namespaced,
            kind,
            reach,
            gives_rights: true,
        }
    }

    /// No right at all, but a place in the history. Rights can come from [`crate::Setup::rules`].
    pub const fn only_to_watch(mut self) -> Self {
        self.gives_rights = false;
        self
    }

    /// Short for a grant [`to`](Self::to) a [`Kind::v1`].
    pub const fn within_namespace(group: &'static str, plural: &'static str) -> Self {
        Self::to(Kind::v1(group, plural))
    }

    /// The same right in a second namespace, which the run then gets as well.
    pub const fn elsewhere(mut self) -> Self {
        self.reach = Reach::Elsewhere;
        self
    }

    /// The same right in the run's namespace of each member, and not of the host.
    pub const fn in_members(mut self) -> Self {
        self.reach = Reach::Members;
        self
    }

    /// Every verb on a resource that is shared. The script must keep the probe off other runs' objects.
    pub const fn to_write(mut self) -> Self {
        self.may_write = true;
        self
    }

    /// Every verb on every object. Only for a run that has a cluster to itself.
    pub const fn everywhere(mut self) -> Self {
        (self.reach, self.is_shared, self.may_write) = (Reach::Cluster, false, true);
        self
    }

    /// The path of the collection in `namespace`, if this gives a right to it there.
    pub fn path(&self, namespace: &str) -> Option<String> {
        (self.gives_rights && matches!(self.reach, Reach::Home | Reach::Cluster))
            .then(|| self.kind.requests(namespace).url_path)
    }

    pub(crate) fn rule(&self) -> Value {
        let resources =
            ["", "/status", "/finalizers"].map(|part| format!("{}{part}", self.kind.plural));
        let verbs = if self.may_write { &["*"][..] } else { &["get", "list", "watch"] };
        json!({ "apiGroups": [self.kind.group], "resources": resources, "verbs": verbs })
    }
}

/// Rights beyond the grants, as the `rules` of a Role and of a ClusterRole have them.
#[derive(Clone, Default)]
pub struct Rules {
    pub in_the_namespace: Vec<Value>,
    pub everywhere: Vec<Value>,
}

impl Rules {
    pub fn allow_all() -> Self {
        let resources = json!({ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"] });
        let paths = json!({ "nonResourceURLs": ["*"], "verbs": ["*"] });
        Self { everywhere: vec![resources, paths], ..Self::default() }
    }

    /// The right to send Events. Those about a cluster-scoped object go to another namespace.
    pub fn allow_events() -> Self {
        let (groups, verbs) = (["", "events.k8s.io"], ["create", "patch", "update"]);
        let rule = json!({ "apiGroups": groups, "resources": ["events"], "verbs": verbs });
        Self { everywhere: vec![rule], ..Self::default() }
    }

    /// Adds the right to list and watch, in all namespaces, each kind that is granted in two.
    pub(crate) fn for_sifting(mut self, grants: &[Grant]) -> Self {
        for Grant { kind, .. } in
            grants.iter().filter(|it| it.reach == Reach::Elsewhere && it.gives_rights)
        {
            let verbs = ["list", "watch"];
            self.everywhere.push(
                json!({ "apiGroups": [kind.group], "resources": [kind.plural], "verbs": verbs }),
            );
        }
        self
    }

    pub(crate) fn of(&self, reach: Reach) -> &[Value] {
        match reach {
            Reach::Home => &self.in_the_namespace,
            Reach::Cluster => &self.everywhere,
            Reach::Elsewhere | Reach::Members => &[],
        }
    }
}
