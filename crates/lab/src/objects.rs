//! The test script's own reads and writes, as the cluster's administrator. They bypass the proxy,
//! so injected faults do not affect them. The script is also called the *drill*.
//!
//! Writes are recorded in the trace (the record of the test run). The *timeline* that a user sees,
//! and the *history* of each object's versions and authors, are both computed from the trace.

use std::time::{Duration, Instant};

use anyhow::Result;
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};
use trace::{DrillWrite, EventKind, HOST, Recorder, Reply, Verb};

use crate::resource_type::{ResourceType, items_of, name_of, version_of};

/// The label on each run's namespaces, and on its cluster-scoped objects. Its value is the name of
/// the run's main namespace.
pub const RUN_LABEL: &str = "lab.example/run";

pub const OTHER_CLIENT: &str = "lab:other-client";

const FIELD_MANAGER: &str = "drill";

/// For how long [`Objects::create_or_merge`] retries after a conflict with another writer.
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);

/// An administrator's client for one namespace of one cluster.
#[derive(Clone)]
pub struct NamespaceClient {
    pub(crate) admin: Client,
    /// The name of the member cluster, or [`HOST`] for the main one.
    pub(crate) cluster: &'static str,
    pub(crate) namespace: String,
    /// An owner reference to the run's namespace, so that cluster-scoped objects are deleted with
    /// it. Null if objects are not limited to the run.
    pub(crate) owner: Value,
    pub(crate) recorder: Recorder,
}

impl NamespaceClient {
    /// A client outside any run, whose writes are not recorded. Use it only for namespaced objects.
    pub fn unrecorded(admin: Client, namespace: &str) -> Self {
        let (namespace, recorder) = (namespace.to_owned(), Recorder::default());
        Self { admin, cluster: HOST, namespace, owner: Value::Null, recorder }
    }

    /// A client for any `namespace`, or for all if that is empty. It sees all cluster-scoped
    /// objects, and not only the run's own.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), owner: Value::Null, ..self.clone() }
    }

    /// The namespace's name.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn objects(&self, resource: ResourceType) -> Objects<'_> {
        let requests = resource.request_builder(&self.namespace);
        Objects {
            client: self,
            resource,
            requests,
            quiet: false,
            caption: None,
            is_other_client: false,
        }
    }
}

/// The objects of one type in a [`NamespaceClient`]'s namespace. For a cluster-scoped type, those
/// that have the run's label.
pub struct Objects<'a> {
    client: &'a NamespaceClient,
    resource: ResourceType,
    requests: Request,
    quiet: bool,
    caption: Option<&'a str>,
    /// Whether the requests are sent as [`OTHER_CLIENT`].
    is_other_client: bool,
}

/// A write that has been recorded and has no reply yet. Dropping it records the reply, even if the
/// write failed or was cancelled, because the history waits for a reply to every write.
struct PendingWrite<'a> {
    objects: &'a Objects<'a>,
    reply: Reply,
}

impl PendingWrite<'_> {
    fn stored(mut self, object: Value) -> Value {
        let sanitized = proxy::sanitize(&self.objects.resource.plural, object.clone());
        (self.reply.status, self.reply.object) = (200, Some(sanitized));
        object
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        self.objects.client.recorder.record(EventKind::Reply(std::mem::take(&mut self.reply)));
    }
}

impl<'a> Objects<'a> {
    /// Leaves the writes out of the timeline. They are still in the history.
    pub fn quietly(self) -> Self {
        Self { quiet: true, ..self }
    }

    /// Appends `caption` to the timeline rows of the writes.
    pub fn with_caption(self, caption: &'a str) -> Self {
        Self { caption: Some(caption), ..self }
    }

    /// Sends the requests as the user [`OTHER_CLIENT`], whom a hunt exempts from the admission
    /// webhooks of the controller under test. That controller may be stopped at the time.
    pub fn as_other_client(self) -> Self {
        Self { is_other_client: true, ..self }
    }

    /// Creates `object`, and returns it as stored. A cluster-scoped object gets the run's label and
    /// owner reference.
    pub async fn create(&self, mut object: Value) -> Result<Value> {
        let NamespaceClient { admin, namespace, owner, .. } = self.client;
        if !self.resource.namespaced {
            object["metadata"]["labels"][RUN_LABEL] = namespace.as_str().into();
            match &mut object["metadata"]["ownerReferences"] {
                Value::Array(owners) => owners.push(owner.clone()),
                none => *none = json!([owner]),
            }
        }
        let pending = self.record_write(Verb::Create, name_of(&object));
        Ok(pending.stored(self.resource.apply(admin, namespace, &object).await?))
    }

    /// Like [`Objects::create`], as a dry run. Returns the server's message if it would refuse.
    pub async fn dry_run(&self, object: &Value) -> Result<Option<String>> {
        let params = PatchParams::apply(FIELD_MANAGER).force().dry_run();
        match self.send(self.requests.patch(name_of(object), &params, &Patch::Apply(object))?).await
        {
            Err(kube::Error::Api(status)) => Ok(Some(status.message)),
            answer => Ok(answer.map(|_| None)?),
        }
    }

    /// Creates `object` unchanged, or merges it into an existing one of that name. Retries if
    /// another writer creates, changes or deletes the object at the same time.
    pub async fn create_or_merge(&self, object: &Value) -> Result<Value> {
        let (name, deadline) = (name_of(object), Instant::now() + RETRY_TIMEOUT);
        loop {
            let exists = !name.is_empty() && self.get(name).await?.is_some();
            let (verb, request) = if exists {
                let params =
                    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
                // A manifest that was exported from a cluster has a version that is out of date.
                let mut patch = object.clone();
                patch["metadata"].as_object_mut().map(|it| it.remove("resourceVersion"));
                (Verb::Patch, self.requests.patch(name, &params, &Patch::Merge(patch))?)
            } else {
                (Verb::Create, self.requests.create(&post_params(), object.to_string().into())?)
            };
            let pending = self.record_write(verb, name);
            match self.send(request).await {
                Err(kube::Error::Api(status))
                    if (status.code == 409 || (exists && status.code == 404))
                        && Instant::now() < deadline =>
                {
                    drop(pending)
                }
                stored => return Ok(pending.stored(stored?)),
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Reads an object, applies `change`, and writes it back, retrying on conflicts. Returns the
    /// stored object. `path` is its name, or its name and a subresource, as in `web/status`.
    pub async fn edit(
        &self,
        path: &str,
        change: &dyn Fn(&Value) -> Result<Value>,
    ) -> Result<Value> {
        let name = path.split('/').next().unwrap_or_default();
        let mut pending = self.record_write(Verb::Update, name);
        let params = post_params();
        loop {
            let latest = self.send(self.requests.get(name, &GetParams::default())?).await?;
            let body = change(&latest)?.to_string().into_bytes();
            let request = match path.split_once('/') {
                Some((_, part)) => self.requests.replace_subresource(part, name, &params, body)?,
                None => self.requests.replace(name, &params, body)?,
            };
            match self.send(request).await {
                // Another client wrote between the read and the write.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                // The write changed nothing. Leave the object out of the recorded reply, or the
                // history would credit its version to this write.
                Ok(stored) if stored == latest => {
                    pending.reply.status = 200;
                    return Ok(stored);
                }
                stored => return Ok(pending.stored(stored?)),
            }
        }
    }

    /// Deletes an object with no grace period. Finalizers still apply.
    pub async fn delete(&self, name: &str) -> Result<()> {
        anyhow::ensure!(self.delete_if_there(name).await?, "there is no {name} to delete");
        Ok(())
    }

    /// Like [`Objects::delete`], but returns whether the object existed.
    pub async fn delete_if_there(&self, name: &str) -> Result<bool> {
        self.delete_with(name, &DeleteParams::background().grace_period(0)).await
    }

    /// Deletes an object with `params`, and returns whether it existed.
    pub async fn delete_with(&self, name: &str, params: &DeleteParams) -> Result<bool> {
        let pending = self.record_write(Verb::Delete, name);
        let answer = none_if_404(self.send(self.requests.delete(name, params)?).await)?;
        Ok(answer.map(|object| pending.stored(object)).is_some())
    }

    pub(crate) async fn remove_finalizers(&self) -> Result<()> {
        let none = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
        // A 404 is expected in a member cluster, which does not have the host's CRDs.
        let listed =
            none_if_404(self.send(self.requests.list_metadata(&self.list_params(""))?).await)?;
        for object in listed.map(items_of).unwrap_or_default() {
            if object["metadata"]["finalizers"][0].is_string() {
                let pending = self.record_write(Verb::Patch, name_of(&object));
                let request =
                    self.requests.patch(name_of(&object), &PatchParams::default(), &none)?;
                none_if_404(self.send(request).await)?.map(|patched| pending.stored(patched));
            }
        }
        Ok(())
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>> {
        none_if_404(self.send(self.requests.get(name, &GetParams::default())?).await)
    }

    /// Lists the objects that match a label selector, which may be empty.
    pub async fn list(&self, selector: &str) -> Result<Vec<Value>> {
        Ok(items_of(self.send(self.requests.list(&self.list_params(selector))?).await?))
    }

    /// The size in bytes of the JSON list of matching objects, either in full or with only their
    /// metadata.
    pub async fn size_of_list(&self, selector: &str, full_objects: bool) -> Result<usize> {
        let params = self.list_params(selector);
        let list = if full_objects {
            self.requests.list(&params)
        } else {
            self.requests.list_metadata(&params)
        };
        Ok(self.client.admin.request_text(list?).await?.len())
    }

    /// The server's latest resourceVersion. If the server has a watch cache, this also makes it
    /// catch up, so that a later request for "any version" sees the script's writes.
    pub async fn sync_watch_cache(&self) -> Result<u64> {
        let list = self.send(self.requests.list(&ListParams::default().limit(1))?).await?;
        Ok(version_of(&list).parse()?)
    }

    fn list_params(&self, selector: &str) -> ListParams {
        let is_labelled = !self.resource.namespaced && !self.client.owner.is_null();
        let run_label = is_labelled.then(|| format!("{RUN_LABEL}={}", self.client.namespace));
        let terms =
            run_label.iter().map(String::as_str).chain([selector]).filter(|term| !term.is_empty());
        ListParams::default().labels(&terms.collect::<Vec<_>>().join(","))
    }

    async fn send(&self, mut request: http::Request<Vec<u8>>) -> kube::Result<Value> {
        if self.is_other_client {
            for (name, value) in
                [("impersonate-user", OTHER_CLIENT), ("impersonate-group", "system:masters")]
            {
                request.headers_mut().insert(name, http::HeaderValue::from_static(value));
            }
        }
        self.client.admin.request(request).await
    }

    /// Records a write before it is sent, so that it precedes its own watch event in the trace.
    fn record_write(&self, verb: Verb, name: &str) -> PendingWrite<'_> {
        let NamespaceClient { recorder, cluster, .. } = self.client;
        let event = recorder.record(EventKind::DrillWrite(DrillWrite {
            cluster: (*cluster).to_owned(),
            verb,
            group: self.resource.group.to_string(),
            resource: self.resource.plural.to_string(),
            name: name.to_owned(),
            quiet: self.quiet,
        }));
        if let Some(caption) = self.caption {
            recorder.record(EventKind::Caption { about: event, text: caption.to_owned() });
        }
        PendingWrite { objects: self, reply: Reply { request: event, ..Reply::default() } }
    }
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

fn none_if_404(answer: kube::Result<Value>) -> Result<Option<Value>> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
