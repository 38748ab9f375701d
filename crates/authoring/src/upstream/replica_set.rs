//! Tests whether kube-controller-manager's ReplicaSet controller gets stuck after one of its Pod
//! deletes returns 404. The ReplicaSet is then scaled up, and should get more Pods.
//!
//! The controller manager runs as the probe (the program under test) of a drill (a test script).
//! `UNEXPECTED_STEP` means that it did not follow the expected steps, so the run proves nothing.

use anyhow::Context;
use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod};
use serde_json::json;

use super::{Workload, steps::*};
use drills::script::*;

pub const WORKLOAD: Workload = Workload {
    kind: "ReplicaSet",
    controllers: "replicaset",
    drill: Drill {
        grants: &[PODS, apps("replicasets"), EVENTS],
        ..Drill::new(19, |lab| Box::pin(run(lab)))
    },
};

async fn run(lab: &Lab) -> Outcome {
    lab.caption_writes_to::<ReplicaSet>(|write| {
        Some(format!("has {}", write.after.as_ref()?.status.as_ref()?.replicas))
    });

    lab.scene("A ReplicaSet of one");
    lab.create::<ReplicaSet>(web(json!({ "replicas": 1 }))?).await?;
    lab.start_probe().await?;
    lab.eventually_allowing(TIME_TO_START, UNEXPECTED_STEP, async || {
        let status = lab.get::<ReplicaSet>("web").await?.and_then(|set| set.status);
        succeed_if(status.is_some_and(|status| status.replicas == 1), "The ReplicaSet had no Pod")
    })
    .await?;
    cause_delete_404(lab, "replica_set.go").await?;

    let scaled = lab.next_event_id();
    let to_three = |set: &mut ReplicaSet| set.spec.get_or_insert_default().replicas = Some(3);
    lab.edit_with_caption("web", "wants 3", to_three).await?;
    lab.let_time_pass(TIME_TO_RECOVER).await?;
    let count = lab.list::<Pod>("").await?.len();
    let checked_at = lab.note(format!("counts {count} of 3 Pods"));
    if count == 3 {
        return Ok(());
    }
    let set = lab.get::<ReplicaSet>("web").await?.context("the ReplicaSet is missing")?;
    let observed_change =
        set.status.and_then(|status| status.observed_generation) == set.metadata.generation;
    let description = format!("the ReplicaSet was scaled to 3, it had {count}");
    fail_as_stuck(lab, scaled, checked_at, observed_change, &description)
}
