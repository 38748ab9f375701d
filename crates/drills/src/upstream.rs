//! The schedule of exercise 19, played against Kubernetes' own ReplicaSet controller.
//!
//! The probe is a real kube-controller-manager. It watches every namespace, so it needs a cluster
//! of its own.

use std::{path::Path, time::Duration};

use host::shell_quote;
use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1::Pod};
use kube::ResourceExt;
use lab::Program;
use serde_json::json;
use trace::{EventId, Verb, What};

use crate::story::*;

pub const DRILL: Drill = Drill {
    exercise: 19,
    topology: Topology::One,
    grants: &[
        Grant::PODS.everywhere(),
        Grant::within_namespace("apps", "replicasets").everywhere(),
        Grant::within_namespace("", "events"),
    ],
    marks: &[],
    script: |lab| Box::pin(run(lab)),
};

/// The finding of a controller that met the 404 and then stopped acting.
pub const WEDGED: &str = "wedged";

const STUCK: Rule =
    Rule::new(WEDGED, "It still waits for the delete event that it has already had.");
const OFF_SCHEDULE: Rule = Rule::new(
    "off-schedule",
    "The controller did not take the step that the schedule needs, so this run shows nothing.",
);

/// Far longer than a healthy controller needs, and far shorter than its five-minute timeout.
const TIME_TO_RECOVER: Duration = Duration::from_secs(6);

/// The controller manager at `path`, running the ReplicaSet controller alone.
pub fn program(path: &Path, more_flags: &str) -> Program {
    Program::Shell(format!(
        "exec {} --kubeconfig \"$KUBECONFIG\" --controllers=replicaset --leader-elect=false \
         --secure-port=0 --vmodule=replica_set=4 {more_flags}",
        shell_quote(path),
    ))
}

async fn run(lab: &Lab) -> Outcome {
    let labels = json!({ "app": "web" });
    let containers = json!([{ "name": "web", "image": "never-pulled" }]);
    let pods = async || lab.list::<Pod>("").await;
    lab.gloss::<ReplicaSet>(|write| {
        Some(format!("has {}", write.after.as_ref()?.status.as_ref()?.replicas))
    });

    lab.scene("A ReplicaSet of one");
    let spec = json!({
        "replicas": 1,
        "selector": { "matchLabels": labels },
        "template": { "metadata": { "labels": labels }, "spec": { "containers": containers } },
    });
    lab.create::<ReplicaSet>(typed(&json!({ "metadata": { "name": "web" }, "spec": spec }))?)
        .await?;
    lab.start_probe().await?;
    lab.eventually_after(Duration::from_secs(20), OFF_SCHEDULE, async || {
        let status = lab.get::<ReplicaSet>("web").await?.and_then(|set| set.status);
        unless(status.is_some_and(|status| status.replicas == 1), "The ReplicaSet had no Pod")
    })
    .await?;
    let first = pods().await?.remove(0).name_any();
    lab.lull().await;

    // The controller has listed its Pods by the time that it adopts one. Of two, it deletes the
    // one with no node, so parking the adoption leaves it about to delete `first`.
    lab.scene("Its delete gets a 404");
    let adoption =
        lab.gate(requests_for::<Pod>().verb(Verb::Patch), "the patch that adopts the stray");
    let spec = json!({ "nodeName": "some-node", "containers": containers });
    lab.create::<Pod>(typed(
        &json!({ "metadata": { "name": "stray", "labels": labels }, "spec": spec }),
    )?)
    .await?;
    adoption.fired().await?;
    let deleted = lab.now();
    lab.delete::<Pod>(&first).await?;
    lab.eventually(OFF_SCHEDULE, async || {
        unless(has_handled_delete(lab, deleted, &first), "It had not seen the delete")
    })
    .await?;
    let released = adoption.release();

    let deletes = requests_for::<Pod>().verb(Verb::Delete).named(&first);
    lab.eventually(OFF_SCHEDULE, async || {
        let mut replies =
            lab.requests(released, &deletes).into_iter().filter_map(|(id, _)| lab.reply_to(id));
        unless(
            replies.any(|(_, reply)| reply.status == 404 && !reply.injected),
            "No delete had got a 404",
        )
    })
    .await?;
    lab.lull().await;

    let scaled = lab.now();
    let to_three = |set: &mut ReplicaSet| set.spec.get_or_insert_default().replicas = Some(3);
    lab.edit_saying("web", "wants 3", to_three).await?;
    lab.let_time_pass(TIME_TO_RECOVER).await?;
    let count = pods().await?.len();
    let looked = lab.say(format!("counts {count} of 3 Pods"));
    if count == 3 {
        return Ok(());
    }
    lab.blame_stall_since(scaled)?;
    // A controller that is merely dead or slow would not have acknowledged the new spec.
    let set = lab.get::<ReplicaSet>("web").await?.unwrap_or_default();
    let saw_it =
        set.status.and_then(|status| status.observed_generation) == set.metadata.generation;
    let message = format!(
        "{} s after the ReplicaSet was scaled to 3, it had {count}.",
        TIME_TO_RECOVER.as_secs()
    );
    Err(lab.fail(if saw_it { STUCK } else { OFF_SCHEDULE }, message, &[looked]))
}

/// A Pod's delete arrives as a MODIFIED with a deletion time and then a DELETED. Either would
/// settle the expectation if it came late, and the controller logs each as it handles it.
fn has_handled_delete(lab: &Lab, since: EventId, pod: &str) -> bool {
    let sent = lab.collect(since, |what| match what {
        What::Delivered { kind, name, .. } if name == pod => Some(kind == "DELETED"),
        _ => None,
    });
    let handled = lab.collect(since, |what| match what {
        What::Log { line, .. } if line.contains("replica_set.go") && line.contains(pod) => {
            line.contains(" deleted").then_some(())
        }
        _ => None,
    });
    sent.last().is_some_and(|(_, is_delete)| *is_delete) && handled.len() >= sent.len()
}
