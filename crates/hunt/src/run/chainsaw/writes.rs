//! Performs Chainsaw's `apply`, `create`, `patch`, `update` and `delete`, as the cluster's user.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use explore::text;
use kube::api::DeleteParams;
use lab::{Objects, name_of};
use serde_json::{Value, json};

use super::scope::{Scope, find, is_secret, kind_and_name};
use crate::{
    run::commands::may_be_delayed,
    scenario::{
        Action, Deletion,
        expression::template,
        operation::{Verb, Write},
    },
    state::is_infrastructure,
};

const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// Returns the UIDs of the objects that it has deleted. `id` is that of the operation.
pub async fn perform(scope: &Scope<'_>, write: &Write, id: usize) -> Result<Vec<String>> {
    let run = scope.run;
    let mut object = match scope.source.is_template {
        true => template::render(&write.object, &write.object, &scope.bindings)?,
        false => write.object.clone(),
    };
    if is_secret(&object) {
        run.inputs.secrets.add_object(&object);
    }
    let (resource, client) = scope.locate(&mut object)?;
    let objects = client.objects(resource);
    let record = |actions| drop(run.progress.performed.borrow_mut().insert(id, actions));
    let (kind, name) = (text(&object["kind"]).to_owned(), name_of(&object).to_owned());
    let deletion = Action::Delete(vec![Deletion { kind, name, ..Deletion::default() }]);

    if let Verb::Delete(policy) = &write.verb {
        record(vec![deletion]);
        let params =
            DeleteParams { propagation_policy: Some(policy.clone()), ..Default::default() };
        return delete(scope, write, &objects, &object, &params).await;
    }
    let began = run.now();
    loop {
        let attempt = async {
            let reply = send(&write.verb, &objects, &object).await?;
            match (&reply, &write.verb) {
                (Err(_), _) | (_, Verb::PatchStatus) => {}
                (Ok(_), Verb::Update) => {
                    record(vec![deletion.clone(), Action::Apply(object.clone())])
                }
                (Ok(_), _) => record(vec![Action::Apply(object.clone())]),
            }
            let result = reply.as_ref().unwrap_or(&object);
            judge(scope, write, result, reply.as_ref().err())?.publish(&write.outputs, result)
        };
        let Err(error) = attempt.await else { return Ok(Vec::new()) };
        // A patch or an update may be of an object that a delayed controller has yet to create.
        let patience = match write.verb {
            _ if may_be_delayed(run) => run.timeout().max(write.timeout),
            Verb::Apply => write.timeout,
            _ => Duration::ZERO,
        };
        if run.now() >= began + patience {
            return Err(error);
        }
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}

/// The outer error is one that no `expect` can accept. The inner result is the server's refusal,
/// or the object that checks and outputs see: in Chainsaw, that of a patch is the patch itself.
async fn send(verb: &Verb, objects: &Objects<'_>, object: &Value) -> Result<Result<Value>> {
    let name = name_of(object);
    let exists = !name.is_empty() && objects.get(name).await?.is_some();
    match verb {
        Verb::Apply => {}
        Verb::Create => ensure!(!exists, "{} exists already", kind_and_name(object)),
        _ => ensure!(exists, "there is no {}", kind_and_name(object)),
    }
    let change = |latest: &Value| {
        let mut changed = if *verb == Verb::Update { json!({}) } else { latest.clone() };
        json_patch::merge(&mut changed, object);
        changed["metadata"]["resourceVersion"] = latest["metadata"]["resourceVersion"].clone();
        Ok(changed)
    };
    let stored = match verb {
        Verb::Update => objects.edit(name, &change).await,
        Verb::PatchStatus => objects.edit(&format!("{name}/status"), &change).await,
        _ => objects.create_or_merge(object).await,
    };
    let is_patch = exists && *verb != Verb::Update;
    Ok(stored.map(|stored| if is_patch { object.clone() } else { stored }).map_err(server_message))
}

async fn delete(
    scope: &Scope<'_>,
    write: &Write,
    objects: &Objects<'_>,
    pattern: &Value,
    params: &DeleteParams,
) -> Result<Vec<String>> {
    let mut uids = Vec::new();
    for object in find(objects, pattern).await.map_err(server_message)? {
        let reply = objects.delete_with(name_of(&object), params).await.map_err(server_message);
        judge(scope, write, &object, reply.as_ref().err())?;
        if reply.is_ok() && !is_infrastructure(&object) {
            uids.push(text(&object["metadata"]["uid"]).to_owned());
        }
    }
    Ok(uids)
}

/// Applies the `expect` entries that select `object`. With none, a refusal is a failure. Returns
/// the scope with `$error`.
fn judge<'a>(
    scope: &Scope<'a>,
    write: &Write,
    object: &Value,
    refusal: Option<&anyhow::Error>,
) -> Result<Scope<'a>> {
    let scope = scope.with("error", refusal.map(ToString::to_string));
    let reply = match refusal {
        Some(refusal) => format!("{} was refused: {refusal}", kind_and_name(object)),
        None => format!("{} was accepted", kind_and_name(object)),
    };
    let mut is_checked = false;
    for expect in &write.expect {
        if scope.selects(&expect.only_if, object)? {
            let checked = scope.ensure_matches(&expect.check, object, is_secret(object));
            checked.with_context(|| format!("{reply}. Its `expect` does not hold"))?;
            is_checked = true;
        }
    }
    if refusal.is_some() && !is_checked {
        bail!(reply);
    }
    Ok(scope)
}

/// Just the API server's message, which is what Chainsaw binds to `$error`.
fn server_message(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => anyhow!("{}", status.message),
        _ => error,
    }
}
