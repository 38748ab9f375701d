//! The Pool controllers that the learner's test is run against. They reveal the answer to exercise 44.
//!
//! One task handles the events and reconciles in turn, so the harness can tell when it is idle. Each
//! bug shows whenever its situation arises, and never by chance.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    time::Duration,
};

use anyhow::{Result, bail};
use explore::text;
use futures::{Stream, StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Client,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams},
    core::Request,
};
use lab::{items_of, name_of, version_of};
use probe::pool::{PODS, Pool};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::script::*;

const RETRY: Duration = Duration::from_millis(50);
/// Only a Pool that is itself invalid, such as one whose name is too long for a label, needs more.
const MAX_ATTEMPTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Design {
    Expectations,
    FixedNames,
    // The others have a bug.
    NeverShrinks,
    StatusIsDropped,
    IgnoresLostPods,
    CountsByLabel,
    NeverRetries,
    TrustsItsCache,
    ActsBeforeSync,
}

/// By name.
pub type Objects = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Caches {
    pub pools: Objects,
    pub pods: Objects,
    /// For each Pod whose create or delete has no event yet, whether it is to exist.
    pub expected: HashMap<String, Expected>,
}

pub struct Expected {
    pool: String,
    exists: bool,
}

pub struct Controller {
    design: Design,
    client: Client,
    pub caches: RefCell<Caches>,
    pub watch_is_held: Cell<bool>,
    /// While the controller is idle, how many events it has handled.
    idle_after: watch::Sender<Option<usize>>,
}

impl Controller {
    pub fn new(design: Design, client: Client) -> Self {
        let (caches, watch_is_held, idle_after) = Default::default();
        Self { design, client, caches, watch_is_held, idle_after }
    }

    pub fn idle_after(&self) -> Option<usize> {
        *self.idle_after.borrow()
    }

    /// Returns [`Self::idle_after`].
    pub async fn wait_until_idle(&self) -> usize {
        let idle = *self
            .idle_after
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .expect("we hold the sender");
        idle.unwrap_or_default()
    }

    pub async fn run(&self) -> Result<Infallible> {
        let (pools, pool_events) = self.list_and_watch::<Pool>("").await?;
        let names = Vec::from_iter(pools.keys().cloned());
        self.caches.borrow_mut().pools = pools;
        if self.design == Design::ActsBeforeSync {
            self.reconcile_all(&names).await;
            self.caches.borrow_mut().expected.clear();
        }
        let (pods, pod_events) = self.list_and_watch::<Pod>(PODS).await?;
        self.caches.borrow_mut().pods = pods;
        self.reconcile_all(&names).await;

        let mut events = std::pin::pin!(stream::select(pool_events, pod_events).enumerate());
        self.idle_after.send_replace(Some(0));
        while let Some((earlier, event)) = events.next().await {
            self.idle_after.send_replace(None);
            let triggered = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    self.store(object, true)
                }
                WatchEvent::Deleted(object) => self.store(object, false),
                WatchEvent::Bookmark(_) => None,
                WatchEvent::Error(status) => {
                    bail!("the controller's watch failed: {}", status.message)
                }
            };
            self.reconcile_all(triggered.as_slice()).await;
            self.idle_after.send_replace(Some(earlier + 1));
        }
        bail!("the controller's watches ended")
    }

    fn requests<K: TypedResource>(&self) -> Request {
        resource_type_of::<K>().request_builder(self.client.default_namespace())
    }

    async fn list_and_watch<K: TypedResource>(
        &self,
        selector: &str,
    ) -> Result<(Objects, impl Stream<Item = kube::Result<WatchEvent<Value>>> + use<K>)> {
        let requests = self.requests::<K>();
        let list: Value =
            self.client.request(requests.list(&ListParams::default().labels(selector))?).await?;
        let watch = requests.watch(&WatchParams::default().labels(selector), version_of(&list))?;
        let objects = items_of(list).into_iter().map(|it| (name_of(&it).to_owned(), it));
        Ok((objects.collect(), self.client.request_events(watch).await?))
    }

    /// Applies an event to the caches, and returns the Pool to reconcile.
    fn store(&self, object: Value, exists: bool) -> Option<String> {
        let (caches, name) = (&mut *self.caches.borrow_mut(), name_of(&object).to_owned());
        let (cache, triggered) = if object["kind"] == "Pool" {
            (&mut caches.pools, Some(name.clone()))
        } else {
            let is_live = exists && !is_terminating(&object);
            let is_met = caches.expected.get(&name).is_some_and(|it| it.exists || !is_live);
            let met = is_met.then(|| caches.expected.remove(&name)).flatten().map(|it| it.pool);
            let labelled = text(&object["metadata"]["labels"][PODS]).to_owned();
            (&mut caches.pods, met.or((self.design != Design::IgnoresLostPods).then_some(labelled)))
        };
        match exists {
            true => cache.insert(name, object),
            false => cache.remove(&name),
        };
        triggered
    }

    async fn reconcile_all(&self, pools: &[String]) {
        for pool in pools {
            for _ in 0..MAX_ATTEMPTS {
                if self.reconcile(pool).await.is_ok() || self.design == Design::NeverRetries {
                    break;
                }
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn reconcile(&self, name: &str) -> Result<()> {
        let cached = self.caches.borrow().pools.get(name).cloned();
        let Some(object) = cached.filter(|it| !is_terminating(it)) else { return Ok(()) };
        let (pool, pods) = (from_json::<Pool>(&object)?, self.pods_of(&object));
        let is_waiting = self.caches.borrow().expected.values().any(|it| it.pool == name);
        if !is_waiting || (self.design == Design::TrustsItsCache && self.watch_is_held.get()) {
            self.scale(&pool, &pods).await?;
        }
        if object["status"]["replicas"] != pods.len() {
            let (requests, params) = (self.requests::<Pool>(), PatchParams::default());
            let patch = Patch::Merge(json!({ "status": { "replicas": pods.len() } }));
            self.client
                .request_text(match self.design {
                    Design::StatusIsDropped => requests.patch(name, &params, &patch)?,
                    _ => requests.patch_subresource("status", name, &params, &patch)?,
                })
                .await?;
        }
        Ok(())
    }

    /// The names of the Pool's Pods, oldest version first.
    fn pods_of(&self, pool: &Value) -> Vec<String> {
        let is_counted = |pod: &&Value| match self.design {
            _ if is_terminating(pod) => false,
            Design::CountsByLabel => pod["metadata"]["labels"][PODS] == name_of(pool),
            _ => is_owned_by(pod, pool),
        };
        let caches = self.caches.borrow();
        let mut pods = Vec::from_iter(caches.pods.values().filter(is_counted));
        pods.sort_by_key(|pod| (version_of(pod).len(), version_of(pod)));
        pods.into_iter().map(|pod| name_of(pod).to_owned()).collect()
    }

    async fn scale(&self, pool: &Pool, pods: &[String]) -> Result<()> {
        let (size, name) =
            (usize::from(pool.spec.replicas), pool.metadata.name.as_deref().unwrap_or_default());
        let wanted: Vec<String> = match self.design {
            Design::FixedNames => {
                let uid = pool.metadata.uid.as_deref().unwrap_or_default();
                (0..size).map(|index| format!("{name}-{uid:.5}-{index}")).collect()
            }
            Design::NeverShrinks if pods.len() > size => return Ok(()),
            _ => {
                let kept = pods[pods.len().saturating_sub(size)..].iter().cloned();
                kept.chain(std::iter::repeat_with(|| pool.random_pod_name())).take(size).collect()
            }
        };
        let surplus = pods.iter().filter(|it| !wanted.contains(it)).map(|it| (it, false));
        for (pod, exists) in
            surplus.chain(wanted.iter().filter(|it| !pods.contains(it)).map(|it| (it, true)))
        {
            let request = match exists {
                true => self
                    .requests::<Pod>()
                    .create(&PostParams::default(), json!(pool.pod(pod)).to_string().into())?,
                false => self.requests::<Pod>().delete(pod, &DeleteParams::default())?,
            };
            match self.client.request_text(request).await {
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
                Err(error) => return Err(error.into()),
                // With fixed names, a repeated write does no harm.
                Ok(_) if self.design == Design::FixedNames => {}
                Ok(_) => {
                    _ = self
                        .caches
                        .borrow_mut()
                        .expected
                        .insert(pod.clone(), Expected { pool: name.into(), exists })
                }
            }
        }
        Ok(())
    }
}
