//! Requests to an API server and its replies, as a trace (the record of one test run) stores them.
//! The *probe* is the program under test, and the *drill* is the script that tests it. These types
//! are a stored format: see `docs/formats.md`.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An event's position in its trace, from 0.
pub type EventId = usize;

/// The `cluster` of events in the main (host) cluster. Multi-cluster runs also have member
/// clusters, which have names.
pub const HOST: &str = "";
/// The `cluster` of events in the service that stands for a cloud provider.
pub const CLOUD: &str = "cloud";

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

/// A request by the probe. A string is empty if the request has no such part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The name of the probe's replica that sent the request.
    pub who: String,
    /// The name of the member cluster, or [`HOST`].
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
    /// The request has a `continue` token, so it asks for a later page of a list.
    #[serde(skip_serializing_if = "is_default")]
    pub continues: bool,
    /// A streaming list: a watch that begins with the initial state and marks its end.
    #[serde(skip_serializing_if = "is_default")]
    pub streams_list: bool,
    /// The request is a watch with bookmarks and no resourceVersion (or version 0), which the
    /// server treats as a streaming list by default. The client may have meant a list or only a
    /// watch.
    #[serde(rename = "unasked", skip_serializing_if = "is_default")]
    pub implicit_list: bool,
    /// A watch that accepts bookmarks.
    #[serde(skip_serializing_if = "is_default")]
    pub bookmarks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// The body of a write. For a protobuf body, only the metadata is kept.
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

    /// Whether the request asks to change a stored object. The verb is not enough to tell: access
    /// reviews and tokens are created but not stored, and the `proxy` subresource passes any verb
    /// on to a Pod or a Node.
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

    /// Whether `name` occurs in the request's object name, its label selector, or a label that it
    /// writes.
    pub fn mentions(&self, name: &str) -> bool {
        let labels = self.body.as_ref().and_then(|body| body["metadata"]["labels"].as_object());
        self.name.contains(name)
            || self.selector.contains(name)
            || labels.is_some_and(|labels| labels.values().any(|value| value == name))
    }

    /// Whether the request explicitly begins a list, whether single, paged or streaming.
    pub fn starts_list(&self) -> bool {
        (self.streams_list && !self.implicit_list) || (self.verb == Verb::List && !self.continues)
    }
}

/// The reply to a [`Request`] or a [`DrillWrite`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub request: EventId,
    /// The HTTP status, or 0 if the connection was broken instead.
    pub status: u16,
    /// The server's error message.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// The number of objects in a list.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Option<usize>,
    /// More pages of the list follow.
    #[serde(skip_serializing_if = "is_default")]
    pub more: bool,
    /// The resourceVersion of the list or object.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// What a write returned.
    #[serde(skip_serializing_if = "is_default")]
    pub object: Option<Value>,
    /// An injected fault made this reply: the request never reached the server.
    #[serde(skip_serializing_if = "is_default")]
    pub injected: bool,
    /// An injected fault destroyed this reply: the client never saw it.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: bool,
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

/// One write by the drill, which goes directly to the server and not through the proxy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DrillWrite {
    /// The name of the member cluster, or [`HOST`].
    #[serde(skip_serializing_if = "is_default")]
    pub cluster: String,
    pub verb: Verb,
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub resource: String,
    pub name: String,
    /// The write is left out of the timelines that display the trace.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet: bool,
}

/// One version of an object, as seen by the test's own watch on the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ObservedObject {
    /// The name of the member cluster, or [`HOST`].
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

/// The API server calls the probe's admission webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebhookCall {
    /// `CREATE` or `UPDATE`.
    pub operation: String,
    pub resource: String,
    pub name: String,
}

/// How a [`WebhookCall`] for the object `name` ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebhookAnswer {
    pub name: String,
    /// `None` if the call failed.
    pub allowed: Option<bool>,
    /// The reason for a denial or a failure.
    pub message: String,
}
