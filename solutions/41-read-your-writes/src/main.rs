//! Keeps as many Pods as each Pool asks for, and waits until the store has reached its last write.

mod cache;
mod versions;
mod wiring;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{DeleteParams, PostParams},
    runtime::controller::Action,
};
use probe::pool::Pool;

use cache::PodEvent;
use versions::Version;
use wiring::{Context, cached_pods, report};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    wiring::run().await
}

// ANCHOR: handler
/// Called after each change to the store. A Pod's event reconciles that Pod's Pool, and a list
/// reconciles every Pool. Returns the names of any other Pools to reconcile.
fn on_pod_event(event: &PodEvent, context: &Context) -> Vec<String> {
    context.versions.advance(match event {
        PodEvent::Changed(pod) | PodEvent::Deleted(pod) => Version::of(pod),
        PodEvent::Listed(version) | PodEvent::Bookmark(version) => version.clone(),
    })
}
// ANCHOR_END: handler

// ANCHOR: reconcile
async fn reconcile(pool: Arc<Pool>, context: Arc<Context>) -> kube::Result<Action> {
    context.store.wait_until_ready().await.expect("the cache runs as long as the controller");
    // Check before reading the store, which could otherwise catch up between the two steps.
    if !context.versions.has_caught_up(&pool.name_any()) {
        return Ok(Action::await_change());
    }
    let pods = cached_pods(&pool, &context);
    scale(&pool, &pods, &context).await?;
    report(&pool, pods.len(), &context).await?;
    Ok(Action::await_change())
}
// ANCHOR_END: reconcile

async fn scale(pool: &Pool, pods: &[Arc<Pod>], context: &Context) -> kube::Result<()> {
    let wanted = usize::from(pool.spec.replicas);
    for _ in pods.len()..wanted {
        create(pool, context).await?;
    }
    for pod in &pods[..pods.len().saturating_sub(wanted)] {
        delete(pool, &pod.name_any(), context).await?;
    }
    Ok(())
}

// ANCHOR: writes
async fn create(pool: &Pool, context: &Context) -> kube::Result<()> {
    let pod = pool.pod(&pool.random_pod_name());
    let created = context.pods.create(&PostParams::default(), &pod).await?;
    context.versions.wrote(&pool.name_any(), Version::of(&created));
    Ok(())
}

async fn delete(pool: &Pool, name: &str, context: &Context) -> kube::Result<()> {
    match context.pods.delete(name, &DeleteParams::default()).await {
        Ok(reply) => {
            let deleted = reply.expect_left("the reply to a delete of a Pod is that Pod");
            context.versions.wrote(&pool.name_any(), Version::of(&deleted));
            Ok(())
        }
        // The Pod is already deleted, which is what we wanted.
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        Err(error) => Err(error),
    }
}
// ANCHOR_END: writes
