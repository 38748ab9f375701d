//! Performs the actions of one step of a workload, as the cluster's user.

use std::{fmt, time::Duration};

use anyhow::{Context, Result, anyhow};
use explore::{Code, Difference, TrackedObject, Violation, text};
use lab::{NamespaceClient, Outcome, ResourceType, name_of};
use serde_json::{Value, json};

use super::{asserts::selector_of, chainsaw, commands, context::RunContext, controller, symptoms};
use crate::{
    scenario::{Action, Child, Command, Deletion, Format, Step, Timeout},
    state::{is_infrastructure, matches_pattern},
};

pub async fn perform(run: &RunContext<'_>, step: &Step) -> Outcome {
    // `part` names what failed, without the details that differ from run to run.
    let fail = |part: &str, error: anyhow::Error| {
        let stall = run.lab.ensure_no_stall_since(run.lab.next_event_id() - 1).err();
        let message =
            format!("In {}, {}.", step.title(), format!("{error:#}").trim_end_matches('.'));
        let violation =
            Violation::new(Code::StepFails, format!("{} {part}", step.title()), message);
        // controller-runtime turns a panic in a webhook into a refusal.
        let is_a_sample = run.inputs.scenario.format == Format::Samples;
        let panic = run
            .recorder
            .read(|events| symptoms::panic(events, 0, &step.title()))
            .filter(|_| is_a_sample);
        stall.unwrap_or_else(|| run.report(panic.unwrap_or(violation)))
    };
    for action in &step.actions {
        match action {
            Action::Delete(deletions) => {
                let deleted = with_retries(run, async || delete(run, deletions).await).await;
                wait_until_gone(run, &deleted.map_err(|error| fail("delete", error))?).await?;
            }
            Action::Run(command) => {
                let summary = command.summary();
                run.lab.note(format!("runs {summary}"));
                let result = run_with_retries(run, command).await;
                let result = result.with_context(|| format!("`{summary}` failed"));
                result.map_err(|error| fail(&summary, error))?;
            }
            Action::Apply(object) => {
                let name = format!("{} {}", text(&object["kind"]), name_of(object));
                apply(run, object, &name).await.map_err(|error| fail(&name, error))?;
            }
            Action::DeleteChild(child) => {
                let found = find_child(run, child);
                if found.is_empty() && !run.injection.any_fired() {
                    let missing = format!("there is no {} {} to delete", child.kind, child.name);
                    run.progress
                        .refusals
                        .borrow_mut()
                        .push(format!("In {}, {missing}.", step.title()));
                    return Err(fail("delete", anyhow!(missing)));
                }
                let deleted = with_retries(run, async || delete(run, &found).await).await;
                wait_until_gone(run, &deleted.map_err(|error| fail("delete", error))?).await?;
            }
            Action::Restart => {
                controller::kill(run).await?;
                controller::start(run).await?;
            }
            Action::Chainsaw(operation) => {
                let deleted = chainsaw::perform(run, operation).await;
                let deleted = deleted.map_err(|error| fail(&operation.source.location, error))?;
                wait_until_gone(run, &deleted).await?;
            }
        }
    }
    run.restart_timers();
    Ok(())
}

async fn apply(run: &RunContext<'_>, object: &Value, name: &str) -> Result<()> {
    let (resource, client) = run.locate(object)?;
    let mut object = object.clone();
    object["metadata"]["namespace"] = json!(resource.namespaced.then(|| client.namespace()));
    let objects = client.objects(resource);
    let stored = with_retries(run, async || objects.create_or_merge(&object).await).await;
    if let Some(Refusal(message)) = stored.as_ref().err().and_then(|it| it.downcast_ref()) {
        let refusal = format!("{name} was refused: {}.", message.trim_end_matches('.'));
        run.progress.refusals.borrow_mut().push(refusal);
    }
    stored.map(drop).with_context(|| format!("{name} was refused"))
}

/// Creates the objects that are deployed with the controller.
pub async fn deploy(run: &RunContext<'_>) -> Outcome {
    for object in &run.inputs.scenario.deployment.objects {
        let (resource, client) = run.locate(object)?;
        client.objects(resource).quietly().create_or_merge(object).await?;
    }
    if let Some(webhooks) = &run.connections.webhooks {
        let configurations = &run.inputs.scenario.deployment.webhooks.admission;
        webhooks.register(configurations, run.inputs.is_shared).await?;
    }
    Ok(())
}

/// Performs what it can of a step, and reports nothing. It does not wait for deletions.
pub async fn attempt(run: &RunContext<'_>, step: &Step) -> Outcome {
    for action in &step.actions {
        match action {
            Action::Apply(object) => {
                _ = apply(run, object, &format!("{} {}", text(&object["kind"]), name_of(object)))
                    .await
            }
            Action::Delete(deletions) => _ = delete(run, deletions).await,
            _ => {}
        }
    }
    run.restart_timers();
    Ok(())
}

/// The oldest object that has the child's kind and masked name, if there is one.
fn find_child(run: &RunContext<'_>, child: &Child) -> Vec<Deletion> {
    let state = run.cluster_state();
    let describer = run.inputs.baseline.mask.describer(&state);
    let has_the_name = |it: &&TrackedObject| {
        child.name == "*" || matches_pattern(&describer.mask(&it.name), &child.name)
    };
    let found = state
        .existing()
        .filter(|it| it.kind() == child.kind && it.owner_uids().next().is_some())
        .find(has_the_name);
    Vec::from_iter(found.map(|it| Deletion::of(&it.object)))
}

/// Sends a request that may pass through the controller's webhooks. It is sent again while those
/// fail because of an injected fault, as a user would send it again.
async fn with_retries<T>(run: &RunContext<'_>, send: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = run.now() + run.timeout();
    loop {
        let error = match send().await {
            Ok(answer) => return Ok(answer),
            Err(error) => server_message(error),
        };
        // A conversion may have been sent to another run's controller, just as that was stopped.
        let is_passing =
            commands::may_be_delayed(run) || error.to_string().contains("conversion webhook");
        if run.connections.webhooks.is_none() || !is_passing || run.now() > deadline {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn run_with_retries(run: &RunContext<'_>, command: &Command) -> Result<()> {
    let limit = match command.timeout {
        Timeout::Usual => Some(run.inputs.scenario.settings.time_for_a_step()),
        Timeout::After(time) => Some(time),
        Timeout::Never => None,
    };
    commands::retry_if_delayed(run, async || commands::run(run, command, limit).await).await
}

/// The message with which the server or a webhook has rejected an object.
#[derive(Debug)]
struct Refusal(String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Just the API server's message, which kube's error contains twice.
fn server_message(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(kube::Error::Api(it))
            if it.code < 500 || it.message.contains("denied the request") =>
        {
            anyhow!(Refusal(it.message.clone()))
        }
        Some(kube::Error::Api(it)) => anyhow!("{}", it.message),
        _ => error,
    }
}

/// Returns the UIDs of the deleted objects. As in kuttl, all are looked up before any is deleted,
/// so what the controller creates in response to one delete is not caught by the next.
async fn delete(run: &RunContext<'_>, deletions: &[Deletion]) -> Result<Vec<String>> {
    let mut found = Vec::<(ResourceType, NamespaceClient, Value)>::new();
    for deletion in deletions {
        let resource = run.inputs.catalog.by_kind(&deletion.api_version, &deletion.kind)?;
        let client = run.client(&deletion.namespace);
        let objects = match deletion.name.as_str() {
            "" => client.objects(resource.clone()).list(&selector_of(&deletion.labels)).await?,
            name => Vec::from_iter(client.objects(resource.clone()).get(name).await?),
        };
        found.extend(objects.into_iter().map(|object| (resource.clone(), client.clone(), object)));
    }
    let mut uids = Vec::new();
    for (resource, client, object) in found {
        client.objects(resource).delete_with(name_of(&object), &Default::default()).await?;
        if !is_infrastructure(&object) {
            uids.push(text(&object["metadata"]["uid"]).to_owned());
        }
    }
    Ok(uids)
}

async fn wait_until_gone(run: &RunContext<'_>, uids: &[String]) -> Outcome {
    loop {
        let remaining =
            |uid: &String| run.cluster_state().get(uid).filter(|it| it.removed.is_none()).cloned();
        let Some(tracked) = uids.iter().find_map(remaining) else { return Ok(()) };
        if run.is_overdue(run.timeout())? {
            let object = format!("{} {}", tracked.kind(), tracked.name);
            let message =
                format!("In {}, {object} was deleted but never disappeared.", run.phase_title());
            let found = Some(tracked.object["metadata"]["finalizers"].to_string());
            let difference =
                Difference { object, path: "metadata.finalizers".into(), wanted: None, found };
            return Err(run.report(Violation::in_object(
                Code::StepFails,
                tracked.kind(),
                vec![difference],
                message,
            )));
        }
        run.tick().await?;
    }
}
