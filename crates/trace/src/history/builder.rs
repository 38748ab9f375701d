//! Builds a [`History`] from the events of a test run, by matching each write with its reply and
//! with what the test's own watch observed. A write by the program under test or by the *drill*
//! (the test script) *claims* the version in its reply, unless that version is known to be older
//! than the write. The parent module explains how the claims decide the author of a version.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    Author, Effect, Revision, Write,
    object::{Claim, Collection, ObjectHistory, metadata_field, version_of, was_removed},
};
use crate::{Event, EventId, EventKind, ObservedObject, PodAction, Reply, Verb, rows::request_at};

/// A write that has been sent to the server.
#[derive(Clone)]
struct SentWrite {
    request: EventId,
    collection: Collection,
    /// What the write does to the object: an eviction is a delete, and a binding an update.
    verb: Verb,
    /// Set for an eviction or a binding, whose reply does not show the Pod.
    pod: Option<PodRequest>,
    /// `None` for a create with `generateName`, or a delete of a collection.
    name: Option<String>,
    author: Author,
    /// The event at which the write left the proxy for the server.
    forwarded: EventId,
    /// The newest version that was known to exist when the write was sent. The write cannot have
    /// made this version or an older one.
    newest_known: u64,
}

#[derive(Clone)]
struct PodRequest {
    action: PodAction,
    namespace: String,
}

/// A write that the server has accepted. A delete of a collection gives one for each object.
struct AcceptedWrite {
    sent: SentWrite,
    reply: EventId,
    creates: bool,
    object: Arc<Value>,
}

/// An eviction or a binding that the server accepted, and whose Pod is not known yet.
struct UnmatchedPodWrite {
    sent: SentWrite,
    reply: EventId,
}

/// Every known version of every object, and the writes of the program under test.
#[derive(Default)]
pub struct History {
    events_read: usize,
    /// The newest version that is known to exist.
    newest_versions: HashMap<Collection, u64>,
    /// For each collection and namespace, the newest version that the test's own watch has
    /// observed.
    newest_observed: HashMap<(Collection, String), u64>,
    unanswered: HashMap<EventId, SentWrite>,
    /// The `forwarded` events of the unanswered writes, by collection and object name. Writes that
    /// a fault is holding are left out.
    in_flight: HashMap<(Collection, Option<String>), BTreeSet<EventId>>,
    /// The history of each object, by UID.
    objects: HashMap<String, ObjectHistory>,
    /// The accepted writes of the program under test, in the order of their replies.
    accepted: Vec<AcceptedWrite>,
    /// Evictions and bindings. Each is accepted once the events show its Pod.
    unmatched: Vec<UnmatchedPodWrite>,
}

pub fn collection_of(event: &EventKind) -> Option<Collection> {
    let (cluster, group, resource) = match event {
        EventKind::Request(it) => (&it.cluster, &it.group, &it.resource),
        EventKind::DrillWrite(it) => (&it.cluster, &it.group, &it.resource),
        EventKind::Observed(it) => (&it.cluster, &it.group, &it.resource),
        _ => return None,
    };
    Some(Collection { cluster: cluster.clone(), group: group.clone(), resource: resource.clone() })
}

/// Reading events.
impl History {
    pub fn of(events: &[Event]) -> Self {
        let mut history = Self::default();
        history.catch_up(events);
        history
    }

    /// Leaves out the events before `up_to` that have not been read yet.
    pub fn skip_to(&mut self, up_to: EventId) {
        self.events_read = up_to;
    }

    /// Reads what has been added to `events` since the last call.
    pub fn catch_up(&mut self, events: &[Event]) {
        for (id, Event { kind: event, .. }) in events.iter().enumerate().skip(self.events_read) {
            let collection_at = |id: EventId| collection_of(&events.get(id)?.kind);
            match event {
                EventKind::Request(_) | EventKind::DrillWrite(_) => {
                    self.on_write_sent(events, id, id)
                }
                EventKind::Forwarded { request } => self.on_write_sent(events, *request, id),
                EventKind::FaultFired { request, .. } => self.remove_from_in_flight(*request),
                // A scored exercise tests its requirements concurrently, and records them one after
                // another. So the versions in the events that follow may be older.
                EventKind::RequirementResult(_) => self.newest_versions.clear(),
                EventKind::Reply(reply) => {
                    self.on_reply(id, reply);
                    self.note_version(collection_at(reply.request), reply.version.parse().ok());
                }
                EventKind::Delivered { watch, version, .. } => {
                    self.note_version(collection_at(*watch), version.parse().ok());
                }
                EventKind::Observed(observed) => self.on_observed(id, event, observed),
                _ => {}
            }
            if matches!(event, EventKind::Reply(_) | EventKind::Observed(_)) {
                self.match_pods();
            }
        }
        self.events_read = events.len();
    }

    fn on_observed(&mut self, id: EventId, event: &EventKind, observed: &ObservedObject) {
        let object = Arc::new(observed.object.clone());
        let Some((collection, version)) = collection_of(event).zip(version_of(&object)) else {
            return;
        };
        self.object_history(&collection, &object).add(id, &object, observed.gone, None);
        let namespace = metadata_field(&object, "namespace").to_owned();
        let newest = self.newest_observed.entry((collection.clone(), namespace)).or_default();
        *newest = version.max(*newest);
        self.note_version(Some(collection), Some(version));
    }

    fn note_version(&mut self, collection: Option<Collection>, version: Option<u64>) {
        if let Some((collection, version)) = collection.zip(version) {
            let newest_known = self.newest_versions.entry(collection).or_default();
            *newest_known = version.max(*newest_known);
        }
    }

    fn object_history(&mut self, collection: &Collection, object: &Value) -> &mut ObjectHistory {
        self.objects
            .entry(metadata_field(object, "uid").to_owned())
            .or_insert_with(|| ObjectHistory::new(collection))
    }

    fn on_write_sent(&mut self, events: &[Event], write: EventId, forwarded: EventId) {
        let Some(Event { kind: event, .. }) = events.get(write) else { return };
        let (verb, name, author) = match event {
            EventKind::Request(it) if it.writes() => {
                (it.verb, &it.name, Author::Program(it.who.clone()))
            }
            EventKind::DrillWrite(it) => (it.verb, &it.name, Author::Drill),
            _ => return,
        };
        let Some(mut collection) = collection_of(event).filter(|_| verb.writes()) else { return };
        let request = request_at(events, write);
        let pod = request.and_then(|it| {
            Some(PodRequest { action: it.pod_action()?, namespace: it.namespace.clone() })
        });
        let verb = pod.as_ref().map_or(verb, |pod| match pod.action {
            PodAction::Eviction => Verb::Delete,
            PodAction::Binding => Verb::Update,
        });
        if pod.is_some() {
            collection.resource = "pods".into();
        }
        let known = self.newest_versions.get(&collection).copied();
        let body = request.and_then(|request| request.body.as_ref());
        let newest_known = known.max(body.and_then(version_of)).unwrap_or_default();
        // The proxy records a `generateName` prefix with an ellipsis at its end.
        let name = (!name.is_empty() && !name.ends_with('…')).then(|| name.clone());
        let sent = SentWrite {
            request: write,
            collection,
            verb,
            pod,
            name,
            author,
            forwarded,
            newest_known,
        };
        self.in_flight
            .entry((sent.collection.clone(), sent.name.clone()))
            .or_default()
            .insert(forwarded);
        self.unanswered.insert(write, sent);
    }

    fn remove_from_in_flight(&mut self, write: EventId) {
        if let Some(SentWrite { collection, name, forwarded, .. }) = self.unanswered.get(&write) {
            self.in_flight.entry((collection.clone(), name.clone())).or_default().remove(forwarded);
        }
    }

    fn on_reply(&mut self, id: EventId, reply: &Reply) {
        self.remove_from_in_flight(reply.request);
        let Some(sent) = self.unanswered.remove(&reply.request) else { return };
        if sent.pod.is_some() {
            let accepted = UnmatchedPodWrite { sent, reply: id };
            return self.unmatched.extend(reply.succeeded().then_some(accepted));
        }
        let objects = match (&reply.object, sent.verb) {
            (Some(list), Verb::DeleteCollection) => {
                list["items"].as_array().map_or(&[][..], |it| it)
            }
            (object, _) => object.as_slice(),
        };
        for object in objects.iter().cloned().map(Arc::new) {
            let creates = reply.status == 201;
            self.accept(AcceptedWrite { sent: sent.clone(), reply: id, creates, object });
        }
    }

    fn accept(&mut self, write: AcceptedWrite) {
        let AcceptedWrite { ref sent, reply, creates, ref object } = write;
        let (author, deletes) = (sent.author.clone(), sent.verb.deletes());
        let claim =
            Claim { write: sent.request, author, creates, deletes, forwarded: sent.forwarded };
        let history = self.object_history(&sent.collection, object);
        if was_removed(object, deletes) {
            history.add_removal(claim);
        } else {
            let is_new = creates || version_of(object) > Some(sent.newest_known);
            history.add(reply, object, false, is_new.then_some(claim));
        }
        self.note_version(Some(sent.collection.clone()), version_of(object));
        if sent.author != Author::Drill {
            self.accepted.push(write);
        }
    }

    fn match_pods(&mut self) {
        for UnmatchedPodWrite { sent, reply } in std::mem::take(&mut self.unmatched) {
            match self.pod_after(&sent) {
                Some(object) => self.accept(AcceptedWrite { sent, reply, creates: false, object }),
                None => self.unmatched.push(UnmatchedPodWrite { sent, reply }),
            }
        }
    }

    /// What a plain delete or update of the Pod would have returned, if that is known yet. If
    /// several Pods have had the name, this picks the newest one known when the request was sent,
    /// or the next one if that had already been removed.
    fn pod_after(&self, sent: &SentWrite) -> Option<Arc<Value>> {
        let (PodRequest { action, namespace }, name) = (sent.pod.as_ref()?, sent.name.as_ref()?);
        let mut pods = Vec::from_iter(
            self.objects
                .iter()
                .filter(|(_, history)| history.is_named(&sent.collection, namespace, name)),
        );
        pods.sort_by_key(|(_, history)| history.first_version());
        let latest_pod = pods.iter().rposition(|(_, history)| history.seen_before(sent.forwarded));
        let mut candidates = pods.into_iter().skip(latest_pod.unwrap_or(0));
        let (uid, history) =
            candidates.find(|(_, history)| !history.removed_before(sent.forwarded))?;
        match action {
            PodAction::Eviction => {
                Some(json!({ "kind": "Status", "details": { "name": name, "uid": uid } }).into())
            }
            PodAction::Binding => history.first_where(|pod| pod["spec"]["nodeName"].is_string()),
        }
    }
}

/// Queries.
impl History {
    /// How many writes of the program the server has accepted.
    pub fn accepted_writes(&self) -> usize {
        self.accepted.len()
    }

    /// Whether the server has yet to answer a write that was forwarded to it before `event`.
    pub fn awaits_reply_to_write_before(&self, event: EventId) -> bool {
        self.in_flight.values().filter_map(BTreeSet::first).any(|forwarded| *forwarded < event)
    }

    /// The accepted writes in the range `which`. They are numbered from 0, in the order of their
    /// replies.
    pub fn writes(&self, which: Range<usize>) -> impl Iterator<Item = Write> {
        self.accepted[which].iter().map(|write| self.write(write))
    }

    /// The number of the first write, from `first` on, that is not *settled*. A write is settled
    /// once no later event can change its effect or its `before` object.
    pub fn settled_up_to(&self, first: usize) -> usize {
        let is_settled = |AcceptedWrite { sent, object, reply, .. }: &&AcceptedWrite| {
            // Another write that was in flight at the time of the reply may still claim this
            // version or an earlier one.
            let has_concurrent_write =
                [None, Some(metadata_field(object, "name").to_owned())].into_iter().any(|name| {
                    let writes = self.in_flight.get(&(sent.collection.clone(), name));
                    writes.and_then(BTreeSet::first).is_some_and(|forwarded| forwarded < reply)
                });
            let seen = self
                .newest_observed
                .get(&(sent.collection.clone(), metadata_field(object, "namespace").to_owned()));
            !has_concurrent_write && seen.is_none_or(|it| Some(*it) >= version_of(object))
        };
        first + self.accepted[first..].iter().take_while(is_settled).count()
    }

    fn write(&self, AcceptedWrite { sent, creates, object, .. }: &AcceptedWrite) -> Write {
        let uid = metadata_field(object, "uid");
        // A delete may be answered with a `Status`, which has no version. Such a delete is ordered
        // after all known versions.
        let version = version_of(object).unwrap_or(u64::MAX);
        let history = &self.objects[uid];
        let made_version =
            history.writer_of(version).is_some_and(|claim| claim.write == sent.request);
        let effect = effect(sent, *creates, object, made_version);
        let Collection { cluster, group, resource } = sent.collection.clone();
        Write {
            request: sent.request,
            who: if let Author::Program(who) = &sent.author { who.clone() } else { String::new() },
            cluster,
            group,
            resource,
            name: metadata_field(object, "name").to_owned(),
            uid: uid.to_owned(),
            effect,
            before: history.before(sent.request, version).filter(|_| !creates),
            after: (effect != Effect::Deleted).then(|| object.clone()),
        }
    }

    /// Predicts the effect of the write that `reply` answers, before `reply` has been recorded.
    pub fn predict_effect(&self, reply: &Reply) -> Option<Effect> {
        let (sent, object) = self.unanswered.get(&reply.request).zip(reply.object.as_ref())?;
        if sent.pod.is_some() {
            return Some(effect(sent, false, object, true));
        }
        let version = version_of(object).unwrap_or_default();
        let history = self.objects.get(metadata_field(object, "uid"));
        let is_unclaimed = history.and_then(|it| it.writer_of(version)).is_none();
        Some(effect(sent, reply.status == 201, object, version > sent.newest_known && is_unclaimed))
    }

    /// Every known version of every object, in the order in which each cluster stored them. A
    /// removal is included only if the test's own watch saw it.
    pub fn revisions(&self) -> Vec<Revision> {
        let mut all: Vec<Revision> =
            self.objects.values().flat_map(ObjectHistory::revisions).collect();
        all.sort_by(|a, b| (&a.cluster, a.version).cmp(&(&b.cluster, b.version)));
        all
    }
}

fn effect(sent: &SentWrite, creates: bool, returned: &Value, made_that_version: bool) -> Effect {
    if sent.verb.deletes() {
        Effect::Deleted
    } else if creates {
        Effect::Created
    } else if made_that_version || was_removed(returned, false) {
        Effect::Changed
    } else {
        Effect::Nothing
    }
}
