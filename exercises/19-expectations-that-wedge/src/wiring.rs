//! The parts of the controller that are not this chapter's subject. Nothing here needs to change.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        reflector::{self, ObjectRef, Store},
        watcher::{self, Event},
    },
};
use probe::{
    pool::{self, Pool},
    settings,
};
use serde_json::json;

use crate::expectations::{Expectations, is_leaving};

pub struct Context {
    pub pools: Api<Pool>,
    pub pods: Api<Pod>,
    /// The cache of Pods.
    pub store: Store<Pod>,
    pub expectations: Expectations,
    retry: Duration,
}

/// Runs the controller for as long as the process lives.
pub async fn run<Pass>(
    expectations: Expectations,
    on_pod_event: fn(&Event<Pod>, &Context),
    reconcile: fn(Arc<Pool>, Arc<Context>) -> Pass,
) -> Result<()>
where
    Pass: Future<Output = kube::Result<Action>> + Send + 'static,
{
    let client = Client::try_default().await?;
    let (store, writer) = reflector::store();
    let context = Arc::new(Context {
        pools: Api::default_namespaced(client.clone()),
        pods: Api::default_namespaced(client),
        store,
        expectations,
        retry: settings::millis("LAB_RETRY_MS", 2000)?,
    });
    let controller = Controller::new(context.pools.clone(), watcher::Config::default());

    // Each Pod event goes to the store, then to the handler, and only then wakes a Pool.
    let (pools, shared) = (controller.store(), context.clone());
    let woken =
        watcher::watcher(context.pods.clone(), watcher::Config::default().labels(pool::PODS))
            .reflect(writer)
            .inspect_ok(move |event| on_pod_event(event, &shared))
            .map_ok(move |event| stream::iter(pools_to_wake(&event, &pools)).map(Ok))
            .try_flatten();

    controller
        .watches_stream(woken, |pool: Pool| [ObjectRef::from_obj(&pool)])
        .run(reconcile, |_, _, context| Action::requeue(context.retry), context)
        .for_each(async |outcome| {
            if let Err(error) = outcome {
                probe::log::error(error);
            }
        })
        .await;
    Ok(())
}

fn pools_to_wake(event: &Event<Pod>, pools: &Store<Pool>) -> Vec<Pool> {
    let concerned = pools.state_filter(|pool| match event {
        Event::Apply(pod) | Event::Delete(pod) => pool::pool_of(pod) == Some(&pool.name_any()),
        // A list changes the store at its end, and does not say what it changed.
        Event::Init | Event::InitApply(_) => false,
        Event::InitDone => true,
    });
    concerned.into_iter().map(Arc::unwrap_or_clone).collect()
}

// ANCHOR: claim
/// The Pool's Pods in the store, cheapest first, without those that are being deleted. Strays that
/// carry the Pool's label are adopted on the way, and count.
pub async fn claim_pods(pool: &Pool, context: &Context) -> kube::Result<Vec<Arc<Pod>>> {
    let labelled = |pod: &Pod| pool::pool_of(pod) == Some(&pool.name_any()) && !is_leaving(pod);
    let mut pods = context.store.state_filter(labelled);
    pods.retain(|pod| pool.owns(pod) || pod.owner_references().is_empty());
    for stray in pods.iter().filter(|pod| !pool.owns(pod)) {
        adopt(pool, stray, context).await?;
    }
    pods.sort_by_key(|pod| (pool::cost_of(pod), pod.name_any()));
    Ok(pods)
}
// ANCHOR_END: claim

async fn adopt(pool: &Pool, stray: &Pod, context: &Context) -> kube::Result<()> {
    // A strategic merge adds to the list of owners. The UID keeps it off a later Pod of this name.
    let patch = Patch::Strategic(json!({
        "metadata": { "uid": stray.uid(), "ownerReferences": [pool.controller_owner_ref(&())] }
    }));
    context.pods.patch(&stray.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}

/// Puts the number of Pods in the Pool's status.
pub async fn report(pool: &Pool, count: usize, context: &Context) -> kube::Result<()> {
    if pool.status.as_ref().is_none_or(|status| usize::from(status.replicas) != count) {
        let patch = Patch::Merge(json!({ "status": { "replicas": count } }));
        context.pools.patch_status(&pool.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(())
}
