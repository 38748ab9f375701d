//! Carries out a step as kuttl does: its deletes, then its commands, then its objects.

use anyhow::Context;
use lab::{Outcome, name_of};
use serde_json::json;

use super::{commands, expectations::selector_of, stage::Stage};
use crate::{
    judge::{Code, Wrong},
    scenario::{Command, Doomed, Step},
    state::Difference,
};

pub async fn perform(stage: &Stage<'_>, step: &Step) -> Outcome {
    let fails = |error: anyhow::Error| {
        let stalled = stage.lab.blame_stall_since(stage.lab.now() - 1).err();
        let message =
            format!("In {}, {}.", step.title(), format!("{error:#}").trim_end_matches('.'));
        stalled.unwrap_or_else(|| stage.went_wrong(Wrong::new(Code::StepFails, message)))
    };
    let mut going = Vec::new();
    for doomed in &step.delete {
        going.extend(delete(stage, doomed).await.map_err(fails)?);
    }
    wait_until_gone(stage, &going).await?;
    for command in &step.commands {
        stage.lab.say(format!("runs {}", command.shown()));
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
    let (first, end) =
        (commands::run(stage, command).await, stage.recorder.now() + stage.patience());
    while first.is_err() && stage.fired.get() && stage.recorder.now() < end {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        if commands::run(stage, command).await.is_ok() {
            return Ok(());
        }
    }
    first
}

/// The server's own words, which kube's error has twice over.
fn plainly(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        // It may quote all of what it refuses to store.
        Some(kube::Error::Api(status)) if status.message.contains("Secret") => {
            anyhow::anyhow!("{} {}", status.code, status.reason)
        }
        Some(kube::Error::Api(status)) => anyhow::anyhow!("{}", status.message),
        _ => error,
    }
}

/// Returns the UIDs of the objects.
async fn delete(stage: &Stage<'_>, doomed: &Doomed) -> anyhow::Result<Vec<String>> {
    let (kind, place) = (
        stage.cast.catalog.called(&doomed.api_version, &doomed.kind)?,
        stage.place(&doomed.namespace),
    );
    let objects = place.objects(kind);
    let found = match doomed.name.as_str() {
        "" => objects.list(&selector_of(&doomed.labels)).await?,
        name => Vec::from_iter(objects.get(name).await?),
    };
    for object in &found {
        objects.delete_with(name_of(object), &Default::default()).await.map_err(plainly)?;
    }
    let ours = found.iter().filter(|it| !crate::state::World::is_furniture(it));
    Ok(ours.filter_map(|it| it["metadata"]["uid"].as_str().map(String::from)).collect())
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
