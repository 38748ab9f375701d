//! The `rival-delete` fault: another writer, the rival, deletes an object just before the
//! controller's write to it arrives.
//!
//! The deletion alters the right outcome, so the result is compared with control runs, which make
//! the same deletion with no race: after the test's step, or while the controller is stopped.

use kube::api::DeleteParams;
use proxy::Outage;
use serde_json::Value;
use trace::{EventId, Verb, history::Effect};

use super::prelude::*;
use crate::{recorded::SentRequest, state::is_terminating};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RivalDelete {
    pub write: RequestSelector,
}

impl Injectable for RivalDelete {
    const PROPERTIES: Properties = Properties {
        controls: &[Control::AfterStep, Control::WhileStopped],
        ..Properties::DURING_STEP
    };

    fn derive(step: &Step<'_>) -> Vec<Candidate<Self>> {
        let applies = |sent: &&SentRequest| {
            let Some(object) = object_before(sent) else { return false };
            // Objects that predate the run belong to the cluster, and the server protects some of
            // them.
            let tracked = step.recorded().state.get(crate::text(&object["metadata"]["uid"]));
            !is_terminating(object) && !tracked.is_some_and(|it| it.existed_before_the_run())
        };
        let candidate =
            |sent: &SentRequest| Candidate::at(sent, Self { write: sent.selector.clone() }, 3.0);
        step.requests.iter().filter(applies).map(candidate).collect()
    }

    fn selectors(&self) -> Vec<&RequestSelector> {
        vec![&self.write]
    }

    async fn inject(&self, injector: &Injector<'_, impl Run>) -> Outcome {
        let held = injector.apply(Action::HoldRequest, &self.write);
        let write = injector.first_hit(&held).await;
        injector.set_fired(delete(injector, write).await?);
        // The controller should have the deletion's event by the time that its write is answered.
        injector.lab().wait_until_idle().await;
        Ok(())
    }

    fn topic(&self, _: &Violation) -> Option<Topic> {
        Some(Topic::UnmetExpectations)
    }

    fn tolerance(&self) -> Tolerance {
        Tolerance::RepeatedStep
    }

    fn control(&self, control: Control) -> Self {
        // After the step, it does not matter which write to a named object was raced.
        match control == Control::AfterStep && self.write.name.is_some() {
            true => Self { write: self.write.every() },
            false => self.clone(),
        }
    }

    async fn inject_control(&self, injector: &Injector<'_, impl Run>, control: Control) -> Outcome {
        if control == Control::WhileStopped {
            let write = kill_before(injector, &self.write).await?;
            injector.set_fired(delete(injector, write).await?);
            return injector.start().await;
        }
        let writes = injector.lab().requests(injector.step_began, &injector.filter(&self.write));
        if let Some((write, _)) = writes.get(self.write.nth.unwrap_or(1) - 1) {
            // If the object has gone by now, the fault-free outcome is also the control's.
            delete(injector, *write).await?;
            injector.set_fired(true);
        }
        Ok(())
    }
}

impl fmt::Display for RivalDelete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "someone deletes the object just before the {}", self.write)
    }
}

/// The object as it was before the write `sent`, if another writer could reach it by that request's
/// path.
pub fn object_before(sent: &SentRequest) -> Option<&Value> {
    let write = &sent.write.as_ref()?.write;
    // For example, the path of a `bindings` request does not lead to the Pod that it changes.
    let names_the_object =
        sent.request.verb != Verb::DeleteCollection && sent.request.resource == write.resource;
    write.before.as_deref().filter(|_| names_the_object)
}

/// Kills the controller when it sends `write`, which never reaches the server. Returns the id of
/// that request.
pub async fn kill_before(
    injector: &Injector<'_, impl Run>,
    write: &RequestSelector,
) -> Outcome<EventId> {
    let dropped = injector.apply(Action::Unreachable(Outage::Hanging), write);
    let request = injector.first_hit(&dropped).await;
    injector.run.kill().await?;
    Ok(request)
}

/// Deletes the object that the request `write` is about, and returns whether there was one.
async fn delete(injector: &Injector<'_, impl Run>, write: EventId) -> Outcome<bool> {
    let request = injector.lab().request(write);
    let (client, resource) = injector.locate(&request)?;
    let objects = client.objects(resource).as_other_client().with_caption("as another client");
    let Some(object) = objects.get(&request.name).await?.filter(|it| !is_terminating(it)) else {
        return Ok(false);
    };
    let controller_created_it = injector.lab().history(|history| {
        let mut writes = history.writes(0..history.accepted_writes());
        writes.any(|it| it.effect == Effect::Created && object["metadata"]["uid"] == it.uid)
    });
    let has_owner = !object["metadata"]["ownerReferences"][0].is_null();
    injector.side_effects.ends_the_workload.set(!controller_created_it && !has_owner);
    Ok(objects.delete_with(&request.name, &DeleteParams::background()).await?)
}
