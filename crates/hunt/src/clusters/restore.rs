//! Remembers the objects that a cluster had before any test run, and undoes a run's changes to
//! them.

use std::collections::HashMap;

use anyhow::{Context, Result};
use cluster::Backend;
use explore::is_bookkeeping;
use kube::{
    Client,
    api::{Patch, PatchParams},
};
use lab::{ResourceType, name_of};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trace::ObservedObject;

use super::cleanup::{list, namespace_of, uid_of};
use crate::state::is_system_namespace;

/// Identifies an object in every cluster. A UID would be valid in only one.
#[derive(Clone, Serialize, Deserialize)]
pub struct ObjectKey {
    /// The `kind` of the object's manifest, such as `ConfigMap`.
    pub kind: String,
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

pub struct Originals {
    by_uid: HashMap<String, (ResourceType, Value)>,
    backend: Backend,
}

impl Originals {
    pub async fn of(admin: &Client, kinds: &[ResourceType], backend: Backend) -> Result<Self> {
        let mut by_uid = HashMap::new();
        for kind in kinds {
            let objects = list(admin, kind).await?.into_iter();
            by_uid.extend(objects.map(|it| (uid_of(&it).to_owned(), (kind.clone(), it))));
        }
        Ok(Self { by_uid, backend })
    }

    pub fn has(&self, object: &Value) -> bool {
        self.by_uid.contains_key(uid_of(object))
    }

    /// The original object, in the form in which a run's own watch would have recorded it.
    pub fn get(&self, key: &ObjectKey) -> Option<ObservedObject> {
        let (kind, object) = self.by_uid.values().find(|(kind, object)| {
            [&*kind.group, &*kind.plural, namespace_of(object), name_of(object)]
                == [&key.group, &key.resource, &key.namespace, &key.name]
        })?;
        let mut object = proxy::sanitize(&key.resource, object.clone());
        // The items of a list have no `apiVersion` and no `kind`.
        (object["apiVersion"], object["kind"]) =
            (kind.api_version().into(), key.kind.clone().into());
        Some(ObservedObject {
            group: key.group.clone(),
            resource: key.resource.clone(),
            object,
            ..ObservedObject::default()
        })
    }

    /// Patches the original objects of these `kinds` back to how they were. Fails if one was
    /// deleted, or if the server refuses the patch.
    pub async fn restore(&self, admin: &Client, kinds: &[ResourceType]) -> Result<()> {
        for kind in kinds.iter().filter(|it| !is_bookkeeping(&it.group, &it.plural)) {
            let current = list(admin, kind).await?;
            for (uid, (_, original)) in self.by_uid.iter().filter(|(_, (of, _))| of == kind) {
                let (namespace, name) = (namespace_of(original), name_of(original));
                if self.backend == Backend::Kind && is_system_namespace(namespace) {
                    continue;
                }
                let is_alive = |it: &&Value| it["metadata"]["deletionTimestamp"].is_null();
                let current = current.iter().find(|it| uid_of(it) == uid).filter(is_alive);
                let current =
                    current.with_context(|| format!("{}/{name} was deleted", kind.plural))?;
                let undo =
                    json_patch::diff(&restorable(kind, current), &restorable(kind, original));
                if !undo.is_empty() {
                    let undo = Patch::<()>::Json(undo);
                    let request = kind.request_builder(namespace).patch(
                        name,
                        &PatchParams::default(),
                        &undo,
                    )?;
                    admin.request::<Value>(request).await?;
                }
            }
        }
        Ok(())
    }
}

/// `object` without the fields that the cluster itself maintains.
fn restorable(kind: &ResourceType, object: &Value) -> Value {
    let mut object = object.clone();
    let metadata = json!({ "resourceVersion": null, "generation": null, "managedFields": null });
    json_patch::merge(&mut object, &json!({ "metadata": metadata, "status": null }));
    if kind.plural == "nodes" {
        let spec = json!({ "podCIDR": null, "podCIDRs": null });
        json_patch::merge(&mut object, &json!({ "spec": spec }));
        // A node may not have been ready when the originals were listed.
        if object["spec"]["taints"].to_string().contains("node.kubernetes.io/not-ready") {
            json_patch::merge(&mut object, &json!({ "spec": { "taints": null } }));
        }
    }
    object
}
