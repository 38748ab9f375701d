//! Keeps the store of Pods current, with the loop of chapters 1 to 3. kube's watcher would do that
//! too, but it hides the versions of lists and bookmarks.

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ListParams, WatchEvent, WatchParams},
    runtime::{reflector::store::Writer, watcher::Event},
};
use probe::pool::PODS;

use crate::versions::Version;

// ANCHOR: event
/// Something that has just been applied to the store.
pub enum PodEvent {
    /// The store was replaced by a list, which the server made at this version.
    Listed(Version),
    Changed(Pod),
    /// The Pod was deleted, or no longer matches the selector. It has the version of that change.
    Deleted(Pod),
    /// The watch has sent every matching change up to this version.
    Bookmark(Version),
}
// ANCHOR_END: event

/// Lists, and then watches until an error, after which the caller must list again.
pub async fn list_and_watch(
    pods: &Api<Pod>,
    store: &mut Writer<Pod>,
    handle: impl Fn(PodEvent),
) -> Result<()> {
    let list = pods.list(&ListParams::default().labels(PODS)).await?;
    let mut version = list.metadata.resource_version.context("the list has no version")?;
    let objects = list.items.into_iter().map(Event::InitApply);
    for event in [Event::Init].into_iter().chain(objects).chain([Event::InitDone]) {
        store.apply_watcher_event(&event);
    }
    handle(PodEvent::Listed(Version::new(&version)));

    loop {
        let mut events = pods.watch(&WatchParams::default().labels(PODS), &version).await?.boxed();
        while let Some(event) = events.try_next().await? {
            handle(match event {
                WatchEvent::Added(pod) | WatchEvent::Modified(pod) => {
                    version = Version::of(&pod).into();
                    store.apply_watcher_event(&Event::Apply(pod.clone()));
                    PodEvent::Changed(pod)
                }
                WatchEvent::Deleted(pod) => {
                    version = Version::of(&pod).into();
                    store.apply_watcher_event(&Event::Delete(pod.clone()));
                    PodEvent::Deleted(pod)
                }
                WatchEvent::Bookmark(bookmark) => {
                    version = bookmark.metadata.resource_version;
                    PodEvent::Bookmark(Version::new(&version))
                }
                WatchEvent::Error(status) => bail!("the watch has ended: {}", status.message),
            });
        }
    }
}
