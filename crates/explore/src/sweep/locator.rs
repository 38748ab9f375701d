//! Says where to find each object of a test run, and describes the writes to them by a workload,
//! the script that plays the cluster's user.
//!
//! A run's key is the random prefix with which the names of its objects begin. A `Lab` is the test
//! environment, which has the run's namespaces and clusters.

use lab::{Lab, NamespaceClient, Outcome, ResourceType};
use serde_json::{Value, json};

use crate::state::{ClusterState, TrackedObject, resource_version, text};

#[derive(Clone, Copy)]
enum Location {
    OwnNamespace,
    SecondNamespace,
    /// The additional cluster that has this name, in a test with several clusters.
    Member(&'static str),
    Cloud,
}

/// A kind of object, the namespace or cluster that it is in, and how its name follows from the
/// run's key. For example, the ConfigMap `<key>-copy` in the run's namespace.
#[derive(Clone, Copy)]
pub struct ObjectLocator {
    location: Location,
    pub(super) group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub(super) suffix: &'static str,
}

impl ObjectLocator {
    pub const CONFIG_MAP: Self = Self::new("", "ConfigMap", "configmaps");
    pub const POD: Self = Self::new("", "Pod", "pods");

    /// An object in the run's namespace, whose name is the key.
    pub const fn new(group: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { location: Location::OwnNamespace, group, kind, plural, suffix: "" }
    }

    pub const fn with_suffix(self, suffix: &'static str) -> Self {
        Self { suffix, ..self }
    }

    pub const fn in_second_namespace(self) -> Self {
        Self { location: Location::SecondNamespace, ..self }
    }

    pub const fn in_member(self, member: &'static str) -> Self {
        Self { location: Location::Member(member), ..self }
    }

    /// An item of the lab's cloud service. A workload can only delete it.
    pub const fn in_cloud(self) -> Self {
        Self { location: Location::Cloud, ..self }
    }

    pub(super) fn resource_type(self) -> ResourceType {
        ResourceType::v1(self.group, self.plural)
    }

    pub(super) fn cluster(self) -> &'static str {
        match self.location {
            Location::Member(member) => member,
            Location::Cloud => trace::CLOUD,
            _ => trace::HOST,
        }
    }

    /// `None` for the cloud, which is no cluster.
    fn client(self, lab: &Lab) -> Option<NamespaceClient> {
        match self.location {
            Location::OwnNamespace => Some(NamespaceClient::clone(lab)),
            Location::SecondNamespace => Some(lab.second_namespace()),
            Location::Member(member) => Some(NamespaceClient::clone(lab.member(member))),
            Location::Cloud => None,
        }
    }

    /// Reads the objects of this kind and in this location from their server.
    pub(super) async fn list(self, lab: &Lab) -> Outcome<Vec<Value>> {
        Ok(match self.client(lab) {
            Some(client) => client.objects(self.resource_type()).list("").await?,
            None => lab.cloud().objects(self.plural),
        })
    }

    /// Every object of this kind and in this location, whatever its name, and removed or not.
    pub(super) fn find(self, state: &ClusterState) -> impl Iterator<Item = &TrackedObject> {
        state.of_resource(self.group, self.plural).filter(move |object| {
            let is_in_namespace = match self.location {
                Location::OwnNamespace => object.namespace == state.namespace,
                Location::SecondNamespace => object.namespace != state.namespace,
                Location::Member(_) | Location::Cloud => true,
            };
            is_in_namespace && object.cluster == self.cluster()
        })
    }

    /// Describes a create. `fields` is the whole object except its `apiVersion`, `kind` and name.
    pub fn create(self, name: &str, mut fields: Value) -> Operation {
        fields["apiVersion"] = json!(self.resource_type().api_version());
        (fields["kind"], fields["metadata"]["name"]) = (json!(self.kind), json!(name));
        Operation { locator: self, path: name.to_owned(), verb: Verb::Create(fields) }
    }

    /// Describes an edit. `path` is a name, or `name/subresource`. `caption` describes the edit in
    /// the run's timeline.
    pub fn edit(self, path: &str, caption: &str, edit: impl Fn(&mut Value) + 'static) -> Operation {
        let verb = Verb::Edit { caption: caption.to_owned(), edit: Box::new(edit) };
        Operation { locator: self, path: path.to_owned(), verb }
    }

    pub fn delete(self, name: &str) -> Operation {
        Operation { locator: self, path: name.to_owned(), verb: Verb::Delete }
    }
}

/// One write by a workload. Editing or deleting an object that does not exist does nothing.
pub struct Operation {
    locator: ObjectLocator,
    path: String,
    verb: Verb,
}

enum Verb {
    Create(Value),
    Edit { caption: String, edit: Box<dyn Fn(&mut Value)> },
    Delete,
}

/// The result of an operation, which the lab's own watch will show a moment later.
pub(super) enum Written {
    Version(Value),
    Deletion { uid: String },
}

impl Written {
    pub fn is_visible_in(&self, state: &ClusterState) -> bool {
        match self {
            Self::Version(object) => state
                .get(text(&object["metadata"]["uid"]))
                .is_some_and(|tracked| tracked.resource_version() >= resource_version(object)),
            Self::Deletion { uid } => state.get(uid).is_some_and(|it| it.deleted.is_some()),
        }
    }
}

impl Operation {
    /// Sends the write straight to the API server, past the proxy and its faults.
    pub(super) async fn send(self, lab: &Lab) -> Outcome<Option<Written>> {
        let Some(client) = self.locator.client(lab) else {
            assert!(matches!(self.verb, Verb::Delete), "a workload only deletes from the cloud");
            return Ok(lab
                .cloud()
                .remove(self.locator.plural, &self.path)
                .ok()
                .map(Written::Version));
        };
        let objects = || client.objects(self.locator.resource_type());
        let name = self.path.split_once('/').map_or(&*self.path, |(name, _)| name);
        Ok(match self.verb {
            Verb::Create(object) => Some(Written::Version(objects().create(object).await?)),
            Verb::Edit { caption, edit } => {
                let edited = |latest: &Value| {
                    let mut object = latest.clone();
                    edit(&mut object);
                    Ok(object)
                };
                match objects().with_caption(&caption).edit(&self.path, &edited).await {
                    Err(_) if objects().get(name).await?.is_none() => None,
                    stored => Some(Written::Version(stored?)),
                }
            }
            Verb::Delete => {
                let Some(found) = objects().get(name).await? else { return Ok(None) };
                objects().delete_if_there(name).await?;
                Some(Written::Deletion { uid: text(&found["metadata"]["uid"]).to_owned() })
            }
        })
    }
}
