//! Keeps one disk in the cloud for each Volume.

// Some code is unused until you fill in the TODOs. Then remove the next line.
#![allow(dead_code, unused_imports)]

mod wiring;

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
    runtime::controller::Action,
};
use probe::cloud::{DiskState, Volume, VolumeStatus, random_key};
use serde_json::json;

use wiring::{Context, Error};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    wiring::run().await
}

// ANCHOR: provide
/// Gives the Volume a disk of the right size.
async fn provide(volume: &Volume, context: &Context) -> Result<Action, Error> {
    // TODO: Never give a Volume two disks, whichever reply is lost and wherever this process dies.
    // TODO: Repair a disk that someone else has resized, and replace one that they have deleted.
    let (name, gigabytes) = (volume.name_any(), volume.spec.gigabytes);
    if let Some(id) = volume.status.as_ref().and_then(|status| status.disk_id.as_ref()) {
        context.cloud.resize(id, gigabytes).await?;
        return Ok(Action::await_change());
    }
    // An earlier reconcile may have created the disk, and failed before it stored the ID.
    let disk = match context.cloud.list(&name).await?.pop() {
        Some(disk) => disk,
        None => context.cloud.create(&name, gigabytes, None).await?,
    };
    save(volume, VolumeStatus { disk_id: Some(disk.id), pending_key: None }, context).await?;
    Ok(Action::await_change())
}
// ANCHOR_END: provide

/// Deletes the disk. If this returns `Ok`, the finalizer is removed.
async fn clean_up(volume: &Volume, context: &Context) -> Result<(), Error> {
    // TODO: Let the Volume disappear only when it has no disk, and none can still appear.
    if let Some(id) = volume.status.as_ref().and_then(|status| status.disk_id.as_ref()) {
        context.cloud.delete(id).await?;
    }
    Ok(())
}

/// Writes the status.
async fn save(volume: &Volume, status: VolumeStatus, context: &Context) -> kube::Result<()> {
    let patch = Patch::Merge(json!({ "status": status }));
    context.volumes.patch_status(&volume.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}
