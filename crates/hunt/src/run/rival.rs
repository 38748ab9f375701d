//! What someone else does to the program's objects: in a race, or for a control with none.

use std::cell::Cell;

use k8s_openapi::jiff::Timestamp;
use kube::api::DeleteParams;
use lab::{Outcome, version_of};
use serde_json::{Value, json};
use trace::{
    EventId, Request,
    history::{Author, Effect},
};

use super::stage::{Aftermath, Stage};
use crate::{
    judge::{Code, Wrong},
    plan::{Entry, Fault, Plan, Target},
    state::{Difference, RIVAL},
};

/// An entry that is on an object.
pub struct Added {
    entry: Entry,
    request: Request,
    stored: Value,
}

impl Entry {
    fn field(self) -> &'static str {
        match self {
            Self::Annotation => "/metadata/annotations",
            Self::Finalizer => "/metadata/finalizers",
            Self::Condition => "/status/conditions",
        }
    }

    fn is_on(self, object: &Value) -> bool {
        match object.pointer(self.field()) {
            Some(Value::Array(items)) => items.iter().any(is_ours),
            other => other.is_some_and(|map| map.get(RIVAL).is_some()),
        }
    }

    fn put_on(self, mut object: Value) -> Value {
        let (list, item) = match self {
            Self::Annotation => {
                object["metadata"]["annotations"][RIVAL] = "was here".into();
                return object;
            }
            Self::Finalizer => (&mut object["metadata"]["finalizers"], json!(RIVAL)),
            Self::Condition => {
                let now = format!("{:.0}", Timestamp::now());
                let condition = json!({ "type": RIVAL, "status": "True", "reason": "WasHere",
                    "message": "", "lastTransitionTime": now });
                (&mut object["status"]["conditions"], condition)
            }
        };
        *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
        object
    }

    fn take_off(self, mut object: Value) -> Value {
        match object.pointer_mut(self.field()) {
            Some(Value::Array(items)) => items.retain(|it| !is_ours(it)),
            Some(Value::Object(map)) => drop(map.remove(RIVAL)),
            _ => {}
        }
        object
    }
}

fn is_ours(item: &Value) -> bool {
    *item == RIVAL || item["type"] == RIVAL
}

/// `None` if the object is not there, or the server will not have the change.
async fn edit(
    stage: &Stage<'_>,
    (entry, request): (Entry, &Request),
    words: &str,
    change: impl Fn(Value) -> Value,
) -> Outcome<Option<Value>> {
    let is_status = entry == Entry::Condition && request.subresource == "status";
    let path = format!("{}{}", request.name, if is_status { "/status" } else { "" });
    let (place, words) =
        (stage.place(&request.namespace), format!("a rival {words} {}", entry.word()));
    let objects = stage.objects(&place, &request.group, &request.resource)?.with_caption(&words);
    Ok(objects.edit(&path, &|latest| Ok(change(latest.clone()))).await.ok())
}

/// Adds `entry` to the object that the request at `write` is about.
pub async fn add(stage: &Stage<'_>, entry: Entry, write: EventId) -> Outcome<Option<Added>> {
    let request = stage.lab.request(write);
    let before = Cell::new(None);
    let put_on = |latest: Value| {
        before.set(latest["metadata"]["generation"].as_i64());
        entry.put_on(latest)
    };
    let stored = edit(stage, (entry, &request), "adds its", put_on).await?;
    let moved_the_generation =
        stored.as_ref().is_some_and(|it| it["metadata"]["generation"].as_i64() != before.get());
    stage.rival.set(Aftermath { moved_the_generation, ..stage.rival.get() });
    // A schema may prune it.
    Ok(stored.filter(|it| entry.is_on(it)).map(|stored| Added { entry, request, stored }))
}

/// Gives the program time to lose the entry. Then the rival takes it off, and the scenario goes on.
pub async fn see_it_out(stage: &Stage<'_>, added: Added, is_judged: bool) -> Outcome {
    stage.give_it_time().await?;
    let Added { entry, request, stored } = &added;
    let since: u64 = version_of(stored).parse()?;
    let mut later = stage.lab.history(|it| it.revisions()).into_iter().filter(|it| {
        let is_it = it.object["metadata"]["uid"] == stored["metadata"]["uid"]
            && it.object["kind"] == stored["kind"];
        is_it && it.version > since
    });
    let loss = later
        .find(|it| if it.gone { *entry == Entry::Finalizer } else { !entry.is_on(&it.object) });
    if let Some(loss) = loss.filter(|it| matches!(it.author, Author::Program(_))) {
        stage.rival.set(Aftermath { entry_was_dropped: true, ..stage.rival.get() });
        // A controller may rightly insist on the annotations of what it owns.
        let is_policy = *entry == Entry::Annotation
            && stage.judge().control.is_some_and(|it| it.drops_the_entry);
        if is_judged && !is_policy {
            let object =
                format!("{} {}", stored["kind"].as_str().unwrap_or_default(), request.name);
            let message = format!(
                "The controller's write took someone else's {} off {object}.",
                entry.word()
            );
            let path = entry.field()[1..].replace('/', ".");
            let differences =
                vec![Difference { object, path, wanted: Some(RIVAL.into()), found: None }];
            return Err(stage.went_wrong(Wrong {
                code: Code::EntryLost,
                message,
                differences,
                about: vec![loss.event],
            }));
        }
    }
    edit(stage, (*entry, request), "takes back its", |it| entry.take_off(it)).await.map(drop)
}

/// Deletes the object that the request at `write` is about, and says whether there was one.
pub async fn delete(stage: &Stage<'_>, write: EventId) -> Outcome<bool> {
    let request = stage.lab.request(write);
    let place = stage.place(&request.namespace);
    let objects =
        stage.objects(&place, &request.group, &request.resource)?.with_caption("as a rival");
    let found = objects.get(&request.name).await?;
    let Some(object) = found.filter(|it| it["metadata"]["deletionTimestamp"].is_null()) else {
        return Ok(false);
    };
    let is_the_programs = stage.lab.history(|history| {
        let mut writes = history.writes(0..history.accepted_writes());
        writes.any(|it| it.effect == Effect::Created && object["metadata"]["uid"] == it.uid)
    });
    let ends_the_scenario = !is_the_programs && object["metadata"]["ownerReferences"][0].is_null();
    stage.rival.set(Aftermath { ends_the_scenario, ..stage.rival.get() });
    Ok(objects.delete_with(&request.name, &DeleteParams::background()).await?)
}

/// Deletes one of the scenario's objects, does `between`, and makes it again. Says whether it could.
pub async fn replace(
    stage: &Stage<'_>,
    target: &Target,
    between: impl AsyncFn() -> Outcome,
) -> Outcome<bool> {
    let ((group, plural, _), name) = (target.parts(), target.name.as_deref().unwrap_or_default());
    let place = stage.place(target.namespace.as_deref().unwrap_or_default());
    let objects = stage.objects(&place, group, plural)?;
    let Some(old) = objects.get(name).await? else { return Ok(false) };
    let manifest = stage.cast.scenario.manifest(
        stage.phase.get(),
        old["kind"].as_str().unwrap_or_default(),
        name,
    );
    // A finalizer would keep it until the program had seen it.
    let Some(mut manifest) = manifest.filter(|_| old["metadata"]["finalizers"][0].is_null()) else {
        return Ok(false);
    };
    manifest["metadata"]["namespace"] = old["metadata"]["namespace"].clone();
    objects.delete(name).await?;
    between().await?;
    objects.with_caption("a successor").create_or_merge(&manifest).await?;
    Ok(true)
}

/// Makes the plan's change now that its step, which began at `since`, is over.
pub async fn with_no_race(stage: &Stage<'_>, plan: &Plan, since: EventId) -> Outcome {
    let is_made = match &plan.fault {
        Fault::Successor { object } => {
            replace(stage, object, async || stage.give_it_time().await).await?
        }
        Fault::RivalDelete { write } => {
            let writes = stage.lab.requests(since, &stage.filter(write));
            let Some((write, _)) = writes.get(write.nth.unwrap_or(1) - 1) else { return Ok(()) };
            // If the object has gone by now, the plain outcome is the control's.
            delete(stage, *write).await?;
            true
        }
        _ => unreachable!("no other plan has a control"),
    };
    stage.fired.set(is_made);
    stage.stir();
    Ok(())
}
