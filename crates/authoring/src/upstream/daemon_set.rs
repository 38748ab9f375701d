//! Tests whether kube-controller-manager's DaemonSet controller gets stuck after one of its Pod
//! deletes returns 404. A second Node then joins, and should get a Pod.
//!
//! The controller manager runs as the probe (the program under test) of a drill (a test script).
//! `UNEXPECTED_STEP` means that it did not follow the expected steps, so the run proves nothing.

use anyhow::Context;
use k8s_openapi::api::{
    apps::v1::{DaemonSet, DaemonSetStatus},
    core::v1::{Node, Pod},
};
use serde_json::json;

use super::{Workload, steps::*};
use drills::script::*;

pub const WORKLOAD: Workload = Workload {
    kind: "DaemonSet",
    controllers: "daemonset",
    drill: Drill {
        grants: &[PODS, apps("daemonsets"), apps("controllerrevisions"), Grant::NODES, EVENTS],
        ..Drill::new(19, |lab| Box::pin(run(lab)))
    },
};

async fn run(lab: &Lab) -> Outcome {
    lab.caption_writes_to::<DaemonSet>(|write| {
        let it = write.after.as_ref()?.status.as_ref()?;
        Some(format!("has {} of {}", it.current_number_scheduled, it.desired_number_scheduled))
    });

    lab.scene("A DaemonSet on one Node");
    add_node(lab, NODE).await?;
    lab.create::<DaemonSet>(web(json!({}))?).await?;
    lab.start_probe().await?;
    lab.eventually_allowing(TIME_TO_START, UNEXPECTED_STEP, async || {
        succeed_if(status(lab).await?.current_number_scheduled == 1, "The DaemonSet had no Pod")
    })
    .await?;
    cause_delete_404(lab, "daemon_controller.go").await?;

    lab.scene("A second Node joins");
    let joined = lab.next_event_id();
    add_node(lab, "node-2").await?;
    lab.let_time_pass(TIME_TO_RECOVER).await?;
    let count = lab.list::<Pod>("").await?.len();
    let checked_at = lab.note(format!("counts {count} of 2 Pods"));
    if count == 2 {
        return Ok(());
    }
    let observed_change = status(lab).await?.desired_number_scheduled == 2;
    let description = format!("a second Node joined, the DaemonSet had {count} of 2 Pods");
    fail_as_stuck(lab, joined, checked_at, observed_change, &description)
}

async fn add_node(lab: &Lab, name: &str) -> Outcome<Node> {
    lab.create(Node { metadata: meta(name, &[]), ..Node::default() }).await
}

async fn status(lab: &Lab) -> Outcome<DaemonSetStatus> {
    let stored = lab.get::<DaemonSet>("web").await?.context("the DaemonSet is missing")?;
    Ok(stored.status.unwrap_or_default())
}
