//! The test's own watches on the cluster. They record every version of the relevant objects in the
//! trace (the record of the test run), including changes that the program under test did not make,
//! such as the garbage collector's.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use futures::TryStreamExt;
use kube::api::{WatchEvent, WatchParams};
use serde_json::Value;
use tokio::task::JoinSet;
use trace::{EventKind, ObservedObject};

use crate::{
    namespace::RunNamespace,
    objects::{NamespaceClient, RUN_LABEL},
    resource_type::{ResourceType, version_of},
};

/// The delay before a failed watch is retried. A server rejects watches while it fills its watch
/// cache.
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// A set of watches. Dropping it stops them.
#[derive(Default)]
pub struct Observer {
    watches: JoinSet<()>,
    event_count: Arc<AtomicUsize>,
}

impl Observer {
    /// Watches each type that the program under test is granted in `namespace`, from the time when
    /// the namespace was created.
    pub fn watch(&mut self, namespace: &RunNamespace) {
        for grant in &namespace.grants {
            let run_label = grant.is_shared.then(|| format!("{RUN_LABEL}={}", namespace.name()));
            let watch = Watch {
                client: namespace.client.in_namespace(&namespace.namespace_of(grant.scope)),
                resource: grant.resource.clone(),
                params: WatchParams { label_selector: run_label, ..WatchParams::default() },
                from: namespace.created_at.clone(),
                event_count: self.event_count.clone(),
            };
            self.watches.spawn(watch.run());
        }
    }

    /// How many events these watches have recorded.
    pub fn event_count(&self) -> usize {
        self.event_count.load(Ordering::Relaxed)
    }
}

struct Watch {
    client: NamespaceClient,
    resource: ResourceType,
    params: WatchParams,
    /// The resourceVersion to resume from.
    from: String,

    event_count: Arc<AtomicUsize>,
}

impl Watch {
    async fn run(mut self) {
        loop {
            // If the server stays unreachable, the `heartbeat` module reports a stall.
            if self.watch_once().await.is_err() {
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }

    async fn watch_once(&mut self) -> Result<()> {
        let NamespaceClient { admin, cluster, namespace, recorder, .. } = &self.client;
        let request = self.resource.request_builder(namespace).watch(&self.params, &self.from)?;
        let mut events = std::pin::pin!(admin.request_events::<Value>(request).await?);
        while let Some(event) = events.try_next().await? {
            let (gone, object) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (false, object),
                WatchEvent::Deleted(object) => (true, object),
                WatchEvent::Bookmark(_) => continue,
                // The server no longer has the version in `from`, for example because its watch
                // cache is newer than the run. A watch with no version starts with the current
                // objects.
                WatchEvent::Error(status) if status.code == 410 => {
                    self.from.clear();
                    return Ok(());
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            self.from = version_of(&object).to_owned();
            let resource = self.resource.plural.to_string();
            if proxy::holds_secrets(&resource) {
                recorder.add_secret_object(object.clone());
            }
            let object = proxy::sanitize(&resource, object);
            let (cluster, group) = (cluster.to_string(), self.resource.group.to_string());
            let observed = ObservedObject { cluster, group, resource, gone, object };
            recorder.record(EventKind::Observed(observed));
            self.event_count.fetch_add(1, Ordering::Relaxed);
        }
        anyhow::bail!("the server ended the watch")
    }
}
