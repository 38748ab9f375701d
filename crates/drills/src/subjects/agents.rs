//! Agents, their DaemonSets and their conditions.

use k8s_openapi::api::apps::v1::DaemonSet;
use kube::ResourceExt;
use probe::agent::{Agent, AgentSpec, image_of};
use proxy::{Filter, Refusal};
use trace::EventId;

use crate::story::*;

pub const GRANTS: &[Grant] = &[
    Grant::within_namespace("lab.example", "agents"),
    Grant::within_namespace("apps", "daemonsets"),
];

pub const AVAILABLE: &str = "Available";
pub const PROGRESSING: &str = "Progressing";
pub const DEGRADED: &str = "Degraded";

/// What OpenShift's quota admission answers while its own informers are filling.
const NOT_SYNCHRONIZED: Refusal =
    Refusal::new(403, "Forbidden", "forbidden: caches not synchronized");

/// Creates an Agent, which has no DaemonSet yet.
pub async fn add(lab: &Lab) -> Outcome<Agent> {
    lab.create(Agent::new(&lab.random_name("a"), AgentSpec { image: lab.random_name("image") }))
        .await
}

/// Asks for a new image.
pub async fn upgrade(lab: &Lab, agent: &Agent) -> Outcome<Agent> {
    let image = lab.random_name("image");
    lab.edit::<Agent>(&agent.name_any(), |agent| agent.spec.image.clone_from(&image)).await
}

/// Causes an event for the Agent, and leaves its spec alone.
pub async fn touch(lab: &Lab, agent: &Agent) -> Outcome {
    lab.note(format!("touches {}", agent.name_any()));
    lab.touch::<Agent>(&agent.name_any()).await
}

/// The Agent's DaemonSet, but with an image that it does not ask for.
pub fn outdated_daemon_set(lab: &Lab, agent: &Agent) -> DaemonSet {
    Agent { spec: AgentSpec { image: lab.random_name("image") }, ..agent.clone() }.daemon_set()
}

/// The requests for DaemonSets that pass through admission, as dry runs do too.
pub fn updates() -> Filter {
    requests_for::<DaemonSet>().and(|request| request.verb.writes())
}

/// Refuses [`updates`]. Also returns the event before which no probe can have met a refusal.
pub fn refuse_updates(lab: &Lab) -> (EventId, InjectedFault<'_>) {
    (lab.next_event_id(), lab.refuse(updates(), NOT_SYNCHRONIZED, "writes to daemonsets"))
}

pub fn is_true(agent: &Agent, type_: &str) -> bool {
    agent.condition(type_).is_some_and(|condition| condition.status == "True")
}

/// Whether the Agent has these conditions, for its present generation.
pub async fn reports(lab: &Lab, agent: &Agent, wanted: &[(&str, bool)]) -> Outcome<Progress> {
    let name = agent.name_any();
    let Some(agent) = lab.get::<Agent>(&name).await? else {
        return Ok(Err(Mismatch::about(&name, format!("{name} had been deleted"))));
    };
    Ok(wanted.iter().try_for_each(|(type_, wanted)| match agent.condition(type_) {
        None => Err(Mismatch::about(&name, format!("{name} had no {type_} condition"))),
        Some(found) if found.status != if *wanted { "True" } else { "False" } => {
            Err(Mismatch::about(&name, format!("{name} still said {type_}={}", found.status)))
        }
        Some(found) if found.observed_generation != agent.metadata.generation => has_field(
            &name,
            &format!("the observedGeneration of {type_}"),
            found.observed_generation,
            agent.metadata.generation,
        ),
        Some(_) => Ok(()),
    }))
}

/// Whether the DaemonSet has the image that `agent` asks for, and the conditions say so.
pub async fn is_settled(lab: &Lab, agent: &Agent) -> Outcome<Progress> {
    let (name, image) = (agent.name_any(), &agent.spec.image);
    let Some(found) = lab.get::<DaemonSet>(&name).await? else {
        return done_or(false, format!("There was no DaemonSet {name}"));
    };
    if image_of(&found) != Some(image) {
        return Ok(has_field(
            &format!("The DaemonSet {name}"),
            "its image",
            image_of(&found),
            &**image,
        ));
    }
    reports(lab, agent, &[(AVAILABLE, true), (PROGRESSING, false), (DEGRADED, false)]).await
}

/// Objects to a write after which `agent` is Available if it has no DaemonSet, or the reverse.
pub fn misreports(agent: &Agent, exists: bool) -> impl Fn(&Write<Agent>) -> Option<String> + use<> {
    let name = agent.name_any();
    move |write| {
        let said = &write.after.as_ref()?.condition(AVAILABLE)?.status;
        let truth = if exists { "existed all along" } else { "did not exist" };
        (write.name == name && (said == "True") != exists).then(|| {
            format!(
                "At {{at}} your probe said Available={said} of {name}, whose DaemonSet {truth}."
            )
        })
    }
}

/// Shows in the timeline which conditions each write leaves true.
pub fn show_in_timeline(lab: &Lab) {
    lab.gloss::<Agent>(|write| {
        let agent = write.after.as_ref()?;
        let mut types = vec![AVAILABLE, PROGRESSING, DEGRADED];
        types.retain(|type_| is_true(agent, type_));
        Some(if types.is_empty() { "none is true".into() } else { types.join(", ") })
    });
    lab.gloss::<DaemonSet>(|_| Some("accepted".into()));
}
