//! Evaluates the invariants of a test run while it is in progress, and collects the findings (the
//! failures to report) at its end. Invariants apply to the recorded events, and to the `History` of
//! writes and object versions that is computed from them.

use std::collections::HashSet;

use trace::{EventId, Finding, Recorder, history::History};

use crate::Invariant;

/// Identifies an invariant that is being enforced, so that it can be stopped.
pub struct InvariantId(usize);

#[derive(Default)]
pub struct Monitor {
    history: History,
    invariants: Vec<Invariant>,
    events_seen: EventId,
    writes_seen: usize,
    /// The finding with which the test script stopped, if any.
    pub script_failure: Option<Finding>,
}

impl Monitor {
    pub fn enforce(&mut self, mut invariant: Invariant, from: EventId) -> InvariantId {
        invariant.span.start = from;
        self.invariants.push(invariant);
        InvariantId(self.invariants.len() - 1)
    }

    pub fn stop_enforcing(&mut self, InvariantId(index): InvariantId, from: EventId) {
        let span = &mut self.invariants[index].span;
        span.end = span.end.min(from);
    }

    pub fn stop_enforcing_all(&mut self, from: EventId) {
        for invariant in self.invariants.iter_mut().filter(|it| !it.only_adds_captions()) {
            invariant.span.end = invariant.span.end.min(from);
        }
    }

    /// Leaves out the events before `up_to`, which another monitor has evaluated. To read a long
    /// record again would block this thread, and so stall every other run on it.
    pub fn skip_to(&mut self, up_to: EventId) {
        self.events_seen = up_to;
        self.history.skip_to(up_to);
    }

    pub fn history(&mut self, recorder: &Recorder) -> &History {
        recorder.read(|events| self.history.catch_up(events));
        &self.history
    }

    /// Evaluates the invariants on the new events, and on the new writes whose effects are certain.
    /// The first `min_writes` writes are evaluated even if their effects are uncertain. Returns the
    /// total number of writes evaluated.
    pub fn catch_up(&mut self, recorder: &Recorder, min_writes: usize) -> usize {
        recorder.read(|events| {
            let first = std::mem::replace(&mut self.events_seen, events.len());
            self.invariants.iter_mut().for_each(|invariant| invariant.check_events(events, first));
        });
        // Writes are checked outside the recorder's lock, because a check may record an event.
        let first = self.writes_seen;
        let end = self.history(recorder).settled_up_to(first).max(min_writes);
        let new = Vec::from_iter(self.history.writes(first..end));
        self.writes_seen = end;
        self.invariants.iter_mut().for_each(|invariant| invariant.check_writes(&new));
        end
    }

    pub fn any_violated(&self) -> bool {
        self.invariants.iter().any(Invariant::is_violated)
    }

    /// Evaluates everything that remains, and returns one finding for each code, earliest first.
    pub fn finish(&mut self, recorder: &Recorder) -> Vec<Finding> {
        let all = self.history(recorder).accepted_writes();
        self.catch_up(recorder, all);
        let finish = |mut invariant: Invariant| {
            invariant.check_revisions(&self.history);
            recorder.read(|events| invariant.finding(events))
        };
        let invariants = std::mem::take(&mut self.invariants).into_iter();
        let mut findings: Vec<Finding> = invariants.filter_map(finish).collect();
        findings.sort_by_key(|finding| finding.about[0]);
        findings.extend(self.script_failure.take());
        let mut codes = HashSet::new();
        findings.retain(|finding| codes.insert(finding.code.clone()));
        findings
    }
}
