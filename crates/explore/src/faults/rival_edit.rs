//! The `rival-edit` fault: another writer, the rival, adds an entry (an annotation, a finalizer or
//! a condition) just before the controller's write to the same object arrives. That write must not
//! remove the entry.
//!
//! A control run adds the same entry while the controller is stopped, to show what happens with no
//! race.

use std::cell::Cell;

use lab::version_of;
use serde_json::Value;
use trace::{
    EventId, Request,
    history::{Author, Effect},
};

use super::{
    prelude::*,
    rival_delete::{kill_before, object_before},
    rival_entry::{Entry, RIVAL},
};
use crate::{
    recorded::SentRequest,
    state::{is_terminating, text},
    violation::{Code, Difference},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RivalEdit {
    pub entry: Entry,
    /// Whether to hold the watch too, so that the controller's retry also starts from a stale
    /// object.
    pub lag: bool,
    pub write: RequestSelector,
}

impl Injectable for RivalEdit {
    const PROPERTIES: Properties =
        Properties { controls: &[Control::WhileStopped], ..Properties::DURING_STEP };

    fn derive(step: &Step<'_>) -> Vec<Candidate<Self>> {
        let mut candidates = Vec::new();
        for sent in &step.requests {
            for entry in entries_at_risk(sent) {
                let weight = if entry == Entry::Annotation { 2.5 } else { 4.5 };
                let edit = |lag| Self { entry, lag, write: sent.selector.clone() };
                candidates.push(Candidate::at(sent, edit(true), weight));
                candidates.push(Candidate::at(sent, edit(false), weight - 1.0));
            }
        }
        candidates
    }

    fn selectors(&self) -> Vec<&RequestSelector> {
        vec![&self.write]
    }

    async fn inject(&self, injector: &Injector<'_, impl Run>) -> Outcome {
        let held_write = injector.apply(Action::HoldRequest, &self.write);
        let write = injector.first_hit(&held_write).await;
        let watch = self.write.whole_resource();
        let held_watch = self.lag.then(|| injector.apply(Action::HoldWatch, &watch));
        let added = self.add(injector, write).await?;
        drop(held_write);
        if let Some(held_watch) = held_watch {
            injector.let_watch_catch_up(held_watch).await?;
        }
        let Some(added) = added else { return Ok(()) };
        let violation = self.wait_for_removal(injector, &added).await?;
        // A controller may rightly insist on the annotations of an object that it owns.
        let is_policy =
            self.entry == Entry::Annotation && injector.run.removes_foreign_annotations();
        match violation.filter(|_| !is_policy) {
            Some(violation) => Err(injector.run.fail(violation)),
            None => self.take_back(injector, &added).await,
        }
    }

    fn topic(&self, _: &Violation) -> Option<Topic> {
        Some(if self.entry == Entry::Finalizer { Topic::Finalizers } else { Topic::WriteConflicts })
    }

    async fn inject_control(&self, injector: &Injector<'_, impl Run>, _: Control) -> Outcome {
        let write = kill_before(injector, &self.write).await?;
        let added = self.add(injector, write).await?;
        injector.start().await?;
        let Some(added) = added else { return Ok(()) };
        self.wait_for_removal(injector, &added).await?;
        self.take_back(injector, &added).await
    }
}

impl fmt::Display for RivalEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let article = if self.entry == Entry::Annotation { "an" } else { "a" };
        let lag = if self.lag { ", and the watch is late to show it" } else { "" };
        write!(
            f,
            "someone adds {article} {} just before the {}{lag}",
            self.entry.name(),
            self.write
        )
    }
}

/// The kinds of entry that the write `sent` could overwrite.
fn entries_at_risk(sent: &SentRequest) -> Vec<Entry> {
    // An eviction or a binding sends no part of the Pod.
    let before = object_before(sent).filter(|_| sent.request.pod_action().is_none());
    let Some((before, write)) = before.zip(sent.write.as_ref().map(|it| &it.write)) else {
        return Vec::new();
    };
    let conditions = |object: &Value| object["status"]["conditions"].as_array().cloned();
    let sets_conditions =
        write.after.as_ref().is_some_and(|it| conditions(it) != conditions(before));
    let is_whole_object = sent.request.subresource.is_empty();
    // A Secret's annotations are not recorded, so nothing could show that one was kept.
    let can_annotate = write.effect == Effect::Changed && sent.request.resource != "secrets";
    let entries = [
        (Entry::Condition, sets_conditions),
        (Entry::Finalizer, is_whole_object && !is_terminating(before)),
        (Entry::Annotation, can_annotate && (is_whole_object || !sets_conditions)),
    ];
    entries.into_iter().filter_map(|(entry, applies)| applies.then_some(entry)).collect()
}

/// An object to which the entry has been added.
struct Added {
    /// The controller's write to that object.
    request: Request,
    stored: Value,
}

impl RivalEdit {
    /// Adds the entry to the object that the request `write` is about. The fault counts as fired
    /// only if the server stores the entry.
    async fn add(
        &self,
        injector: &Injector<'_, impl Run>,
        write: EventId,
    ) -> Outcome<Option<Added>> {
        let (request, generation_before) = (injector.lab().request(write), Cell::new(None));
        let generation = |object: &Value| object["metadata"]["generation"].as_i64();
        let add = |latest: Value| {
            generation_before.set(generation(&latest));
            self.entry.add_to(latest)
        };
        let stored = self.edit(injector, &request, "adds its", add).await?;
        let raised = stored.as_ref().is_some_and(|it| generation(it) != generation_before.get());
        injector.side_effects.raised_generation.set(raised);
        // A schema may prune the entry.
        let stored = stored.filter(|stored| self.entry.is_on(stored));
        injector.set_fired(stored.is_some());
        Ok(stored.map(|stored| Added { request, stored }))
    }

    /// Gives the controller time to remove the entry, and returns a violation if it does.
    async fn wait_for_removal(
        &self,
        injector: &Injector<'_, impl Run>,
        Added { request, stored }: &Added,
    ) -> Outcome<Option<Violation>> {
        injector.run.wait_for_reaction().await?;
        let (kind, added_at) = (text(&stored["kind"]), version_of(stored).parse::<u64>()?);
        let revisions = injector.lab().history(|history| history.revisions()).into_iter();
        let mut later = revisions.filter(|it| {
            it.object["metadata"]["uid"] == stored["metadata"]["uid"]
                && it.object["kind"] == kind
                && it.version > added_at
        });
        let removal = later.find(|it| match it.gone {
            true => self.entry == Entry::Finalizer,
            false => !self.entry.is_on(&it.object),
        });
        let Some(removal) = removal.filter(|it| matches!(it.author, Author::Program(_))) else {
            return Ok(None);
        };
        injector.side_effects.entry_was_dropped.set(true);
        let (object, entry) = (format!("{kind} {}", request.name), self.entry.name());
        let message =
            format!("The controller's write removed someone else's {entry} from {object}.");
        let path = self.entry.pointer()[1..].replace('/', ".");
        let difference = Difference { object, path, wanted: Some(RIVAL.into()), found: None };
        let violation = Violation::in_object(Code::EntryLost, kind, vec![difference], message);
        Ok(Some(violation.at(removal.event)))
    }

    /// Removes the entry again, so that the test can go on as it does with no fault.
    async fn take_back(&self, injector: &Injector<'_, impl Run>, added: &Added) -> Outcome {
        let remove = |latest| self.entry.remove_from(latest);
        self.edit(injector, &added.request, "removes its", remove).await.map(drop)
    }

    /// Applies `change` as the rival, and returns the stored object. `None` if the object does not
    /// exist, or the server refuses the change.
    async fn edit(
        &self,
        injector: &Injector<'_, impl Run>,
        request: &Request,
        action: &str,
        change: impl Fn(Value) -> Value,
    ) -> Outcome<Option<Value>> {
        let is_status = self.entry == Entry::Condition && request.subresource == "status";
        let path = format!("{}{}", request.name, if is_status { "/status" } else { "" });
        let caption = format!("another client {action} {}", self.entry.name());
        let (client, resource) = injector.locate(request)?;
        let objects = client.objects(resource).as_other_client().with_caption(&caption);
        Ok(objects.edit(&path, &|latest| Ok(change(latest.clone()))).await.ok())
    }
}
