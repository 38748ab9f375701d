//! Removes a run's namespaces from a cluster that stays, and those that killed checkers left.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams};
use serde_json::Value;

use crate::{
    kind::{Kind, items_of, name_of},
    objects::Place,
    space::{RUN_LABEL, Space},
};

/// A namespace this old belongs to a checker that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// It does not wait for the namespaces to go, and a failure costs only some clutter.
pub async fn remove(space: &Space, finalized: &[Kind]) {
    if space.needs_tidying {
        let _ = tokio::time::timeout(Duration::from_secs(5), sweep(space, finalized)).await;
    }
}

async fn sweep(Space { admin, name: run, .. }: &Space, finalized: &[Kind]) -> Result<()> {
    let requests = Kind::NAMESPACES.requests("");
    let of_runs = requests.list(&ListParams::default().labels(RUN_LABEL))?;
    for namespace in items_of(admin.request(of_runs).await?) {
        let (name, about) = (name_of(&namespace), &namespace["metadata"]);
        let made: Timestamp = about["creationTimestamp"].as_str().unwrap_or_default().parse()?;
        let is_due =
            about["labels"][RUN_LABEL] == **run || made + ABANDONED_AFTER < Timestamp::now();
        if is_due && about["deletionTimestamp"].is_null() {
            let place = Place::outside_a_run(admin.clone(), name);
            // The probe that would have removed them is dead, so they would keep the namespace.
            let free = async |kind: &Kind| place.objects(kind.clone()).drop_finalizers().await;
            try_join_all(finalized.iter().map(free)).await?;
            let _ =
                admin.request::<Value>(requests.delete(name, &DeleteParams::background())?).await;
        }
    }
    Ok(())
}
