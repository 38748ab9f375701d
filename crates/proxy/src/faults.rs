//! The faults that are in force, and which requests they apply to.

use std::{
    ops::Range,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::sync::watch;
use trace::{EventId, Recorder, Request, Verb, What};

/// A set of requests. It starts wide, and each method narrows it.
#[derive(Clone)]
pub struct Filter(Arc<dyn Fn(&Request) -> bool + Send + Sync>);

impl Filter {
    pub fn all() -> Self {
        Self(Arc::new(|_| true))
    }

    /// The requests about a resource, given by its plural.
    pub fn resource(plural: &str) -> Self {
        let plural = plural.to_owned();
        Self::all().and(move |request| request.resource == plural)
    }

    pub fn and(self, test: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |request| self.matches(request) && test(request)))
    }

    pub fn verb(self, verb: Verb) -> Self {
        self.and(move |request| request.verb == verb)
    }

    /// The start of a list, be it paged, single or streaming.
    pub fn lists(self) -> Self {
        self.and(Request::starts_list)
    }

    /// Every verb that can change something.
    pub fn writes(self) -> Self {
        self.and(|request| request.verb.writes() && !request.dry_run)
    }

    pub fn within(self, namespace: &str) -> Self {
        let namespace = namespace.to_owned();
        self.and(move |request| request.namespace == namespace)
    }

    pub fn named(self, name: &str) -> Self {
        let name = name.to_owned();
        self.and(move |request| request.name == name)
    }

    /// To one member, or to [`trace::HOST`].
    pub fn on(self, cluster: &str) -> Self {
        let cluster = cluster.to_owned();
        self.and(move |request| request.cluster == cluster)
    }

    /// From one replica of the probe.
    pub fn from(self, who: &str) -> Self {
        let who = who.to_owned();
        self.and(move |request| request.who == who)
    }

    pub fn matches(&self, request: &Request) -> bool {
        self.0(request)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Lets the server take its snapshot, then withholds the end of it: a single list's reply, a
    /// paged list's last page, or a streaming list's last object and closing bookmark.
    HoldList,
    /// Queues the events of a watch.
    HoldWatch,
    /// Parks a request, and forwards it when lifted, even if its sender has died since.
    Gate,
    /// Refuses a request without forwarding it.
    Fail(Refusal),
    /// Lets the server act, then breaks the connection in place of the reply.
    LoseReply,
    /// Lets the server act, and withholds the reply.
    HoldReply,
    /// Shortens the pages of a list that asks for pages, as a server may.
    ShortPages(usize),
    /// Lets no request through, then or later, and ends or silences the open watches.
    Unreachable(Outage),
}

/// How a server that cannot be reached looks to its clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// Every connection breaks at once.
    Refusing,
    /// Every connection stays open and says nothing, and breaks when the outage ends.
    Hanging,
}

/// A Status, as the API server would refuse with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub code: u16,
    pub reason: &'static str,
    pub message: &'static str,
}

/// One fault, in force from [`crate::Proxy::inject`] until [`crate::Proxy::lift`].
#[derive(Clone)]
pub struct Fault(Arc<Inner>);

struct Inner {
    id: usize,
    action: Action,
    filter: Filter,
    recorder: Recorder,
    /// Of the requests that match, counted from 0, those that it acts on.
    turns: Range<usize>,
    matched: AtomicUsize,
    hits: Mutex<Vec<EventId>>,
    lifted: watch::Sender<bool>,
}

impl Fault {
    pub fn action(&self) -> &Action {
        &self.0.action
    }

    pub(crate) fn filter(&self) -> &Filter {
        &self.0.filter
    }

    /// The requests on which it has taken effect. A watch counts once for each event held.
    pub fn hits(&self) -> Vec<EventId> {
        locked(&self.0.hits).clone()
    }

    pub(crate) fn fire(&self, request: EventId, text: String) {
        // Locked across both, so whoever is woken by the event finds the hit.
        let mut hits = locked(&self.0.hits);
        hits.push(request);
        self.0.recorder.record(What::Fault { fault: self.0.id, request, text });
    }

    fn applies_to(&self, request: &Request) -> bool {
        !*self.0.lifted.borrow() && self.0.filter.matches(request)
    }

    pub(crate) async fn lifted(&self) {
        // The sender is ours, so the channel cannot close.
        let _ = self.0.lifted.subscribe().wait_for(|lifted| *lifted).await;
    }
}

#[derive(Default)]
pub(crate) struct Faults(Mutex<Vec<Fault>>);

impl Faults {
    pub fn add(
        &self,
        action: Action,
        filter: Filter,
        turns: Range<usize>,
        recorder: &Recorder,
    ) -> Fault {
        let mut all = locked(&self.0);
        let fault = Fault(Arc::new(Inner {
            id: all.len(),
            action,
            filter,
            recorder: recorder.clone(),
            turns,
            matched: AtomicUsize::new(0),
            hits: Mutex::default(),
            lifted: watch::Sender::new(false),
        }));
        all.push(fault.clone());
        fault
    }

    /// The event comes first, so that whatever the release causes follows it in the trace.
    pub fn lift(&self, fault: &Fault, text: String) -> EventId {
        let event = fault.0.recorder.record(What::Lifted { fault: fault.0.id, text });
        fault.0.lifted.send_replace(true);
        event
    }

    pub fn in_force(&self) -> Vec<Fault> {
        locked(&self.0).iter().filter(|fault| !*fault.0.lifted.borrow()).cloned().collect()
    }

    /// The oldest hold in force that has this action and applies to `request`.
    pub fn find(&self, action: &Action, request: &Request) -> Option<Fault> {
        let all = locked(&self.0);
        all.iter().find(|fault| fault.action() == action && fault.applies_to(request)).cloned()
    }

    /// Like [`Faults::find`], for faults that count their turns. Ask once for each request.
    pub fn claim(&self, wanted: impl Fn(&Action) -> bool, request: &Request) -> Option<Fault> {
        let all = locked(&self.0);
        let mut matching =
            all.iter().filter(|fault| wanted(fault.action()) && fault.applies_to(request));
        matching
            .find(|fault| fault.0.turns.contains(&fault.0.matched.fetch_add(1, Ordering::Relaxed)))
            .cloned()
    }
}

/// A panic under one of these locks has already failed the run, and leaves nothing half done.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
