//! Plays the kubelet, where there is none: a Pod becomes Ready, or succeeds if it is not meant to
//! restart. No container runs.

use std::collections::HashSet;

use k8s_openapi::jiff::Timestamp;
use lab::Outcome;
use serde_json::{Value, json};

use super::stage::Stage;
use crate::state::Life;

/// It ends only with an error.
pub async fn serve(stage: &Stage<'_>) -> Outcome {
    let (mut done, mut looked) = (HashSet::new(), 0);
    loop {
        stage.tick().await?;
        if std::mem::replace(&mut looked, stage.lab.next_event_id()) == looked {
            continue;
        }
        let is_due = |pod: &&Life| pod.kind() == "Pod" && (is_waiting(pod) || is_stopping(pod));
        let due = Vec::from_iter(stage.world().living().filter(is_due).cloned());
        for pod in due {
            if !done.insert((pod.text("uid").to_owned(), pod.doomed.is_some())) {
                continue;
            }
            let place = stage.place(pod.text("namespace"));
            let pods = stage.objects(&place, "", "pods")?;
            // Either fails if the Pod has gone meanwhile, and then there is nothing to do.
            if pod.doomed.is_some() {
                let this_one = kube::api::Preconditions {
                    uid: Some(pod.text("uid").into()),
                    ..Default::default()
                };
                let params =
                    kube::api::DeleteParams::default().grace_period(0).preconditions(this_one);
                let _ = pods.with_caption("as its kubelet").delete_with(pod.name(), &params).await;
            } else {
                let words = if runs_once(&pod.object) {
                    "as its kubelet, Succeeded"
                } else {
                    "as its kubelet, Ready"
                };
                let start = |latest: &Value| {
                    anyhow::ensure!(latest["metadata"]["uid"] == pod.text("uid"), "it has gone");
                    Ok(started(latest.clone(), done.len()))
                };
                let _ =
                    pods.with_caption(words).edit(&format!("{}/status", pod.name()), &start).await;
            }
        }
    }
}

/// A Pod that no scheduler would place stays Pending, as on any cluster.
fn is_waiting(pod: &Life) -> bool {
    let spec = &pod.object["spec"];
    let is_placed = spec["nodeName"].is_string()
        || (spec["schedulerName"] == "default-scheduler" && spec["schedulingGates"][0].is_null());
    pod.doomed.is_none() && is_placed && pod.object["status"]["phase"] == "Pending"
}

/// The server keeps a Pod that has a Node until that Node's kubelet deletes it again.
fn is_stopping(pod: &Life) -> bool {
    pod.object["metadata"]["deletionGracePeriodSeconds"].as_u64() > Some(0)
}

fn runs_once(pod: &Value) -> bool {
    pod["spec"]["restartPolicy"] != "Always"
}

fn started(mut pod: Value, number: usize) -> Value {
    let (now, once) = (format!("{:.0}", Timestamp::now()), runs_once(&pod));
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
