//! The lab's own watches, by which the history has the changes that pass no proxy.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use futures::TryStreamExt;
use kube::{
    Client,
    api::{WatchEvent, WatchParams},
    core::Request,
};
use serde_json::Value;
use tokio::task::JoinSet;
use trace::{Recorder, Seen, What};

use crate::{
    kind::version_of,
    space::{RUN_LABEL, Space},
};

/// A server turns a watch away while it fills its cache for that kind.
const RETRY: Duration = Duration::from_millis(200);

/// Dropping it ends its watches.
#[derive(Default)]
pub struct Witness {
    watches: JoinSet<()>,
    seen: Arc<AtomicUsize>,
}

impl Witness {
    /// Watches each kind that `space` grants, from the moment at which it was made.
    pub fn watch(&mut self, space: &Space, cluster: &str, recorder: &Recorder) {
        for grant in &space.grants {
            let ours = grant.is_shared.then(|| format!("{RUN_LABEL}={}", space.name));
            let (group, resource) = (grant.kind.group.to_string(), grant.kind.plural.to_string());
            let watch = Watch {
                admin: space.admin.clone(),
                requests: grant.kind.requests(&space.namespace_of(grant.reach)),
                params: WatchParams { label_selector: ours, ..WatchParams::default() },
                from: space.began.clone(),
                about: Seen { cluster: cluster.to_owned(), group, resource, ..Seen::default() },
                recorder: recorder.clone(),
                seen: self.seen.clone(),
            };
            self.watches.spawn(watch.keep_up());
        }
    }

    /// How many of the trace's events are its own.
    pub fn events(&self) -> usize {
        self.seen.load(Ordering::Relaxed)
    }
}

struct Watch {
    admin: Client,
    requests: Request,
    params: WatchParams,
    from: String,
    about: Seen,
    recorder: Recorder,
    seen: Arc<AtomicUsize>,
}

impl Watch {
    async fn keep_up(mut self) {
        loop {
            // A server that stays away is the heartbeat's to report.
            if self.follow().await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn follow(&mut self) -> Result<()> {
        let request = self.requests.watch(&self.params, &self.from)?;
        let mut events = std::pin::pin!(self.admin.request_events::<Value>(request).await?);
        while let Some(event) = events.try_next().await? {
            let (gone, object) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (false, object),
                WatchEvent::Deleted(object) => (true, object),
                WatchEvent::Bookmark(_) => continue,
                // The server's cache began after the run did. With no version we get what exists.
                WatchEvent::Error(status) if status.code == 410 => {
                    self.from.clear();
                    return Ok(());
                }
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            self.from = version_of(&object).to_owned();
            if proxy::is_secret(&self.about.resource) {
                self.recorder.note_confidential(object.clone());
            }
            let object = proxy::for_the_trace(&self.about.resource, object);
            self.recorder.record(What::Seen(Seen { gone, object, ..self.about.clone() }));
            self.seen.fetch_add(1, Ordering::Relaxed);
        }
        anyhow::bail!("the server ended the watch")
    }
}
