//! The faults that are in force, and which requests they apply to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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

    pub fn named(self, name: &str) -> Self {
        let name = name.to_owned();
        self.and(move |request| request.name == name)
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
}

/// One fault, in force from [`crate::Proxy::inject`] until [`crate::Proxy::lift`].
#[derive(Clone)]
pub struct Fault(Arc<Inner>);

struct Inner {
    id: usize,
    action: Action,
    filter: Filter,
    recorder: Recorder,
    hits: Mutex<Vec<EventId>>,
    lifted: watch::Sender<bool>,
}

impl Fault {
    pub fn action(&self) -> &Action {
        &self.0.action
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

    pub(crate) async fn lifted(&self) {
        // The sender is ours, so the channel cannot close.
        let _ = self.0.lifted.subscribe().wait_for(|lifted| *lifted).await;
    }
}

#[derive(Default)]
pub(crate) struct Faults(Mutex<Vec<Fault>>);

impl Faults {
    pub fn add(&self, action: Action, filter: Filter, recorder: &Recorder) -> Fault {
        let mut all = locked(&self.0);
        let fault = Fault(Arc::new(Inner {
            id: all.len(),
            action,
            filter,
            recorder: recorder.clone(),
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

    /// The oldest fault in force that has this action and applies to `request`.
    pub fn find(&self, action: &Action, request: &Request) -> Option<Fault> {
        let applies = |fault: &&Fault| {
            fault.action() == action && !*fault.0.lifted.borrow() && fault.0.filter.matches(request)
        };
        locked(&self.0).iter().find(applies).cloned()
    }
}

/// A panic under one of these locks has already failed the run, and leaves nothing half done.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
