//! Reads from the cluster's state how a sample is doing, by the conventions that most controllers
//! follow.

use std::collections::BTreeSet;

use explore::{ClusterState, TrackedObject, text};

use crate::scenario::{SampleId, items};

pub fn find<'s>(sample: &SampleId, state: &'s ClusterState) -> Option<&'s TrackedObject> {
    state.existing().find(|it| it.kind() == sample.kind && it.name == sample.name)
}

/// Whether a Deployment or the like lacks Pods, as when they name something that does not exist.
pub fn lacks_pods(state: &ClusterState) -> bool {
    state.existing().filter(|it| it.group == "apps").any(|it| {
        it.object["spec"]["replicas"].as_u64().unwrap_or(0)
            > it.object["status"]["readyReplicas"].as_u64().unwrap_or(0)
    })
}

/// What the sample's status says about its health, in a form that two objects can be compared by.
pub fn health(sample: &SampleId, state: &ClusterState) -> BTreeSet<String> {
    let Some(tracked) = find(sample, state) else { return BTreeSet::new() };
    let status = &tracked.object["status"];
    let conditions = items(&status["conditions"])
        .map(|it| format!("{}={}", text(&it["type"]), text(&it["status"])));
    let phases = ["phase", "state", "status"].into_iter().filter_map(|it| status[it].as_str());
    conditions.chain(phases.map(String::from)).collect()
}

/// The condition by which the sample says that it is not ready, with its reason and message.
pub fn why_not_ready(sample: &SampleId, state: &ClusterState) -> Option<String> {
    let mut conditions = items(&find(sample, state)?.object["status"]["conditions"]);
    let condition = conditions
        .find(|it| matches!(text(&it["type"]), "Ready" | "Available") && it["status"] == "False")?;
    let [kind, reason, message] = ["type", "reason", "message"].map(|key| text(&condition[key]));
    Some(format!("{kind}=False ({})", format!("{reason}: {message}").trim_matches([':', ' '])))
}

/// Whether the sample stands for a task, such as a batch job, which is over.
pub fn has_finished(sample: &SampleId, state: &ClusterState) -> bool {
    let is_an_ending = |it: &str| {
        ["complete", "completed", "finished", "succeeded"].contains(&&*it.to_lowercase())
    };
    health(sample, state).iter().any(|it| is_an_ending(it.trim_end_matches("=True")))
}
