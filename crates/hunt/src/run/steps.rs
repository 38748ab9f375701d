//! Carries out a step as kuttl does: its deletes, then its commands, then its objects.

use anyhow::Context;
use lab::{NamespaceClient, Outcome, ResourceType, name_of};
use serde_json::{Value, json};

use super::{commands, expectations::selector_of, stage::Stage};
use crate::{
    judge::{Code, Wrong},
    scenario::{Command, Doomed, Step, Timeout},
    state::Difference,
};

pub async fn perform(stage: &Stage<'_>, step: &Step) -> Outcome {
    let fails = |error: anyhow::Error| {
        let stalled = stage.lab.ensure_no_stall_since(stage.lab.next_event_id() - 1).err();
        let message =
            format!("In {}, {}.", step.title(), format!("{error:#}").trim_end_matches('.'));
        stalled.unwrap_or_else(|| stage.went_wrong(Wrong::new(Code::StepFails, message)))
    };
    let going = delete(stage, &step.delete).await.map_err(plainly).map_err(fails)?;
    wait_until_gone(stage, &going).await?;
    for command in &step.commands {
        stage.lab.note(format!("runs {}", command.shown()));
        let done = run_with_patience(stage, command).await;
        done.with_context(|| format!("`{}` failed", command.shown())).map_err(fails)?;
    }
    for object in &step.apply {
        let (kind, place) = stage.home_of(object).map_err(fails)?;
        let mut object = object.clone();
        object["metadata"]["namespace"] = json!(kind.namespaced.then(|| place.namespace()));
        let stored = place.objects(kind).create_or_merge(&object).await;
        let what = format!("{} {}", object["kind"].as_str().unwrap_or_default(), name_of(&object));
        stored.map_err(plainly).with_context(|| format!("{what} was refused")).map_err(fails)?;
    }
    stage.stir();
    Ok(())
}

/// A command may be waiting for the program, whose recovery from a fault is allowed to be slow.
async fn run_with_patience(stage: &Stage<'_>, command: &Command) -> anyhow::Result<()> {
    let limit = match command.timeout {
        Timeout::Usual => Some(stage.cast.scenario.settings.time_for_a_step()),
        Timeout::After(time) => Some(time),
        Timeout::Never => None,
    };
    let (first, end) =
        (commands::run(stage, command, limit).await, stage.recorder.now() + stage.patience());
    while first.is_err() && commands::may_be_delayed(stage) && stage.recorder.now() < end {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        if commands::run(stage, command, limit).await.is_ok() {
            return Ok(());
        }
    }
    first
}

/// The server's own words, which kube's error has twice over.
fn plainly(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => anyhow::anyhow!("{}", status.message),
        _ => error,
    }
}

/// Returns the UIDs of the objects. As in kuttl, all are looked up before any is deleted, so what
/// the controller makes in response to one delete is not caught by the next.
async fn delete(stage: &Stage<'_>, all: &[Doomed]) -> anyhow::Result<Vec<String>> {
    let mut found = Vec::<(ResourceType, NamespaceClient, Value)>::new();
    for doomed in all {
        let kind = stage.cast.catalog.called(&doomed.api_version, &doomed.kind)?;
        let place = stage.place(&doomed.namespace);
        let objects = match doomed.name.as_str() {
            "" => place.objects(kind.clone()).list(&selector_of(&doomed.labels)).await?,
            name => Vec::from_iter(place.objects(kind.clone()).get(name).await?),
        };
        found.extend(objects.into_iter().map(|object| (kind.clone(), place.clone(), object)));
    }
    let mut uids = Vec::new();
    for (kind, place, object) in found {
        place.objects(kind).delete_with(name_of(&object), &Default::default()).await?;
        if !crate::state::World::is_furniture(&object) {
            uids.extend(object["metadata"]["uid"].as_str().map(String::from));
        }
    }
    Ok(uids)
}

async fn wait_until_gone(stage: &Stage<'_>, uids: &[String]) -> Outcome {
    loop {
        let lingers = |uid: &String| stage.world().get(uid).filter(|it| it.gone.is_none()).cloned();
        let Some(life) = uids.iter().find_map(lingers) else { return Ok(()) };
        if stage.is_overdue(stage.patience())? {
            let (object, finalizers) = (
                format!("{} {}", life.kind(), life.name()),
                &life.object["metadata"]["finalizers"],
            );
            let message = format!("In {}, {object} was deleted and never went.", stage.title());
            let path = "metadata.finalizers".into();
            let differences = vec![Difference {
                object,
                path,
                wanted: None,
                found: Some(finalizers.to_string()),
            }];
            return Err(
                stage.went_wrong(Wrong { differences, ..Wrong::new(Code::StepFails, message) })
            );
        }
        stage.tick().await?;
    }
}
