//! Reads events, and keeps what they show of each object and of each write.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    Author, Effect, Revision, Write,
    life::{Claim, Life, Store, text, version_of, was_removed},
};
use crate::{Event, EventId, PodAction, Reply, Verb, What, rows::request_at};

/// A write on its way to the server.
#[derive(Clone)]
struct Sent {
    store: Store,
    /// What it does to the object: an eviction is a delete, and a binding an update.
    verb: Verb,
    /// For an eviction or a binding, whose reply does not show the Pod.
    pod: Option<PodRequest>,
    /// `None` if the server is to choose the object, or its name.
    name: Option<String>,
    author: Author,
    forwarded: EventId,
    /// No version up to this one can be its work.
    horizon: u64,
}

#[derive(Clone)]
struct PodRequest {
    action: PodAction,
    namespace: String,
}

/// An eviction or a binding that the server accepted.
struct Unmatched {
    request: EventId,
    reply: EventId,
    sent: Sent,
}

/// One object in the reply to a write of the program's.
struct Answer {
    request: EventId,
    reply: EventId,
    sent: Sent,
    creates: bool,
    object: Arc<Value>,
}

#[derive(Default)]
pub struct History {
    read: usize,
    /// The newest version that is known to exist.
    horizons: HashMap<Store, u64>,
    /// By namespace, the newest version that the lab's own watch has been sent.
    seen: HashMap<(Store, String), u64>,
    unanswered: HashMap<EventId, Sent>,
    /// When each of those was forwarded, by the name that it gives, unless a fault holds it back.
    under_way: HashMap<(Store, Option<String>), BTreeSet<EventId>>,
    /// By UID.
    lives: HashMap<String, Life>,
    answers: Vec<Answer>,
    /// They become answers as soon as the events show their Pods.
    unmatched: Vec<Unmatched>,
}

pub fn store_of(what: &What) -> Option<Store> {
    let (cluster, group, resource) = match what {
        What::Request(it) => (&it.cluster, &it.group, &it.resource),
        What::Change(it) => (&it.cluster, &it.group, &it.resource),
        What::Seen(it) => (&it.cluster, &it.group, &it.resource),
        _ => return None,
    };
    Some(Store { cluster: cluster.clone(), group: group.clone(), resource: resource.clone() })
}

/// Taking in events.
impl History {
    pub fn of(events: &[Event]) -> Self {
        let mut history = Self::default();
        history.catch_up(events);
        history
    }

    /// Reads what has been added to `events` since the last call.
    pub fn catch_up(&mut self, events: &[Event]) {
        for (id, Event { what, .. }) in events.iter().enumerate().skip(self.read) {
            let store_at = |id: EventId| store_of(&events.get(id)?.what);
            match what {
                What::Request(_) | What::Change(_) => self.send(events, id, id),
                What::Forwarded { request } => self.send(events, *request, id),
                What::Fault { request, .. } => self.halt(*request),
                // The next trial may have run beside this one, so its versions may be older.
                What::Promise(_) => self.horizons.clear(),
                What::Reply(reply) => {
                    self.answer(id, reply);
                    self.learn(store_at(reply.request), reply.version.parse().ok());
                }
                What::Delivered { watch, version, .. } => {
                    self.learn(store_at(*watch), version.parse().ok());
                }
                What::Seen(seen) => {
                    let (store, version) = (store_of(what), version_of(&seen.object));
                    let Some((store, version)) = store.zip(version) else { continue };
                    self.life(&store, &seen.object).add(
                        id,
                        &seen.object.clone().into(),
                        seen.gone,
                        None,
                    );
                    let place = (store.clone(), text(&seen.object, "namespace").to_owned());
                    let newest = self.seen.entry(place).or_default();
                    *newest = version.max(*newest);
                    self.learn(Some(store), Some(version));
                }
                _ => {}
            }
            if matches!(what, What::Reply(_) | What::Seen(_)) {
                self.match_pods();
            }
        }
        self.read = events.len();
    }

    fn learn(&mut self, store: Option<Store>, version: Option<u64>) {
        if let Some((store, version)) = store.zip(version) {
            let horizon = self.horizons.entry(store).or_default();
            *horizon = version.max(*horizon);
        }
    }

    fn life(&mut self, store: &Store, object: &Value) -> &mut Life {
        self.lives.entry(text(object, "uid").to_owned()).or_insert_with(|| Life::within(store))
    }

    fn send(&mut self, events: &[Event], write: EventId, forwarded: EventId) {
        let Some(Event { what, .. }) = events.get(write) else { return };
        let (verb, name, author) = match what {
            What::Request(it) if it.writes() => {
                (it.verb, &it.name, Author::Program(it.who.clone()))
            }
            What::Change(it) => (it.verb, &it.name, Author::Drill),
            _ => return,
        };
        let Some(mut store) = store_of(what).filter(|_| verb.writes()) else { return };
        let request = request_at(events, write);
        let pod = request.and_then(|it| {
            Some(PodRequest { action: it.pod_action()?, namespace: it.namespace.clone() })
        });
        let verb = pod.as_ref().map_or(verb, |pod| match pod.action {
            PodAction::Eviction => Verb::Delete,
            PodAction::Binding => Verb::Update,
        });
        if pod.is_some() {
            store.resource = "pods".into();
        }
        let known = self.horizons.get(&store).copied();
        let body = request.and_then(|request| request.body.as_ref());
        let horizon = known.max(body.and_then(version_of)).unwrap_or_default();
        let name = (!name.is_empty() && !name.ends_with('…')).then(|| name.clone());
        let sent = Sent { store, verb, pod, name, author, forwarded, horizon };
        self.under_way
            .entry((sent.store.clone(), sent.name.clone()))
            .or_default()
            .insert(forwarded);
        self.unanswered.insert(write, sent);
    }

    fn halt(&mut self, write: EventId) {
        if let Some(Sent { store, name, forwarded, .. }) = self.unanswered.get(&write) {
            self.under_way.entry((store.clone(), name.clone())).or_default().remove(forwarded);
        }
    }

    fn answer(&mut self, id: EventId, reply: &Reply) {
        self.halt(reply.request);
        let Some(sent) = self.unanswered.remove(&reply.request) else { return };
        if sent.pod.is_some() {
            let accepted = Unmatched { request: reply.request, reply: id, sent };
            return self.unmatched.extend(reply.succeeded().then_some(accepted));
        }
        let objects = match (&reply.object, sent.verb) {
            (Some(list), Verb::DeleteCollection) => {
                list["items"].as_array().map_or(&[][..], |it| it)
            }
            (object, _) => object.as_slice(),
        };
        for object in objects.iter().cloned().map(Arc::new) {
            let (request, sent, creates) = (reply.request, sent.clone(), reply.status == 201);
            self.accept(Answer { request, reply: id, sent, creates, object });
        }
    }

    fn accept(&mut self, answer: Answer) {
        let Answer { request, reply, ref sent, creates, ref object } = answer;
        let (author, forwarded, deletes) =
            (sent.author.clone(), sent.forwarded, sent.verb.deletes());
        let claim = Claim { write: request, author, creates, deletes, forwarded };
        if was_removed(object, deletes) {
            self.life(&sent.store, object).end(claim);
        } else {
            let is_new = creates || version_of(object) > Some(sent.horizon);
            self.life(&sent.store, object).add(reply, object, false, is_new.then_some(claim));
        }
        self.learn(Some(sent.store.clone()), version_of(object));
        if sent.author != Author::Drill {
            self.answers.push(answer);
        }
    }

    fn match_pods(&mut self) {
        for Unmatched { request, reply, sent } in std::mem::take(&mut self.unmatched) {
            match self.pod_after(&sent) {
                Some(object) => {
                    self.accept(Answer { request, reply, sent, creates: false, object })
                }
                None => self.unmatched.push(Unmatched { request, reply, sent }),
            }
        }
    }

    /// What a plain delete or update of the Pod would have returned, if that is known yet. Of
    /// several Pods with its name, it is the newest that was known when the request was sent, or
    /// if that had gone, the next.
    fn pod_after(&self, sent: &Sent) -> Option<Arc<Value>> {
        let (PodRequest { action, namespace }, name) = (sent.pod.as_ref()?, sent.name.as_ref()?);
        let mut pods = Vec::from_iter(
            self.lives.iter().filter(|(_, life)| life.is_named(&sent.store, namespace, name)),
        );
        pods.sort_by_key(|(_, life)| life.first_version());
        let newest_known = pods.iter().rposition(|(_, life)| life.began_before(sent.forwarded));
        let mut candidates = pods.into_iter().skip(newest_known.unwrap_or(0));
        let (uid, life) = candidates.find(|(_, life)| !life.ended_before(sent.forwarded))?;
        match action {
            PodAction::Eviction => {
                Some(json!({ "kind": "Status", "details": { "name": name, "uid": uid } }).into())
            }
            PodAction::Binding => life.first_where(|pod| pod["spec"]["nodeName"].is_string()),
        }
    }
}

/// Asking about them.
impl History {
    /// How many writes of the program the server has accepted.
    pub fn accepted(&self) -> usize {
        self.answers.len()
    }

    /// Some of those writes, which count from 0 in the order of their replies.
    pub fn writes(&self, which: Range<usize>) -> impl Iterator<Item = Write> {
        self.answers[which].iter().map(|answer| self.write(answer))
    }

    /// The first write, from `first` on, about which a later event may still tell us more.
    pub fn settled_up_to(&self, first: usize) -> usize {
        let is_settled = |Answer { sent, object, reply, .. }: &&Answer| {
            // A write that was under way at the reply may yet claim this version or an earlier one.
            let has_rival = [None, Some(text(object, "name").to_owned())].into_iter().any(|name| {
                let writes = self.under_way.get(&(sent.store.clone(), name));
                writes.and_then(BTreeSet::first).is_some_and(|forwarded| forwarded < reply)
            });
            let seen = self.seen.get(&(sent.store.clone(), text(object, "namespace").to_owned()));
            !has_rival && seen.is_none_or(|it| Some(*it) >= version_of(object))
        };
        first + self.answers[first..].iter().take_while(is_settled).count()
    }

    fn write(&self, Answer { request, sent, creates, object, .. }: &Answer) -> Write {
        let (uid, version) = (text(object, "uid"), version_of(object).unwrap_or(u64::MAX));
        let life = &self.lives[uid];
        let is_maker = life.maker(version).is_some_and(|claim| claim.write == *request);
        let effect = effect(sent, *creates, object, is_maker);
        let Store { cluster, group, resource } = sent.store.clone();
        Write {
            request: *request,
            who: if let Author::Program(who) = &sent.author { who.clone() } else { String::new() },
            cluster,
            group,
            resource,
            name: text(object, "name").to_owned(),
            uid: uid.to_owned(),
            effect,
            before: life.before(*request, version).filter(|_| !creates),
            after: (effect != Effect::Deleted).then(|| object.clone()),
        }
    }

    /// The effect of the write that `reply` is about to answer, as far as can be told yet.
    pub fn foresee(&self, reply: &Reply) -> Option<Effect> {
        let (sent, object) = self.unanswered.get(&reply.request).zip(reply.object.as_ref())?;
        if sent.pod.is_some() {
            return Some(effect(sent, false, object, true));
        }
        let version = version_of(object).unwrap_or_default();
        let claimed = self.lives.get(text(object, "uid")).and_then(|life| life.maker(version));
        Some(effect(sent, reply.status == 201, object, version > sent.horizon && claimed.is_none()))
    }

    /// Every known version of every object, in the order in which each cluster stored them. A
    /// removal is among them only if the lab's own watch saw it.
    pub fn revisions(&self) -> Vec<Revision> {
        let mut all: Vec<Revision> = self.lives.values().flat_map(Life::revisions).collect();
        all.sort_by(|a, b| (&a.cluster, a.version).cmp(&(&b.cluster, b.version)));
        all
    }
}

fn effect(sent: &Sent, creates: bool, returned: &Value, made_that_version: bool) -> Effect {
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
