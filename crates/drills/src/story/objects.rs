//! A typed wrapper of [`lab::Objects`], with which the checker's scripts read and write objects.
//! These requests go straight to the API server, so injected faults do not affect them. Writes
//! appear in the timeline that the learner sees.

use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use lab::{NamespaceClient, Objects, Outcome};
use serde_json::{Value, to_value};

use super::subject::{Subject, kind_of, typed};

impl Typed for NamespaceClient {
    fn all<K: Subject>(&self) -> Objects<'_> {
        self.objects(kind_of::<K>())
    }
}

/// A `Lab` and a member deref to a [`NamespaceClient`], so they have these too.
pub trait Typed {
    fn all<K: Subject>(&self) -> Objects<'_>;

    /// Creates `object`, and returns it as stored.
    async fn create<K: Subject>(&self, object: K) -> Outcome<K> {
        Ok(typed(&self.all::<K>().create(to_value(object)?).await?)?)
    }

    /// Creates many objects, several at a time, and returns them in order.
    async fn create_all<K: Subject>(
        &self,
        objects: impl IntoIterator<Item = K>,
    ) -> Outcome<Vec<K>> {
        let creates = objects.into_iter().map(|object| self.create(object));
        futures::stream::iter(creates).buffered(16).try_collect().await
    }

    /// Changes the latest version of an object, and returns it as stored.
    async fn edit<K: Subject>(&self, name: &str, change: impl Fn(&mut K)) -> Outcome<K> {
        edit(self.all::<K>(), name, &change).await
    }

    /// Like [`Typed::edit`], and shows `caption` beside the edit in the timeline.
    async fn edit_saying<K: Subject>(
        &self,
        name: &str,
        words: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        edit(self.all::<K>().with_caption(words), name, &change).await
    }

    /// Like [`Typed::edit_saying`], for an object that may have gone. Says whether it was there.
    async fn edit_if_there<K: Subject>(
        &self,
        name: &str,
        words: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<bool> {
        match self.edit_saying(name, words, change).await {
            Err(_) if self.all::<K>().get(name).await?.is_none() => Ok(false),
            edited => edited.map(|_| true),
        }
    }

    /// Like [`Typed::edit`], through the status subresource.
    async fn edit_status<K: Subject>(&self, name: &str, change: impl Fn(&mut K)) -> Outcome<K> {
        self.edit(&format!("{name}/status"), change).await
    }

    /// Like [`Typed::edit_saying`], through the status subresource.
    async fn edit_status_saying<K: Subject>(
        &self,
        name: &str,
        words: &str,
        change: impl Fn(&mut K),
    ) -> Outcome<K> {
        self.edit_saying(&format!("{name}/status"), words, change).await
    }

    /// Adds a finalizer, as another controller would.
    async fn add_finalizer<K: Subject>(&self, name: &str, finalizer: &str) -> Outcome<K> {
        let add = |object: &mut K| object.finalizers_mut().push(finalizer.to_owned());
        self.edit_saying(name, "adds a finalizer", add).await
    }

    /// Causes an event for an object, by an annotation, with no row in the timeline.
    async fn touch<K: Subject>(&self, name: &str) -> Outcome {
        let note = |latest: &Value| {
            let mut object = latest.clone();
            object["metadata"]["annotations"]["lab.example/note"] = lab::version_of(latest).into();
            Ok(object)
        };
        Ok(self.all::<K>().quietly().edit(name, &note).await.map(drop)?)
    }

    async fn delete<K: Subject>(&self, name: &str) -> Outcome {
        Ok(self.all::<K>().delete(name).await?)
    }

    /// Like [`Typed::delete`], for an object that the probe may have deleted first.
    async fn delete_if_there<K: Subject>(&self, name: &str) -> Outcome {
        Ok(self.all::<K>().delete_if_there(name).await.map(drop)?)
    }

    async fn get<K: Subject>(&self, name: &str) -> Outcome<Option<K>> {
        Ok(self.all::<K>().get(name).await?.as_ref().map(typed).transpose()?)
    }

    async fn list<K: Subject>(&self, selector: &str) -> Outcome<Vec<K>> {
        Ok(self.all::<K>().list(selector).await?.iter().map(typed).collect::<Result<_, _>>()?)
    }

    async fn latest_version<K: Subject>(&self) -> Outcome<u64> {
        Ok(self.all::<K>().latest_version().await?)
    }
}

async fn edit<K: Subject>(all: Objects<'_>, path: &str, change: &dyn Fn(&mut K)) -> Outcome<K> {
    let change = |latest: &Value| {
        let mut object = typed(latest)?;
        change(&mut object);
        Ok(to_value(object)?)
    };
    Ok(typed(&all.edit(path, &change).await?)?)
}
