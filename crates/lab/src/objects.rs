//! The script's own reads and writes. They go straight to the server, so no fault touches them.

use std::time::{Duration, Instant};

use anyhow::Result;
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams},
    core::Request,
};
use serde_json::{Value, json};
use trace::{Change, EventId, HOST, Recorder, Reply, Verb, What};

use crate::{
    kind::{Kind, items_of, name_of, version_of},
    space::{RUN_LABEL, Space},
};

/// For how long [`Objects::create_or_merge`] tries again after it has lost a race.
const RETRY_FOR: Duration = Duration::from_secs(30);

/// One namespace of one cluster, as that cluster's administrator.
#[derive(Clone)]
pub struct Place {
    admin: Client,
    /// The member that it is in, or [`HOST`].
    pub(crate) cluster: &'static str,
    pub(crate) namespace: String,
    /// The reference that makes an object outside any namespace go when the run's namespace does.
    owner: Value,
    recorder: Recorder,
}

impl Place {
    pub(crate) fn new(space: &Space, cluster: &'static str, recorder: &Recorder) -> Self {
        let (admin, namespace, owner) =
            (space.admin.clone(), space.name.clone(), space.owner.clone());
        Self { admin, cluster, namespace, owner, recorder: recorder.clone() }
    }

    /// For objects that have a namespace, and whose changes no trace is to show.
    pub fn outside_a_run(admin: Client, namespace: &str) -> Self {
        let (namespace, recorder) = (namespace.to_owned(), Recorder::default());
        Self { admin, cluster: HOST, namespace, owner: Value::Null, recorder }
    }

    /// Any `namespace`, or all if it is empty. Objects that have none are taken as they come, and
    /// not only the run's own.
    pub fn anywhere(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), owner: Value::Null, ..self.clone() }
    }

    /// The name is unique, so it also serves as the value of the run's label.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn objects(&self, kind: Kind) -> Objects<'_> {
        let requests = kind.requests(&self.namespace);
        Objects { place: self, kind, requests, quiet: false, words: None }
    }
}

/// The objects of one kind in a [`Place`]. Of a kind that has no namespace, the run's own.
pub struct Objects<'a> {
    place: &'a Place,
    kind: Kind,
    requests: Request,
    quiet: bool,
    words: Option<&'a str>,
}

/// A write that the trace has as under way. However it ends, even by being dropped, the trace gets
/// a reply to it, which the history waits for.
struct Pending<'a> {
    objects: &'a Objects<'a>,
    reply: Reply,
}

impl Pending<'_> {
    fn stored(mut self, object: Value) -> Value {
        let kept = proxy::for_the_trace(&self.objects.kind.plural, object.clone());
        (self.reply.status, self.reply.object) = (200, Some(kept));
        object
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.objects.place.recorder.record(What::Reply(std::mem::take(&mut self.reply)));
    }
}

impl<'a> Objects<'a> {
    /// The writes get no rows in the timeline. The history has them all the same.
    pub fn quietly(self) -> Self {
        Self { quiet: true, ..self }
    }

    /// The rows of the writes end with `words`.
    pub fn saying(self, words: &'a str) -> Self {
        Self { words: Some(words), ..self }
    }

    /// Creates `object`, and returns it as stored. One that has no namespace gets the run's label.
    pub async fn create(&self, mut object: Value) -> Result<Value> {
        let Place { admin, namespace, owner, .. } = self.place;
        if !self.kind.namespaced {
            object["metadata"]["labels"][RUN_LABEL] = namespace.as_str().into();
            match &mut object["metadata"]["ownerReferences"] {
                Value::Array(owners) => owners.push(owner.clone()),
                none => *none = json!([owner]),
            }
        }
        let pending = self.announce(Verb::Create, name_of(&object));
        Ok(pending.stored(self.kind.apply(admin, namespace, &object).await?))
    }

    /// Creates `object` as it is, or merges it into the one of that name. If someone else creates,
    /// changes or deletes that object at the same moment, it starts again.
    pub async fn create_or_merge(&self, object: &Value) -> Result<Value> {
        let (name, deadline) = (name_of(object), Instant::now() + RETRY_FOR);
        loop {
            let exists = !name.is_empty() && self.get(name).await?.is_some();
            let (verb, request) = if exists {
                let params =
                    PatchParams { field_manager: Some("drill".into()), ..Default::default() };
                // A manifest that was exported from a cluster has a version that is out of date.
                let mut patch = object.clone();
                patch["metadata"].as_object_mut().map(|it| it.remove("resourceVersion"));
                (Verb::Patch, self.requests.patch(name, &params, &Patch::Merge(patch))?)
            } else {
                (Verb::Create, self.requests.create(&as_drill(), object.to_string().into())?)
            };
            let pending = self.announce(verb, name);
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

    /// Replaces the latest version of an object by what `change` makes of it, and returns that as
    /// stored. `path` is its name, or its name and a subresource, as in `web/status`.
    pub async fn edit(
        &self,
        path: &str,
        change: &dyn Fn(&Value) -> Result<Value>,
    ) -> Result<Value> {
        let name = path.split('/').next().unwrap_or_default();
        let mut pending = self.announce(Verb::Update, name);
        let params = as_drill();
        loop {
            let latest = self.send(self.requests.get(name, &GetParams::default())?).await?;
            let body = change(&latest)?.to_string().into_bytes();
            let request = match path.split_once('/') {
                Some((_, part)) => self.requests.replace_subresource(part, name, &params, body)?,
                None => self.requests.replace(name, &params, body)?,
            };
            match self.send(request).await {
                // The probe wrote between our read and our write.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                // That version is somebody else's work, so our reply must not lay claim to it.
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

    /// Like [`Objects::delete`], and says whether it was there.
    pub async fn delete_if_there(&self, name: &str) -> Result<bool> {
        self.delete_with(name, &at_once()).await
    }

    /// Deletes an object as `params` say, and says whether it was there.
    pub async fn delete_with(&self, name: &str, params: &DeleteParams) -> Result<bool> {
        let pending = self.announce(Verb::Delete, name);
        let answer = found(self.send(self.requests.delete(name, params)?).await)?;
        Ok(answer.map(|object| pending.stored(object)).is_some())
    }

    pub(crate) async fn drop_finalizers(&self) -> Result<()> {
        let none = Patch::Merge(json!({ "metadata": { "finalizers": null } }));
        // A member has none of the host's custom resources.
        let listed = found(self.send(self.requests.list_metadata(&self.matching(""))?).await)?;
        for kept in listed.map(items_of).unwrap_or_default() {
            if kept["metadata"]["finalizers"][0].is_string() {
                let pending = self.announce(Verb::Patch, name_of(&kept));
                let request =
                    self.requests.patch(name_of(&kept), &PatchParams::default(), &none)?;
                found(self.send(request).await)?.map(|freed| pending.stored(freed));
            }
        }
        Ok(())
    }

    pub async fn get(&self, name: &str) -> Result<Option<Value>> {
        found(self.send(self.requests.get(name, &GetParams::default())?).await)
    }

    /// Those that match a label selector, which may be empty.
    pub async fn list(&self, selector: &str) -> Result<Vec<Value>> {
        Ok(items_of(self.send(self.requests.list(&self.matching(selector))?).await?))
    }

    /// The bytes of JSON in a list of those that match, whole or as metadata alone.
    pub async fn size_of_list(&self, selector: &str, is_whole: bool) -> Result<usize> {
        let params = self.matching(selector);
        let list = if is_whole {
            self.requests.list(&params)
        } else {
            self.requests.list_metadata(&params)
        };
        Ok(self.place.admin.request_text(list?).await?.len())
    }

    /// The server's latest resourceVersion. Where the server has a watch cache, this also makes
    /// the cache for this kind catch up, so that a request for "any version" sees our writes.
    pub async fn latest_version(&self) -> Result<u64> {
        let list = self.send(self.requests.list(&ListParams::default().limit(1))?).await?;
        Ok(version_of(&list).parse()?)
    }

    fn matching(&self, selector: &str) -> ListParams {
        let is_labelled = !self.kind.namespaced && !self.place.owner.is_null();
        let ours = is_labelled.then(|| format!("{RUN_LABEL}={}", self.place.namespace));
        let terms =
            ours.iter().map(String::as_str).chain([selector]).filter(|term| !term.is_empty());
        ListParams::default().labels(&terms.collect::<Vec<_>>().join(","))
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> kube::Result<Value> {
        self.place.admin.request(request).await
    }

    /// The row comes before the write, or the write's own watch event could overtake it.
    fn announce(&self, verb: Verb, name: &str) -> Pending<'_> {
        let Place { recorder, cluster, .. } = self.place;
        let about: EventId = recorder.record(What::Change(Change {
            cluster: (*cluster).to_owned(),
            verb,
            group: self.kind.group.to_string(),
            resource: self.kind.plural.to_string(),
            name: name.to_owned(),
            quiet: self.quiet,
        }));
        if let Some(words) = self.words {
            recorder.record(What::Gloss { about, text: words.to_owned() });
        }
        Pending { objects: self, reply: Reply { request: about, ..Reply::default() } }
    }
}

fn as_drill() -> PostParams {
    PostParams { field_manager: Some("drill".into()), ..PostParams::default() }
}

fn at_once() -> DeleteParams {
    DeleteParams::background().grace_period(0)
}

fn found(answer: kube::Result<Value>) -> Result<Option<Value>> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
