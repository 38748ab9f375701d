//! A first controller: keeps a copy of the ConfigMap that each Mirror names.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use probe::{
    mirror::{self, Mirror, MirrorStatus},
    settings,
};
use serde_json::json;

/// What every reconcile needs.
struct Context {
    mirrors: Api<Mirror>,
    config_maps: Api<ConfigMap>,
    look_again_after: Duration,
}

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::try_default().await?;
    // ANCHOR: controller
    let context = Arc::new(Context {
        mirrors: Api::default_namespaced(client.clone()),
        config_maps: Api::default_namespaced(client),
        look_again_after: settings::millis("LAB_REQUEUE_MS", 300_000)?,
    });
    Controller::new(context.mirrors.clone(), watcher::Config::default())
        .owns(context.config_maps.clone(), watcher::Config::default().labels(mirror::COPIES))
        .run(reconcile, error_policy, context)
        .for_each(async |outcome| match outcome {
            Ok((mirror, _)) => println!("reconciled {}", mirror.name),
            Err(error) => println!("error: {error}"),
        })
        .await;
    // ANCHOR_END: controller
    Ok(())
}

// ANCHOR: reconcile
async fn reconcile(mirror: Arc<Mirror>, context: Arc<Context>) -> kube::Result<Action> {
    let source = context.config_maps.get(&mirror.spec.source).await?;
    apply_copy(&mirror, &source, &context).await?;
    report(&mirror, &context).await?;
    Ok(Action::requeue(context.look_again_after))
}
// ANCHOR_END: reconcile

// ANCHOR: apply
async fn apply_copy(mirror: &Mirror, source: &ConfigMap, context: &Context) -> kube::Result<()> {
    let mut copy = mirror.copy_of(source);
    copy.owner_references_mut().extend(mirror.controller_owner_ref(&()));

    let params = PatchParams::apply("mirror-lesson").force();
    context.config_maps.patch(&mirror.copy_name(), &params, &Patch::Apply(copy)).await?;
    Ok(())
}
// ANCHOR_END: apply

// ANCHOR: status
async fn report(mirror: &Mirror, context: &Context) -> kube::Result<()> {
    let status = MirrorStatus {
        observed_generation: mirror.metadata.generation,
        phase: Some("Copied".to_owned()),
        ..MirrorStatus::default()
    };
    let patch = Patch::Merge(json!({ "status": status }));
    context.mirrors.patch_status(&mirror.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}
// ANCHOR_END: status

// ANCHOR: error_policy
fn error_policy(_: Arc<Mirror>, _: &kube::Error, _: Arc<Context>) -> Action {
    Action::requeue(Duration::from_secs(2))
}
// ANCHOR_END: error_policy
