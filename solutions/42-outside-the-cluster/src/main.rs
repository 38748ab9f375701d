//! Keeps one disk in the cloud for each Volume.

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
/// Takes one step towards a disk of the right size. A status update triggers the next.
async fn provide(volume: &Volume, context: &Context) -> Result<Action, Error> {
    let status = volume.status.clone().unwrap_or_default();
    if let Some(key) = &status.pending_key {
        finish_create(volume, key, context).await?;
        return Ok(Action::await_change());
    }
    let disk = match &status.disk_id {
        Some(id) => context.cloud.get(id).await?,
        None => None,
    };
    let Some(disk) = disk.filter(|disk| disk.state == DiskState::Ready) else {
        // Store the key before it is used, so that every attempt uses the same one.
        let status = VolumeStatus { disk_id: None, pending_key: Some(random_key()) };
        save(volume, status, context).await?;
        return Ok(Action::await_change());
    };
    if disk.gigabytes != volume.spec.gigabytes {
        context.cloud.resize(&disk.id, volume.spec.gigabytes).await?;
    }
    Ok(Action::requeue(context.poll))
}

/// Sends the create, whether or not it has been sent before, and stores the disk's ID.
async fn finish_create(volume: &Volume, key: &str, context: &Context) -> kube::Result<()> {
    let disk = context.cloud.create(&volume.name_any(), volume.spec.gigabytes, Some(key)).await?;
    save(volume, VolumeStatus { disk_id: Some(disk.id), pending_key: None }, context).await
}
// ANCHOR_END: provide

// ANCHOR: clean_up
/// Deletes the disk. If this returns `Ok`, the finalizer is removed.
async fn clean_up(volume: &Volume, context: &Context) -> Result<(), Error> {
    let status = volume.status.clone().unwrap_or_default();
    // The disk may exist, or its create may be in flight. Repeating the create settles both.
    if let Some(key) = &status.pending_key {
        finish_create(volume, key, context).await?;
        return Err(Error::NotYet("the disk's ID has only just been stored"));
    }
    let Some(id) = &status.disk_id else { return Ok(()) };
    match context.cloud.delete(id).await? {
        Some(_) => Err(Error::NotYet("the disk is still being deleted")),
        None => Ok(()),
    }
}
// ANCHOR_END: clean_up

// ANCHOR: save
/// Writes the status. It gets a 409 unless `volume` is the latest version.
async fn save(volume: &Volume, status: VolumeStatus, context: &Context) -> kube::Result<()> {
    let metadata = json!({ "resourceVersion": volume.resource_version() });
    let patch = Patch::Merge(json!({ "metadata": metadata, "status": status }));
    context.volumes.patch_status(&volume.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}
// ANCHOR_END: save
