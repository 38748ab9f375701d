//! The parts of the controller that are not this chapter's subject. Nothing here needs to change.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::{StreamExt, channel::mpsc};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{
        Controller,
        controller::Action,
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use probe::{
    pool::{self, Pool},
    settings,
};
use serde_json::json;

use crate::{
    cache::{self, PodEvent},
    on_pod_event, reconcile,
    versions::Versions,
};

pub struct Context {
    pub pools: Api<Pool>,
    pub pods: Api<Pod>,
    /// The cache of Pods.
    pub store: Store<Pod>,
    pub versions: Versions,
    pub retry: Duration,
}

/// Runs the controller until the process ends.
pub async fn run() -> Result<()> {
    let client = Client::try_default().await?;
    let namespace = client.default_namespace().to_owned();
    let (store, mut writer) = reflector::store();
    let context = Arc::new(Context {
        pools: Api::default_namespaced(client.clone()),
        pods: Api::default_namespaced(client),
        store,
        versions: Versions::default(),
        retry: settings::millis("LAB_RETRY_MS", 2000)?,
    });
    let controller = Controller::new(context.pools.clone(), watcher::Config::default());

    let (pools, shared, (queue, triggers)) =
        (controller.store(), context.clone(), mpsc::unbounded());
    tokio::spawn(async move {
        let handle = |event| {
            for name in [on_pod_event(&event, &shared), concerned_by(&event, &pools)].concat() {
                _ = queue.unbounded_send(ObjectRef::new(&name).within(&namespace));
            }
        };
        while let Err(error) = cache::list_and_watch(&shared.pods, &mut writer, handle).await {
            probe::log::error(error);
            tokio::time::sleep(shared.retry).await;
        }
    });

    controller
        .reconcile_on(triggers)
        .run(reconcile, |_, _, context| Action::requeue(context.retry), context)
        .for_each(async |outcome| {
            if let Err(error) = outcome {
                probe::log::error(error);
            }
        })
        .await;
    Ok(())
}

/// The names of the Pools whose Pods may have changed.
fn concerned_by(event: &PodEvent, pools: &Store<Pool>) -> Vec<String> {
    match event {
        PodEvent::Listed(_) => pools.state().iter().map(|pool| pool.name_any()).collect(),
        PodEvent::Changed(pod) | PodEvent::Deleted(pod) => {
            Vec::from_iter(pool::pool_of(pod).map(String::from))
        }
        PodEvent::Bookmark(_) => Vec::new(),
    }
}

/// Returns the Pool's Pods from the store, lowest cost first. Omits Terminating Pods.
pub fn cached_pods(pool: &Pool, context: &Context) -> Vec<Arc<Pod>> {
    let is_live = |pod: &Pod| pool.owns(pod) && pod.metadata.deletion_timestamp.is_none();
    let mut pods = context.store.state_filter(is_live);
    pods.sort_by_key(|pod| (pool::cost_of(pod), pod.name_any()));
    pods
}

/// Writes the number of Pods to the Pool's status.
pub async fn report(pool: &Pool, count: usize, context: &Context) -> kube::Result<()> {
    if pool.status.as_ref().is_none_or(|status| usize::from(status.replicas) != count) {
        let patch = Patch::Merge(json!({ "status": { "replicas": count } }));
        context.pools.patch_status(&pool.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}
