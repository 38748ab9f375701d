//! Tests whether a Deployment's rollout gets stuck in kube-controller-manager after a Pod delete by
//! its ReplicaSet returns 404.
//!
//! The controller manager runs as the probe (the program under test) of a drill (a test script).
//! `UNEXPECTED_STEP` means that it did not follow the expected steps, so the run proves nothing.

use anyhow::Context;
use k8s_openapi::api::{
    apps::v1::{Deployment, DeploymentStatus, ReplicaSet},
    core::v1::{Pod, PodCondition},
};
use kube::ResourceExt;
use serde_json::json;

use super::{Workload, steps::*};
use drills::script::*;

pub const WORKLOAD: Workload = Workload {
    kind: "Deployment",
    controllers: "deployment,replicaset",
    drill: Drill {
        grants: &[PODS, apps("deployments"), apps("replicasets"), EVENTS],
        ..Drill::new(19, |lab| Box::pin(run(lab)))
    },
};

/// Selects the Pods of the new version.
const NEW: &str = "version=2";

async fn run(lab: &Lab) -> Outcome {
    show_in_timeline(lab);

    lab.scene("A Deployment of one");
    lab.create::<Deployment>(web(json!({ "replicas": 1 }))?).await?;
    lab.start_probe().await?;
    lab.eventually_allowing(TIME_TO_START, UNEXPECTED_STEP, async || {
        succeed_if(status(lab).await?.replicas == Some(1), "The Deployment had no Pod")
    })
    .await?;
    cause_delete_404(lab, "replica_set.go").await?;
    report_ready(lab, STRAY).await?;
    lab.eventually(UNEXPECTED_STEP, async || {
        succeed_if(status(lab).await?.available_replicas == Some(1), "Its Pod was not available")
    })
    .await?;
    lab.wait_until_idle().await;

    lab.scene("A new version is rolled out");
    lab.edit_with_caption("web", "version 2", |web: &mut Deployment| {
        let metadata = web.spec.get_or_insert_default().template.metadata.get_or_insert_default();
        metadata.labels.get_or_insert_default().insert("version".into(), "2".into());
    })
    .await?;
    lab.eventually(UNEXPECTED_STEP, async || {
        succeed_if(status(lab).await?.replicas == Some(2), "There was no Pod of the new version")
    })
    .await?;
    lab.wait_until_idle().await;

    lab.scene("The new Pod is ready");
    let ready = lab.next_event_id();
    report_ready(lab, &lab.list::<Pod>(NEW).await?.remove(0).name_any()).await?;
    lab.let_time_pass(TIME_TO_RECOVER).await?;
    let status = status(lab).await?;
    let old = status.replicas.unwrap_or_default() - status.updated_replicas.unwrap_or_default();
    let checked_at = lab.note(format!("counts old replicas: {old}"));
    lab.report_measurement(format!("The Deployment's conditions were {}.", conditions(&status)));
    if old == 0 {
        return Ok(());
    }
    let observed_change = lab.list::<ReplicaSet>("").await?.into_iter().any(|set| {
        set.spec.is_some_and(|spec| spec.replicas == Some(0))
            && set.status.and_then(|status| status.observed_generation) == set.metadata.generation
    });
    let description = "the new Pod was ready, the old ReplicaSet still had its Pod";
    fail_as_stuck(lab, ready, checked_at, observed_change, description)
}

fn show_in_timeline(lab: &Lab) {
    lab.caption_writes_to::<ReplicaSet>(|write| {
        let set = write.after.as_ref()?;
        let (wants, has) = (set.spec.as_ref()?.replicas?, set.status.as_ref()?.replicas);
        Some(format!("wants {wants}, has {has}"))
    });
    lab.caption_writes_to::<Deployment>(|write| {
        let status = write.after.as_ref()?.status.as_ref()?;
        let new = status.updated_replicas.unwrap_or_default();
        Some(format!("{} old, {new} new", status.replicas.unwrap_or_default() - new))
    });
}

/// Marks a Pod as Running and Ready, as a kubelet would. A rollout retires no old Pod until a new
/// one is ready.
async fn report_ready(lab: &Lab, name: &str) -> Outcome<Pod> {
    let ready = PodCondition { type_: "Ready".into(), status: "True".into(), ..Default::default() };
    lab.edit_status_with_caption(name, "ready", |pod: &mut Pod| {
        let status = pod.status.get_or_insert_default();
        (status.phase, status.conditions) = (Some("Running".into()), Some(vec![ready.clone()]));
    })
    .await
}

async fn status(lab: &Lab) -> Outcome<DeploymentStatus> {
    let stored = lab.get::<Deployment>("web").await?.context("the Deployment is missing")?;
    Ok(stored.status.unwrap_or_default())
}

fn conditions(status: &DeploymentStatus) -> String {
    let all = status.conditions.iter().flatten().map(|it| {
        format!("{}={} ({})", it.type_, it.status, it.reason.as_deref().unwrap_or_default())
    });
    summarize_names(&all.collect::<Vec<_>>())
}
