//! Lets a test script inject a fault into the proxy, wait until it fires, and release it. The
//! *probe* is the program under test.

use proxy::{FaultRule, Proxy};
use trace::EventId;
use tracing::debug;

use crate::{Lab, Outcome, Rule, done_or};

const UNFIRED: Rule = Rule::new("never-sent", "What is it waiting for?");

/// A fault that is active in the proxy.
#[must_use = "a test should check that its fault fired"]
pub struct InjectedFault<'a> {
    lab: &'a Lab,
    handle: proxy::FaultHandle,
    /// What to report if the fault never fires.
    unfired_rule: Rule,
    unfired_message: String,
    release_note: String,
}

impl Lab {
    pub fn inject(&self, rule: FaultRule) -> InjectedFault<'_> {
        debug!(run = self.namespace(), "injecting a fault: {rule}");
        InjectedFault {
            lab: self,
            unfired_rule: UNFIRED,
            unfired_message: format!("Your probe had given no chance to {rule}"),
            handle: self.proxy.inject(rule),
            release_note: String::new(),
        }
    }

    /// The proxy, for one-time actions such as interrupting the open watches.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }
}

impl InjectedFault<'_> {
    /// Sets the failure to report if the probe never sends a request that triggers the fault.
    pub fn if_never_fired(self, rule: Rule, message: String) -> Self {
        Self { unfired_rule: rule, unfired_message: message, ..self }
    }

    /// Sets the text that the timeline shows when the fault is released.
    pub fn with_release_note(self, text: impl Into<String>) -> Self {
        Self { release_note: text.into(), ..self }
    }

    /// Waits until the fault has taken effect, and returns the first request that it hit.
    pub async fn fired(&self) -> Outcome<EventId> {
        let has_fired = async || done_or(!self.hits().is_empty(), &self.unfired_message);
        self.lab.eventually(self.unfired_rule, has_fired).await?;
        Ok(self.hits()[0])
    }

    /// Waits until the fault fires, keeps it active for [`Lab::hold_time`], and releases it.
    pub async fn hold_then_release(self) -> Outcome<EventId> {
        self.fired().await?;
        self.lab.wait_hold_time().await?;
        Ok(self.release())
    }

    /// The requests on which the fault has fired. A watch appears once for each event that was
    /// held.
    pub fn hits(&self) -> Vec<EventId> {
        self.handle.hits()
    }

    /// Ends the fault, and releases whatever it held.
    pub fn release(self) -> EventId {
        debug!(run = self.lab.namespace(), "releasing a fault: {}", self.handle.rule());
        self.lab.proxy.lift(&self.handle, self.release_note)
    }

    /// Like [`InjectedFault::release`], with no row in the timeline.
    pub fn release_quietly(self) -> EventId {
        self.with_release_note("").release()
    }
}
