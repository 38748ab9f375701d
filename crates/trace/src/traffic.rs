//! What passes to and from an API server, as events keep it. These types are part of the stored
//! format: see `docs/formats.md`.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An event's position in its trace, from 0.
pub type EventId = usize;

/// What events call the cluster that is not a member. In most runs it is the only one.
pub const HOST: &str = "";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    DeleteCollection,
    /// Anything that is not about a resource, such as discovery.
    #[default]
    Other,
}

impl Verb {
    pub fn writes(self) -> bool {
        matches!(self, Self::Create | Self::Update | Self::Patch) || self.deletes()
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteCollection)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Get | Self::Other => "GET",
            Self::List => "LIST",
            Self::Watch => "WATCH",
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Patch => "PATCH",
            Self::Delete | Self::DeleteCollection => "DELETE",
        })
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A request in Kubernetes' terms. A string is empty where the request has no such part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub who: String,
    /// The member that it was sent to, or [`HOST`].
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: String,
    pub verb: Verb,
    /// The API group, which is empty for the core kinds.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    /// The plural, such as `configmaps`. For [`Verb::Other`], the path.
    pub resource: String,
    #[serde(skip_serializing_if = "is_default")]
    pub subresource: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// From the path, or for a create from the body.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The label selector.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: String,
    /// The field selector.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: String,
    /// The `resourceVersion` parameter.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// A later page of a list.
    #[serde(skip_serializing_if = "is_default")]
    pub continues: bool,
    /// A streaming list: a watch that begins with the initial state and marks its end.
    #[serde(skip_serializing_if = "is_default")]
    pub streams_list: bool,
    /// A streaming list that the server makes of a watch with bookmarks and no version. The client
    /// may take it for a list or for a plain watch, and the request does not say which.
    #[serde(skip_serializing_if = "is_default")]
    pub unasked: bool,
    /// A watch that accepts bookmarks.
    #[serde(skip_serializing_if = "is_default")]
    pub bookmarks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// What a write sent. Of an object in protobuf, it has the metadata alone.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<Value>,
}

/// A create that stores no object of its own, and acts on the Pod that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodAction {
    /// Deletes the Pod.
    Eviction,
    /// Assigns the Pod to a Node.
    Binding,
}

impl Request {
    pub fn is_about_events(&self) -> bool {
        self.resource == "events" && matches!(self.group.as_str(), "" | "events.k8s.io")
    }

    /// Whether it asks for a change to a stored object. The verb alone does not say: a review and
    /// a token are created and not stored, and `proxy` passes any verb on to a Pod or a Node.
    pub fn writes(&self) -> bool {
        let is_review = matches!(&*self.group, "authentication.k8s.io" | "authorization.k8s.io");
        let stores_nothing = self.group.is_empty()
            && matches!(&*self.subresource, "token" | "proxy" | "exec" | "attach" | "portforward");
        self.verb.writes() && !self.dry_run && !is_review && !stores_nothing
    }

    pub fn pod_action(&self) -> Option<PodAction> {
        match (self.verb, &*self.group, &*self.resource, &*self.subresource) {
            (Verb::Create, "", "pods", "eviction") => Some(PodAction::Eviction),
            (Verb::Create, "", "pods", "binding") | (Verb::Create, "", "bindings", "") => {
                Some(PodAction::Binding)
            }
            _ => None,
        }
    }

    /// Whether `name` is part of the name that it asks for, of its selector, or of a label that it
    /// writes.
    pub fn mentions(&self, name: &str) -> bool {
        let labels = self.body.as_ref().and_then(|body| body["metadata"]["labels"].as_object());
        self.name.contains(name)
            || self.selector.contains(name)
            || labels.is_some_and(|labels| labels.values().any(|value| value == name))
    }

    /// Whether this asks to begin a list, be it paged, single or streaming.
    pub fn starts_list(&self) -> bool {
        (self.streams_list && !self.unasked) || (self.verb == Verb::List && !self.continues)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub request: EventId,
    /// 0 if the connection was broken in place of an answer.
    pub status: u16,
    /// The server's words for a refusal.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// The number of objects in a list.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Option<usize>,
    /// A page that is not the last.
    #[serde(skip_serializing_if = "is_default")]
    pub more: bool,
    /// The resourceVersion of the list or object.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// What a write returned.
    #[serde(skip_serializing_if = "is_default")]
    pub object: Option<Value>,
    /// A fault made this reply: the request never reached the server.
    #[serde(skip_serializing_if = "is_default")]
    pub injected: bool,
    /// A fault destroyed this reply: the client never saw it.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: bool,
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// One write by the drill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// The member that it went to, or [`HOST`].
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: String,
    pub verb: Verb,
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub resource: String,
    pub name: String,
    /// It has no row in a timeline.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet: bool,
}

/// One version of an object, as the lab's own watch was sent it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    /// The member that it is in, or [`HOST`].
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: String,
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub resource: String,
    /// The object was removed, and this is its last state.
    #[serde(skip_serializing_if = "is_default")]
    pub gone: bool,
    pub object: Value,
}
