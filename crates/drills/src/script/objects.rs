//! A typed wrapper of [`lab::Objects`], with which the checker's scripts read and write objects.
//! These requests go straight to the API server, so injected faults do not affect them. Writes
//! appear in the timeline that the learner sees.

use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use lab::{NamespaceClient, Objects, Outcome};
use serde_json::{Value, to_value};

use super::resource_types::{TypedResource, from_json, resource_type_of};

impl TypedClient for NamespaceClient {
    fn all<K: TypedResource>(&self) -> Objects<'_> {
        self.objects(resource_type_of::<K>())
    }
}

/// Typed requests in one namespace. `Lab` (a test run) and `MemberCluster` deref to a
/// [`NamespaceClient`], so they have these methods too.
pub trait TypedClient {
    fn all<K: TypedResource>(&self) -> Objects<'_>;

    /// Creates `object` by server-side apply, which updates it if it exists, and returns it as
    /// stored.
    async fn create<K: TypedResource>(&self, object: K) -> Outcome<K> {
        Ok(from_json(&self.all::<K>().create(to_value(object)?).await?)?)
    }

    /// Creates many objects, several at a time, and returns them in order.
    async fn create_all<K: TypedResource>(
        &self,
        objects: impl IntoIterator<Item = K>,
    ) -> Outcome<Vec<K>> {
        let creates = objects.into_iter().map(|object| self.create(object));
        futures::stream::iter(creates).buffered(16).try_collect().await
    }

    /// Changes the latest version of an object, and returns it as stored.
    async fn edit<K: TypedResource>(&self, name: &str, change: impl Fn(&mut K)) -> Outcome<K> {
        edit(self.all::<K>(), name, &change).await
    }

    /// Like [`TypedClient::edit`], and shows `caption` beside the edit in the timeline.
    async fn edit_with_caption<K: TypedResource>(
        &self,
        name: &str,
        caption: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        edit(self.all::<K>().with_caption(caption), name, &change).await
    }

    /// Like [`TypedClient::edit_with_caption`], for an object that may have been deleted. Returns
    /// whether the object existed.
    async fn edit_if_exists<K: TypedResource>(
        &self,
        name: &str,
        caption: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<bool> {
        match self.edit_with_caption(name, caption, change).await {
            Err(_) if self.all::<K>().get(name).await?.is_none() => Ok(false),
            edited => edited.map(|_| true),
        }
    }

    /// Like [`TypedClient::edit`], through the status subresource.
    async fn edit_status<K: TypedResource>(
        &self,
        name: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        self.edit(&format!("{name}/status"), change).await
    }

    /// Like [`TypedClient::edit_with_caption`], through the status subresource.
    async fn edit_status_with_caption<K: TypedResource>(
        &self,
        name: &str,
        caption: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        self.edit_with_caption(&format!("{name}/status"), caption, change).await
    }

    /// Adds a finalizer, as another controller would.
    async fn add_finalizer<K: TypedResource>(&self, name: &str, finalizer: &str) -> Outcome<K> {
        let add = |object: &mut K| object.finalizers_mut().push(finalizer.to_owned());
        self.edit_with_caption(name, "adds a finalizer", add).await
    }

    /// Causes a watch event for an object by changing an annotation. The timeline does not show
    /// this edit.
    async fn touch<K: TypedResource>(&self, name: &str) -> Outcome {
        let note = |latest: &Value| {
            let mut object = latest.clone();
            object["metadata"]["annotations"]["lab.example/note"] = lab::version_of(latest).into();
            Ok(object)
        };
        Ok(self.all::<K>().quietly().edit(name, &note).await.map(drop)?)
    }

    async fn delete<K: TypedResource>(&self, name: &str) -> Outcome {
        Ok(self.all::<K>().delete(name).await?)
    }

    /// Like [`TypedClient::delete`], for an object that the learner's program may have deleted
    /// first.
    async fn delete_if_there<K: TypedResource>(&self, name: &str) -> Outcome {
        Ok(self.all::<K>().delete_if_there(name).await.map(drop)?)
    }

    async fn get<K: TypedResource>(&self, name: &str) -> Outcome<Option<K>> {
        Ok(self.all::<K>().get(name).await?.as_ref().map(from_json).transpose()?)
    }

    async fn list<K: TypedResource>(&self, selector: &str) -> Outcome<Vec<K>> {
        Ok(self.all::<K>().list(selector).await?.iter().map(from_json).collect::<Result<_, _>>()?)
    }

    /// The server's latest resourceVersion. This also makes the server's watch cache catch up, so
    /// that a later list at any version sees the script's writes.
    async fn sync_watch_cache<K: TypedResource>(&self) -> Outcome<u64> {
        Ok(self.all::<K>().sync_watch_cache().await?)
    }
}

async fn edit<K: TypedResource>(
    all: Objects<'_>,
    path: &str,
    change: &dyn Fn(&mut K),
) -> Outcome<K> {
    let change = |latest: &Value| {
        let mut object = from_json(latest)?;
        change(&mut object);
        Ok(to_value(object)?)
    };
    Ok(from_json(&all.edit(path, &change).await?)?)
}
