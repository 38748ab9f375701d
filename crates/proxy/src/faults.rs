//! The faults that a test has injected into the proxy in front of the API server, and the choice of
//! which one acts on a request. A fault *fires* when it acts, and is *lifted* when the test ends
//! it.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use tokio::sync::watch;
use trace::{EventId, EventKind, Recorder, Request, history::Effect, locked};

use crate::{Action, FaultRule, Filter, Trigger};

/// A handle to one fault. The fault is active from [`crate::Proxy::inject`] until
/// [`crate::Proxy::lift`].
#[derive(Clone)]
pub struct FaultHandle(Arc<Inner>);

struct Inner {
    id: usize,
    rule: FaultRule,
    recorder: Recorder,
    /// How many occurrences the trigger has counted.
    matched: AtomicUsize,
    hits: Mutex<Vec<EventId>>,
    lifted: watch::Sender<bool>,
}

impl FaultHandle {
    pub fn rule(&self) -> &FaultRule {
        &self.0.rule
    }

    pub fn action(&self) -> &Action {
        &self.0.rule.then
    }

    pub(crate) fn filter(&self) -> &Filter {
        &self.0.rule.when.requests
    }

    /// The requests on which the fault has fired. A watch appears once for each event that was
    /// held.
    pub fn hits(&self) -> Vec<EventId> {
        locked(&self.0.hits).clone()
    }

    /// Records that the fault acted on `request`. `text` describes that in the run's report.
    pub(crate) fn fire(&self, request: EventId, text: String) {
        // Hold the lock while recording, so that a task which the event wakes also sees the hit.
        let mut hits = locked(&self.0.hits);
        hits.push(request);
        self.0.recorder.record(EventKind::FaultFired { fault: self.0.id, request, text });
    }

    fn applies_to(&self, request: &Request) -> bool {
        self.is_active() && self.filter().matches_for_fault(request)
    }

    fn is_active(&self) -> bool {
        !*self.0.lifted.borrow()
    }

    /// Waits until the fault is lifted.
    pub(crate) async fn lifted(&self) {
        // `self` holds the sender, so the channel cannot close.
        let _ = self.0.lifted.subscribe().wait_for(|lifted| *lifted).await;
    }
}

#[derive(Default)]
pub(crate) struct Faults(Mutex<Vec<FaultHandle>>);

impl Faults {
    pub fn add(&self, rule: FaultRule, recorder: &Recorder) -> FaultHandle {
        let mut all = locked(&self.0);
        let (text, saved) = (rule.to_string(), serde_json::to_value(&rule).ok());
        recorder.record(EventKind::FaultInjected { fault: all.len(), text, rule: saved });
        let fault = FaultHandle(Arc::new(Inner {
            id: all.len(),
            rule,
            recorder: recorder.clone(),
            matched: AtomicUsize::new(0),
            hits: Mutex::default(),
            lifted: watch::Sender::new(false),
        }));
        all.push(fault.clone());
        fault
    }

    /// Deactivates `fault`. The event is recorded first, so that it precedes whatever the release
    /// causes.
    pub fn lift(&self, fault: &FaultHandle, text: String) -> EventId {
        let event = fault.0.recorder.record(EventKind::FaultLifted { fault: fault.0.id, text });
        fault.0.lifted.send_replace(true);
        event
    }

    pub fn active(&self) -> Vec<FaultHandle> {
        locked(&self.0).iter().filter(|fault| fault.is_active()).cloned().collect()
    }

    /// An active [`Action::Disconnect`] that has fired.
    pub fn active_disconnect(&self) -> Option<FaultHandle> {
        let has_fired = |it: &&FaultHandle| {
            *it.action() == Action::Disconnect && !locked(&it.0.hits).is_empty()
        };
        locked(&self.0).iter().filter(has_fired).find(|it| it.is_active()).cloned()
    }

    /// The oldest active fault that has this action and applies to `request`. This counts no
    /// occurrence, so it is for faults that act on every one.
    pub fn find(&self, action: &Action, request: &Request) -> Option<FaultHandle> {
        let all = locked(&self.0);
        all.iter().find(|fault| fault.action() == action && fault.applies_to(request)).cloned()
    }

    /// Counts `request` as an occurrence for each active fault whose action is `wanted`, and
    /// returns the oldest one that it triggers. Call it once for each occurrence. `effect` is
    /// called only for a trigger that depends on the effect of a write.
    pub fn triggered_fault(
        &self,
        wanted: impl Fn(&Action) -> bool,
        request: &Request,
        effect: impl Fn() -> Option<Effect>,
    ) -> Option<FaultHandle> {
        let is_triggered = |fault: &&FaultHandle| {
            let Trigger { effect: awaited, nth, .. } = fault.0.rule.when;
            let count = || fault.0.matched.fetch_add(1, Ordering::Relaxed) + 1;
            (awaited.is_none() || awaited == effect()) && nth.is_none_or(|nth| nth == count())
        };
        let all = locked(&self.0);
        let matching =
            all.iter().filter(|fault| wanted(fault.action()) && fault.applies_to(request));
        // Unlike `next`, `reduce` consumes the iterator, so that every fault counts the request.
        matching.filter(is_triggered).reduce(|oldest, _| oldest).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_counts_a_request_even_if_another_acts_on_it() {
        let (faults, recorder) = (Faults::default(), Recorder::default());
        for nth in [1, 2] {
            let when = Trigger { requests: Filter::all(), effect: None, nth: Some(nth) };
            faults.add(FaultRule { when, then: Action::HoldRequest }, &recorder);
        }
        let triggered =
            || faults.triggered_fault(|_| true, &Request::default(), || None).map(|it| it.0.id);
        assert_eq!([triggered(), triggered(), triggered()], [Some(0), Some(1), None]);
    }
}
