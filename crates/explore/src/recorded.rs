//! A recorded run of a controller with no fault, indexed so that faults can be derived from it.
//!
//! The run follows a workload, a script of steps that plays the cluster's user. Derived faults are
//! saved in plans and injected into later runs, so each request gets a selector that finds it
//! again.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    rc::Rc,
};

use serde_json::Value;
use trace::{
    Event, EventId, EventKind, Request, Verb,
    history::{Effect, History, Write},
};

use crate::{
    selector::{NAMESPACE, RequestSelector},
    state::ClusterState,
};

/// Whether a resource holds Events, Leases and the like, which are no part of what a controller
/// is meant to achieve. Requests for them get no faults, and their objects are not compared.
pub fn is_bookkeeping(group: &str, plural: &str) -> bool {
    match group {
        "" | "events.k8s.io" => plural == "events",
        "coordination.k8s.io" => plural == "leases",
        // The server makes one for each Service.
        "networking.k8s.io" => plural == "ipaddresses",
        "apiextensions.k8s.io" | "authentication.k8s.io" | "authorization.k8s.io" => true,
        "kopf.dev" | "zalando.org" => matches!(plural, "kopfpeerings" | "clusterkopfpeerings"),
        _ => false,
    }
}

/// The controller's requests about the objects that it manages, and the watch events that it got.
pub struct Traffic {
    pub requests: Vec<(EventId, Request)>,
    /// The writes that changed something, by the id of the request.
    pub writes: HashMap<EventId, Write>,
    /// Each watch event, and the request that opened its watch.
    deliveries: Vec<(EventId, EventId)>,
}

impl Traffic {
    pub fn of(events: &[Event]) -> Self {
        Self::filtered(events, &History::of(events), |_, _| true)
    }

    /// Only the requests and watch events for which `keep` is true.
    pub(crate) fn filtered(
        events: &[Event],
        history: &History,
        keep: impl Fn(EventId, &EventKind) -> bool,
    ) -> Self {
        let (mut requests, mut deliveries) = (Vec::new(), Vec::new());
        for (id, event) in events.iter().enumerate().filter(|(id, event)| keep(*id, &event.kind)) {
            match &event.kind {
                EventKind::Request(request) if is_about_managed_objects(request) => {
                    requests.push((id, request.clone()));
                }
                EventKind::Delivered { watch, kind, .. } if kind != "BOOKMARK" => {
                    deliveries.push((id, *watch));
                }
                _ => {}
            }
        }
        let writes = history.writes(0..history.accepted_writes());
        let writes = writes
            .filter(|it| it.effect != Effect::Nothing && !is_bookkeeping(&it.group, &it.resource));
        Self { requests, writes: writes.map(|write| (write.request, write)).collect(), deliveries }
    }
}

fn is_about_managed_objects(request: &Request) -> bool {
    request.verb != Verb::Other
        && !request.dry_run
        && !is_bookkeeping(&request.group, &request.resource)
}

/// One step of a workload, or the controller's start before the first step.
pub struct RecordedStep {
    /// `None` for the start.
    pub number: Option<u32>,
    pub events: Range<EventId>,
    /// The cluster at the end of the step.
    pub state: Rc<ClusterState>,
    /// The manifests that the step applied.
    pub applied: Vec<Value>,
    /// The changes that the workload can make while a write is in flight.
    pub concurrent_changes: Vec<NamedChange>,
}

impl RecordedStep {
    /// The controller's start, in which the workload does nothing.
    pub fn start(events: Range<EventId>, state: Rc<ClusterState>) -> Self {
        Self { number: None, events, state, applied: Vec::new(), concurrent_changes: Vec::new() }
    }
}

/// A change that [`crate::Run::make_change`] knows by its title.
pub struct NamedChange {
    pub title: &'static str,
    /// The change races only with writes to this resource. `None` means every resource.
    pub resource: Option<&'static str>,
    /// The same for the verb.
    pub verb: Option<Verb>,
    pub refuses_the_write: bool,
}

pub struct FaultFreeRun<'a> {
    pub traffic: &'a Traffic,
    /// The start, and then each step.
    pub steps: Vec<RecordedStep>,
    /// The names and label selectors that recur in every run, and so can be part of a plan.
    pub stable_names: &'a HashSet<String>,
    /// The name prefix of this run's objects, if several runs share one controller process.
    pub key: Option<&'a str>,
}

impl FaultFreeRun<'_> {
    /// The watches that the controller opened when it started.
    pub fn initial_watches(&self) -> Vec<RequestSelector> {
        self.caches(0, |request| request.verb == Verb::Watch)
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.steps[0].state.namespace
    }

    fn requests_in(&self, step: usize) -> impl Iterator<Item = &(EventId, Request)> {
        self.traffic.requests.iter().filter(move |(id, _)| self.steps[step].events.contains(id))
    }

    /// Selects the collection that `request` lists or watches.
    fn collection_of(&self, request: &Request) -> RequestSelector {
        let portable = |text: &str| text.replace(self.namespace(), NAMESPACE);
        // The label selector is part of the selection only if the controller uses one on this
        // resource.
        let uses_selectors = (self.traffic.requests.iter())
            .any(|(_, other)| other.resource == request.resource && !other.selector.is_empty());
        RequestSelector {
            resource: RequestSelector::resource_of(request),
            namespace: Some(portable(&request.namespace)).filter(|it| !it.is_empty()),
            selector: Some(portable(&request.selector))
                .filter(|it| uses_selectors && self.stable_names.contains(it)),
            cluster: Some(request.cluster.clone()).filter(|it| it != trace::HOST),
            ..RequestSelector::default()
        }
    }

    /// The distinct collections of the requests in a step for which `keep` is true.
    fn caches(&self, step: usize, keep: impl Fn(&Request) -> bool) -> Vec<RequestSelector> {
        let mut caches = Vec::new();
        for (_, request) in self.requests_in(step).filter(|(_, request)| keep(request)) {
            let collection = self.collection_of(request);
            if !caches.contains(&collection) {
                caches.push(collection);
            }
        }
        caches
    }

    /// A selector that finds the request `id` in another run: by its position among the similar
    /// requests of the step, or among those of them that have this `effect`.
    fn selector_for(
        &self,
        step: usize,
        (id, request): &(EventId, Request),
        effect: Option<Effect>,
    ) -> RequestSelector {
        let name = Some(request.name.clone());
        let name = name.filter(|it| !it.is_empty() && self.stable_names.contains(it));
        // The effect replaces the verb, so a saved plan still fires when a create becomes an apply.
        let verb = effect.is_none().then_some(request.verb);
        let mut selector = RequestSelector { verb, name, effect, ..self.collection_of(request) };
        selector.selector.take_if(|_| !matches!(request.verb, Verb::List | Verb::Watch));
        let filter = selector.filter(self.namespace());
        let counts = |(other, request): &&(EventId, Request)| {
            let has_the_effect =
                effect.is_none() || self.traffic.writes.get(other).map(|it| it.effect) == effect;
            other <= id && has_the_effect && filter.matches(request)
        };
        RequestSelector { nth: Some(self.requests_in(step).filter(counts).count()), ..selector }
    }

    pub(crate) fn step(&self, index: usize) -> Step<'_> {
        let sent = |recorded @ (id, request): &'_ (EventId, Request)| {
            let write = self.traffic.writes.get(id).map(|write| SentWrite {
                selector_by_effect: self.selector_for(index, recorded, Some(write.effect)),
                generates_name: write.effect == Effect::Created
                    && !self.stable_names.contains(&request.name),
                write: write.clone(),
            });
            let selector = self.selector_for(index, recorded, None);
            SentRequest { id: *id, request: request.clone(), selector, write }
        };
        let watches = self.traffic.requests.iter().filter(|(_, it)| it.verb == Verb::Watch);
        let watches: HashMap<_, _> = watches.map(|(id, it)| (id, self.collection_of(it))).collect();
        let deliveries = (self.traffic.deliveries.iter())
            .filter(|(id, _)| self.steps[index].events.contains(id))
            .filter_map(|(id, watch)| {
                Some(Delivery { id: *id, watch: watches.get(watch)?.clone() })
            });
        Step {
            run: self,
            index,
            requests: self.requests_in(index).map(sent).collect(),
            deliveries: deliveries.collect(),
        }
    }
}

/// One step of a fault-free run, as each kind of fault reads it to find where it applies.
pub struct Step<'a> {
    pub run: &'a FaultFreeRun<'a>,
    /// The step's position in `run.steps`. 0 is the controller's start.
    pub index: usize,
    pub requests: Vec<SentRequest>,
    pub deliveries: Vec<Delivery>,
}

pub struct SentRequest {
    pub id: EventId,
    pub request: Request,
    /// Selects this request in another run, by its verb and its occurrence.
    pub selector: RequestSelector,
    /// Present if the request changed something.
    pub write: Option<SentWrite>,
}

pub struct SentWrite {
    pub write: Write,
    /// Selects the write by its effect. The effect is known only from the reply, so only a fault on
    /// the reply can use this.
    pub selector_by_effect: RequestSelector,
    /// The write created an object whose name differs from run to run, so repeating the write would
    /// create a second object.
    pub generates_name: bool,
}

/// An event that one of the controller's watches was sent.
pub struct Delivery {
    pub id: EventId,
    pub watch: RequestSelector,
}

impl Step<'_> {
    pub fn recorded(&self) -> &RecordedStep {
        &self.run.steps[self.index]
    }

    pub fn is_start(&self) -> bool {
        self.index == 0
    }

    /// The requests that changed something.
    pub fn writes(&self) -> impl Iterator<Item = (&SentRequest, &SentWrite)> {
        self.requests.iter().filter_map(|sent| Some((sent, sent.write.as_ref()?)))
    }

    /// Of each group of similar requests, such as the creates of Pods: the first two and the last.
    /// Watches are left out.
    pub fn sample(&self) -> impl Iterator<Item = &SentRequest> {
        self.requests.iter().filter(|sent| {
            let is_similar = |other: &SentRequest| other.selector.every() == sent.selector.every();
            let is_last = !self.requests.iter().any(|it| it.id > sent.id && is_similar(it));
            sent.request.verb != Verb::Watch && (sent.selector.nth <= Some(2) || is_last)
        })
    }

    /// The lists that the controller would send if it restarted after this step: those of its
    /// start, and those of the watches that it opened later. Only requests that pass `keep` count.
    pub fn lists_after_restart(&self, keep: impl Fn(&Request) -> bool) -> Vec<RequestSelector> {
        let mut lists = self.run.caches(0, &keep);
        for step in 1..=self.index {
            let watches = self.run.caches(step, |request| request.verb == Verb::Watch);
            lists
                .extend(self.run.caches(step, &keep).into_iter().filter(|it| watches.contains(it)));
        }
        lists
    }
}
