//! Questions about what has happened so far. Positions in the history are [`EventId`]s.

use std::{collections::HashMap, rc::Rc, time::Duration};

use proxy::Filter;
use serde_json::Value;
use trace::{Event, EventId, Mark, Reply, Request, Verb, What};

use super::{Lab, Subject, typed};

/// What an accepted write did. PUT, every kind of patch and server-side apply look the same here,
/// and a write that the server refused does not appear at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Created,
    Changed,
    /// The object was like that already.
    Nothing,
    /// The delete was accepted. A finalizer may still keep the object for a while.
    Deleted,
}

/// One write by the probe that the server accepted.
#[derive(Clone, Debug)]
pub struct Write<K> {
    /// The request, which is what a finding should point at.
    pub request: EventId,
    pub who: String,
    /// The member that it went to, or [`trace::HOST`].
    pub cluster: String,
    pub name: String,
    pub uid: String,
    pub effect: Effect,
    /// The latest earlier version that the probe or the drill wrote.
    pub before: Option<K>,
    /// `None` if the write was a delete.
    pub after: Option<K>,
}

impl<K> Write<K> {
    /// The verb for a sentence about a write that did harm.
    pub fn did(&self) -> &'static str {
        if self.effect == Effect::Deleted { "deleted" } else { "changed" }
    }
}

/// Works out the effect of each write from the objects that the server returned.
#[derive(Default)]
pub struct Ledger {
    cursor: EventId,
    /// By UID: the newest version seen, and its resourceVersion.
    objects: HashMap<String, (u64, Rc<Value>)>,
    /// The probe's writes in the order of their replies, each with its resource.
    writes: Vec<(String, Write<Rc<Value>>)>,
}

impl Ledger {
    fn catch_up(&mut self, events: &[Event]) {
        for event in &events[self.cursor..] {
            if let What::Reply(reply @ Reply { object: Some(returned), .. }) = &event.what {
                let request = match &events[reply.request].what {
                    What::Request(request) if request.dry_run => continue,
                    What::Request(request) => Some(request),
                    _ => None,
                };
                match (request.map(|request| request.verb), &returned["items"]) {
                    (Some(Verb::DeleteCollection), Value::Array(items)) => {
                        items.iter().for_each(|item| self.enter(request, reply, item));
                    }
                    (Some(Verb::DeleteCollection), _) => {}
                    _ => self.enter(request, reply, returned),
                }
            }
        }
        self.cursor = events.len();
    }

    /// `request` is `None` for the drill's own writes.
    fn enter(&mut self, request: Option<&Request>, reply: &Reply, returned: &Value) {
        // Many deletes return a Status, which names the object in its details.
        let is_status = returned["kind"] == "Status";
        let about = &returned[if is_status { "details" } else { "metadata" }];
        let field = |name: &str| about[name].as_str().unwrap_or_default().to_owned();
        let (uid, version) = (field("uid"), field("resourceVersion").parse().unwrap_or(0));
        let known = self.objects.get(&uid).cloned();
        let object = Rc::new(returned.clone());
        if !is_status && known.as_ref().is_none_or(|(newest, _)| *newest < version) {
            self.objects.insert(uid.clone(), (version, object.clone()));
        }

        let Some(request) = request else { return };
        let effect = match &known {
            _ if request.verb.deletes() => Effect::Deleted,
            _ if reply.status == 201 => Effect::Created,
            Some((newest, _)) if *newest == version => Effect::Nothing,
            _ => Effect::Changed,
        };
        let earlier = |(newest, _): &(u64, _)| is_status || *newest <= version;
        let write = Write {
            request: reply.request,
            who: request.who.clone(),
            cluster: request.cluster.clone(),
            name: field("name"),
            uid,
            effect,
            before: known.filter(earlier).map(|(_, object)| object),
            after: (effect != Effect::Deleted).then_some(object),
        };
        self.writes.push((request.resource.clone(), write));
    }
}

impl Lab {
    /// The present position in the history.
    pub fn now(&self) -> EventId {
        self.recorder.next_id()
    }

    /// The time that the timeline shows for `event`.
    pub fn time_of(&self, event: EventId) -> Duration {
        self.recorder.read(|events| trace::time_in_scene(events, event))
    }

    /// The time from one event to another, or zero if they came the other way round.
    pub fn between(&self, first: EventId, second: EventId) -> Duration {
        self.recorder.read(|events| events[second].at().saturating_sub(events[first].at()))
    }

    /// The time that has passed since `event`.
    pub fn since(&self, event: EventId) -> Duration {
        let at = self.recorder.read(|events| events[event].at());
        self.recorder.now().saturating_sub(at)
    }

    /// The first event from `since` on that passes `test`.
    pub fn find(&self, since: EventId, test: impl Fn(&What) -> bool) -> Option<EventId> {
        self.recorder.read(|events| (since..events.len()).find(|id| test(&events[*id].what)))
    }

    /// Whatever `pick` takes from the events from `since` on.
    pub fn collect<T>(
        &self,
        since: EventId,
        pick: impl Fn(&What) -> Option<T>,
    ) -> Vec<(EventId, T)> {
        let picked = |events: &[Event], id: EventId| Some((id, pick(&events[id].what)?));
        self.recorder
            .read(|events| (since..events.len()).filter_map(|id| picked(events, id)).collect())
    }

    /// The marks with this word, from `since` on.
    pub fn marks(&self, since: EventId, word: &str) -> Vec<(EventId, Mark)> {
        self.collect(since, |what| match what {
            What::Mark(mark) if mark.word == word => Some(mark.clone()),
            _ => None,
        })
    }

    /// The probe's requests that match, from `since` on, whatever became of them.
    pub fn requests(&self, since: EventId, filter: &Filter) -> Vec<(EventId, Request)> {
        self.collect(since, |what| match what {
            What::Request(request) if filter.matches(request) => Some(request.clone()),
            _ => None,
        })
    }

    /// The reply to `request`, if there has been one.
    pub fn reply_to(&self, request: EventId) -> Option<(EventId, Reply)> {
        let id =
            self.find(request, |what| matches!(what, What::Reply(r) if r.request == request))?;
        self.recorder.read(|events| match &events[id].what {
            What::Reply(reply) => Some((id, reply.clone())),
            _ => None,
        })
    }

    /// The probe's accepted writes to objects of kind `K` that were sent from `since` on.
    pub fn writes<K: Subject>(&self, since: EventId) -> Vec<Write<K>> {
        let mut writes = self.next_writes::<K>(&mut 0);
        writes.retain(|write| write.request >= since);
        writes
    }

    /// The writes that `cursor` has not passed yet.
    pub(super) fn next_writes<K: Subject>(&self, cursor: &mut usize) -> Vec<Write<K>> {
        let mut ledger = self.ledger.borrow_mut();
        self.recorder.read(|events| ledger.catch_up(events));
        let new = &ledger.writes[std::mem::replace(cursor, ledger.writes.len())..];
        let typed = |object: &Option<Rc<Value>>| typed::<K>(object.as_ref()?).ok();
        let of_kind = new.iter().filter(|(resource, _)| *resource == K::plural(&()));
        of_kind
            .map(|(_, write)| Write {
                request: write.request,
                who: write.who.clone(),
                cluster: write.cluster.clone(),
                name: write.name.clone(),
                uid: write.uid.clone(),
                effect: write.effect,
                before: typed(&write.before),
                after: typed(&write.after),
            })
            .collect()
    }
}
