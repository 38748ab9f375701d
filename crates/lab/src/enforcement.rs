//! The methods of `Lab` (one test run) with which a test script enforces invariants on the probe
//! (the program under test), or fails it directly. Each failure is reported as a *finding*, beside
//! a *timeline* that shows the run's events as rows.

use std::time::Duration;

use proxy::Filter;
use trace::{EventId, EventKind, Finding, Mark, history::Write};

use crate::{FindingType, Invariant, InvariantId, Lab, Outcome, Stop};

/// How long to wait for the test's own watch to confirm the effect of a write. It normally takes
/// about a millisecond. After this timeout, the write is evaluated without it.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(2);

impl Lab {
    /// Enforces `invariant` from now on.
    pub fn enforce(&self, invariant: Invariant) -> InvariantId {
        self.monitor.borrow_mut().enforce(invariant, self.next_event_id())
    }

    /// Enforces an [`Invariant::on_events`].
    pub fn never_event(
        &self,
        finding_type: FindingType,
        check: impl FnMut(&EventKind) -> Option<String> + 'static,
    ) -> InvariantId {
        self.enforce(Invariant::on_events(finding_type, check))
    }

    /// Like [`Lab::never_event`], for only the marks, which are the structured lines that the probe
    /// prints.
    pub fn never_mark(
        &self,
        finding_type: FindingType,
        mut check: impl FnMut(&Mark) -> Option<String> + 'static,
    ) -> InvariantId {
        self.never_event(finding_type, move |event| match event {
            EventKind::Mark(mark) => check(mark),
            _ => None,
        })
    }

    /// Enforces an [`Invariant::request_budget`].
    pub fn budget(
        &self,
        finding_type: FindingType,
        filter: Filter,
        limit: usize,
        description: &'static str,
    ) -> InvariantId {
        self.enforce(Invariant::request_budget(finding_type, filter, limit, description))
    }

    /// Stops enforcing an invariant. Earlier violations still count.
    pub fn stop_enforcing(&self, id: InvariantId) {
        self.monitor.borrow_mut().stop_enforcing(id, self.next_event_id());
    }

    /// Ends every invariant and every injected fault, before additional tests that set up their
    /// own. The first call also ends the main scenes: the sections of the script that the course's
    /// book describes, and that give partial credit.
    pub fn clear_invariants_and_faults(&self) {
        self.recorder.record(EventKind::MainScenesEnded);
        self.monitor.borrow_mut().stop_enforcing_all(self.next_event_id());
        self.proxy.lift_all();
    }

    /// From now on, appends the text that `caption` returns to the timeline row of each write.
    pub fn caption_writes(&self, caption: impl Fn(&Write) -> Option<String> + 'static) {
        let recorder = self.recorder.clone();
        self.enforce(Invariant::on_writes(FindingType::new("", ""), move |write| {
            recorder.record(EventKind::Caption { about: write.request, text: caption(write)? });
            None
        }));
    }

    /// Evaluates the invariants on the latest events, and returns whether any is violated.
    pub(crate) fn invariant_is_violated(&self) -> bool {
        let mut monitor = self.monitor.borrow_mut();
        monitor.catch_up(&self.recorder, 0);
        monitor.any_violated()
    }

    /// Waits until the effect of each write that the server has been sent so far is certain, and
    /// evaluates the invariants on them. A test script can read the result of a write before its
    /// reply is recorded, so this waits for the replies first.
    pub(crate) async fn evaluate_accepted_writes(&self) {
        let now = self.next_event_id();
        let all_answered =
            || self.history(|it| !it.awaits_reply_to_write_before(now)).then_some(());
        if self.wait_for_trace(CONFIRMATION_TIMEOUT, all_answered).await.is_none() {
            tracing::debug!(run = self.namespace(), "stopped waiting for the reply to a write");
        }
        let accepted = self.history(|history| history.accepted_writes());
        let all_evaluated =
            || (self.monitor.borrow_mut().catch_up(&self.recorder, 0) >= accepted).then_some(());
        self.wait_for_trace(CONFIRMATION_TIMEOUT, all_evaluated).await;
        self.monitor.borrow_mut().catch_up(&self.recorder, accepted);
    }

    /// Stops the script if any write accepted so far violates an invariant.
    pub async fn check_invariants(&self) -> Outcome {
        self.evaluate_accepted_writes().await;
        if self.invariant_is_violated() { Err(Stop::Failed) } else { Ok(()) }
    }

    /// Fails the probe now. The timeline highlights the events in `about`.
    pub fn fail(&self, finding_type: FindingType, message: String, about: &[EventId]) -> Stop {
        self.fail_with_output(finding_type, message, about, Vec::new())
    }

    pub(crate) fn fail_with_output(
        &self,
        finding_type: FindingType,
        message: String,
        about: &[EventId],
        output: Vec<String>,
    ) -> Stop {
        let finding =
            self.recorder.read(|events| finding_type.finding(&message, about.to_vec(), events));
        self.monitor.borrow_mut().script_failure.get_or_insert(Finding { output, ..finding });
        Stop::Failed
    }
}
