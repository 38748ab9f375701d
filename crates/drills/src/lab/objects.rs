//! The drill's own reads and writes. They go straight to the server, so no fault touches them.

use std::any::TypeId;

use futures::{StreamExt, TryStreamExt};
use kube::{
    Client, Resource, ResourceExt,
    api::{DeleteParams, GetParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams},
    core::ClusterResourceScope,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use trace::{Change, EventId, Recorder, Reply, Verb, What};

use super::{Outcome, isolation::RUN_LABEL};

/// A kind of object that drills work on.
pub trait Subject:
    Resource<DynamicType = (), Scope: 'static> + Clone + Serialize + DeserializeOwned + 'static
{
}

impl<K> Subject for K where
    K: Resource<DynamicType = (), Scope: 'static> + Clone + Serialize + DeserializeOwned + 'static
{
}

/// Metadata with a name and labels.
pub fn meta(name: &str, labels: &[(&str, &str)]) -> ObjectMeta {
    let labels = labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    ObjectMeta {
        name: Some(name.to_owned()),
        // To send an empty map would claim it, and make a probe's apply of a label conflict.
        labels: (labels.len() > 0).then(|| labels.collect()),
        ..ObjectMeta::default()
    }
}

fn is_cluster_wide<K: Subject>() -> bool {
    TypeId::of::<K::Scope>() == TypeId::of::<ClusterResourceScope>()
}

/// Read a type in this way and no other. serde compiles a kind's reader anew for text, for a `Value`
/// and for a `&Value`, and a Pod's takes seconds of a learner's first build.
pub(crate) fn typed<T: DeserializeOwned>(object: &Value) -> serde_json::Result<T> {
    T::deserialize(object)
}

pub(super) fn requests<K: Subject>(namespace: &str) -> kube::core::Request {
    kube::core::Request::new(K::url_path(&(), (!is_cluster_wide::<K>()).then_some(namespace)))
}

/// Creates by server-side apply, because for five seconds after a custom resource is installed
/// the server delays each POST of one by two.
pub(super) async fn apply<K: Subject>(
    client: &Client,
    namespace: &str,
    object: &K,
) -> anyhow::Result<Value> {
    let params = PatchParams::apply("drill").force();
    let request =
        requests::<K>(namespace).patch(&object.name_any(), &params, &Patch::Apply(object))?;
    Ok(client.request(request).await?)
}

/// One namespace of one cluster, as that cluster's administrator.
pub struct Place {
    pub(super) admin: Client,
    /// The member that it is in, or [`trace::HOST`].
    pub(super) cluster: &'static str,
    namespace: String,
    /// The reference that makes an object outside any namespace go when the run's namespace does.
    owner: Value,
    recorder: Recorder,
}

impl Place {
    pub(super) fn new(admin: Client, namespace: &str, owner: &Value, recorder: &Recorder) -> Self {
        let (namespace, owner) = (namespace.to_owned(), owner.clone());
        Self { admin, cluster: trace::HOST, namespace, owner, recorder: recorder.clone() }
    }

    /// The name is unique, so it also serves as the value of the run's label.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Creates `object`, and returns it as stored. One that has no namespace gets the run's label.
    pub async fn create<K: Subject>(&self, mut object: K) -> Outcome<K> {
        if is_cluster_wide::<K>() {
            object.labels_mut().insert(RUN_LABEL.to_owned(), self.namespace().to_owned());
            object.owner_references_mut().push(typed(&self.owner)?);
        }
        let change = self.announce::<K>(Verb::Create, &object.name_any());
        let stored = apply(&self.admin, self.namespace(), &object).await?;
        Ok(typed(&self.stored(change, stored))?)
    }

    /// Creates many objects, several at a time, and returns them in order.
    pub async fn create_all<K: Subject>(
        &self,
        objects: impl IntoIterator<Item = K>,
    ) -> Outcome<Vec<K>> {
        let creates = objects.into_iter().map(|object| self.create(object));
        futures::stream::iter(creates).buffered(16).try_collect().await
    }

    /// Changes the latest version of an object, and returns it as stored.
    pub async fn edit<K: Subject>(&self, name: &str, change: impl Fn(&mut K)) -> Outcome<K> {
        self.replace(self.announce::<K>(Verb::Update, name), name, &change).await
    }

    /// Like [`Place::edit`], and the edit's row in the timeline ends with `words`.
    pub async fn edit_saying<K: Subject>(
        &self,
        name: &str,
        words: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        self.replace(self.announce_edit::<K>(name, words), name, &change).await
    }

    /// Like [`Place::edit`], through the status subresource.
    pub async fn edit_status<K: Subject>(&self, name: &str, change: impl Fn(&mut K)) -> Outcome<K> {
        self.replace(self.announce::<K>(Verb::Update, name), &format!("{name}/status"), &change)
            .await
    }

    /// Like [`Place::edit_saying`], through the status subresource.
    pub async fn edit_status_saying<K: Subject>(
        &self,
        name: &str,
        words: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        self.replace(self.announce_edit::<K>(name, words), &format!("{name}/status"), &change).await
    }

    fn announce_edit<K: Subject>(&self, name: &str, words: &str) -> EventId {
        let about = self.announce::<K>(Verb::Update, name);
        self.recorder.record(What::Gloss { about, text: words.to_owned() });
        about
    }

    async fn replace<K: Subject>(
        &self,
        announced: EventId,
        path: &str,
        change: &dyn Fn(&mut K),
    ) -> Outcome<K> {
        let (name, subresource) = path.split_once('/').unzip();
        let name = name.unwrap_or(path);
        let requests = requests::<K>(self.namespace());
        let params = PostParams { field_manager: Some("drill".into()), ..PostParams::default() };
        loop {
            let latest = self.admin.request(requests.get(name, &GetParams::default())?).await?;
            let mut object = typed(&latest)?;
            change(&mut object);
            let body = serde_json::to_vec(&object)?;
            let request = match subresource {
                Some(part) => requests.replace_subresource(part, name, &params, body)?,
                None => requests.replace(name, &params, body)?,
            };
            match self.admin.request(request).await {
                // The probe wrote between our read and our write.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                stored => return Ok(typed(&self.stored(announced, stored?))?),
            }
        }
    }

    /// Deletes an object with no grace period. Finalizers still apply.
    pub async fn delete<K: Subject>(&self, name: &str) -> Outcome {
        let change = self.announce::<K>(Verb::Delete, name);
        let params = DeleteParams::background().grace_period(0);
        let request = requests::<K>(self.namespace()).delete(name, &params)?;
        self.stored(change, self.admin.request(request).await?);
        Ok(())
    }

    /// Like [`Place::delete`], for an object that the probe may have deleted first.
    pub async fn delete_if_there<K: Subject>(&self, name: &str) -> Outcome {
        match self.delete::<K>(name).await {
            Err(_) if self.get::<K>(name).await?.is_none() => Ok(()),
            deleted => deleted,
        }
    }

    pub async fn get<K: Subject>(&self, name: &str) -> Outcome<Option<K>> {
        let request = requests::<K>(self.namespace()).get(name, &GetParams::default())?;
        match self.admin.request(request).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
            found => Ok(Some(typed(&found?)?)),
        }
    }

    /// The run's objects that match a label selector, which may be empty.
    pub async fn list<K: Subject>(&self, selector: &str) -> Outcome<Vec<K>> {
        let ours = is_cluster_wide::<K>().then(|| format!("{RUN_LABEL}={}", self.namespace()));
        let terms =
            ours.iter().map(String::as_str).chain([selector]).filter(|term| !term.is_empty());
        let params = ListParams::default().labels(&terms.collect::<Vec<_>>().join(","));
        let request = requests::<K>(self.namespace()).list(&params)?;
        let list: Value = self.admin.request(request).await?;
        Ok(typed::<Option<_>>(&list["items"])?.unwrap_or_default())
    }

    /// The server's latest resourceVersion. Where the server has a watch cache, this also makes
    /// the cache for `K` catch up, so that a request for "any version" sees the drill's writes.
    pub async fn latest_version<K: Subject>(&self) -> Outcome<u64> {
        let request = requests::<K>(self.namespace()).list(&ListParams::default().limit(1))?;
        let list: Value = self.admin.request(request).await?;
        Ok(list["metadata"]["resourceVersion"].as_str().unwrap_or_default().parse()?)
    }

    /// The row comes before the write, or the write's own watch event could overtake it.
    fn announce<K: Subject>(&self, verb: Verb, name: &str) -> EventId {
        let resource = K::plural(&()).into_owned();
        let (cluster, name) = (self.cluster.to_owned(), name.to_owned());
        self.recorder.record(What::Change(Change { cluster, verb, resource, name }))
    }

    fn stored(&self, change: EventId, object: Value) -> Value {
        let resource = self.recorder.read(|events| match &events[change].what {
            What::Change(change) => change.resource.clone(),
            _ => String::new(),
        });
        let request = trace::Request { resource, ..trace::Request::default() };
        let kept = proxy::for_the_trace(&request, object.clone());
        let reply = Reply { request: change, status: 200, object: kept, ..Reply::default() };
        self.recorder.record(What::Reply(reply));
        object
    }
}
