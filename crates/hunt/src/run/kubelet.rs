//! Stands in for the kubelet in a test cluster that has none: a Pod becomes Ready, or succeeds if
//! it is not meant to restart. No container runs.

use std::collections::HashSet;

use explore::TrackedObject;
use k8s_openapi::jiff::Timestamp;
use lab::{Outcome, ResourceType};
use serde_json::{Value, json};

use super::context::RunContext;

/// Starts and stops Pods for as long as the run lasts. Returns only with an error.
pub async fn simulate(run: &RunContext<'_>) -> Outcome {
    let (mut handled, mut last_seen_event) = (HashSet::new(), 0);
    loop {
        run.tick().await?;
        if std::mem::replace(&mut last_seen_event, run.lab.next_event_id()) == last_seen_event {
            continue;
        }
        let is_due =
            |pod: &&TrackedObject| pod.kind() == "Pod" && (should_start(pod) || should_stop(pod));
        let due = Vec::from_iter(run.cluster_state().existing().filter(is_due).cloned());
        for pod in due {
            if !handled.insert((pod.uid.clone(), pod.deleted.is_some())) {
                continue;
            }
            let client = run.client(&pod.namespace);
            let pods = client.objects(ResourceType::v1("", "pods"));
            // The delete or the edit fails if the Pod has gone meanwhile, and then there is nothing
            // to do.
            if pod.deleted.is_some() {
                let this_one =
                    kube::api::Preconditions { uid: Some(pod.uid.clone()), ..Default::default() };
                let params =
                    kube::api::DeleteParams::default().grace_period(0).preconditions(this_one);
                let _ = pods.with_caption("as its kubelet").delete_with(&pod.name, &params).await;
            } else {
                let succeeds =
                    run.inputs.pods_finish && pod.object["spec"]["restartPolicy"] != "Always";
                let caption =
                    if succeeds { "as its kubelet, Succeeded" } else { "as its kubelet, Ready" };
                let start = |latest: &Value| {
                    anyhow::ensure!(latest["metadata"]["uid"] == pod.uid, "it has been deleted");
                    Ok(started(latest.clone(), handled.len(), succeeds))
                };
                let _ =
                    pods.with_caption(caption).edit(&format!("{}/status", pod.name), &start).await;
            }
        }
    }
}

/// Whether the Pod is waiting to start. One that no scheduler would place stays Pending, as on any
/// cluster.
fn should_start(pod: &TrackedObject) -> bool {
    let spec = &pod.object["spec"];
    let is_scheduled = spec["nodeName"].is_string()
        || (spec["schedulerName"] == "default-scheduler" && spec["schedulingGates"][0].is_null());
    pod.deleted.is_none() && is_scheduled && pod.object["status"]["phase"] == "Pending"
}

/// Whether the Pod is in its grace period. The server keeps a deleted Pod that has a Node until
/// that Node's kubelet deletes it again.
fn should_stop(pod: &TrackedObject) -> bool {
    pod.object["metadata"]["deletionGracePeriodSeconds"].as_u64() > Some(0)
}

fn started(mut pod: Value, number: usize, once: bool) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    let state = match once {
        true => {
            json!({ "terminated": { "exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now } })
        }
        false => json!({ "running": { "startedAt": now } }),
    };
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten().map(|it| {
        json!({ "name": it["name"], "image": it["image"], "imageID": "", "restartCount": 0,
            "ready": !once, "started": !once, "state": state })
    });
    let containers: Value = containers.collect();
    let ready = if once { "False" } else { "True" };
    let ours = [
        ("PodScheduled", "True"),
        ("Initialized", "True"),
        ("ContainersReady", ready),
        ("Ready", ready),
    ];
    let mut conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
    conditions.retain(|it| ours.iter().all(|(type_, _)| it["type"] != *type_));
    conditions.extend(ours.map(
        |(type_, status)| json!({ "type": type_, "status": status, "lastTransitionTime": now }),
    ));
    let status = json!({
        "phase": if once { "Succeeded" } else { "Running" }, "startTime": now,
        "podIP": format!("10.244.{}.{}", number / 250 % 250, number % 250 + 1),
        "conditions": conditions, "containerStatuses": containers,
    });
    json_patch::merge(&mut pod["status"], &status);
    pod
}
