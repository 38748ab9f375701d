//! The faults that a drill can put in the way of the probe's requests.

use std::ops::Range;

use proxy::{Action, Filter, Refusal};
use trace::EventId;

use super::{Lab, Outcome, Rule, Subject, unless};

const NEVER_LISTED: Rule = Rule::new(
    "never-listed",
    "Only a complete list says what exists. Is it asked for, and does anything poll it?",
);
const NEVER_SENT: Rule = Rule::new(
    "never-sent",
    "The chapter says what your probe should do at this point. What is it waiting for?",
);

/// A refusal that reaches the probe's own code. kube's client retries 429, 503 and 504 by itself.
pub const INTERNAL_ERROR: Refusal =
    Refusal { code: 500, reason: "InternalError", message: "Internal error occurred" };

const EVERY: Range<usize> = 0..usize::MAX;
const NEXT: Range<usize> = 0..1;

/// The probe's requests about objects of kind `K`.
pub fn requests_for<K: Subject>() -> Filter {
    Filter::resource(&K::plural(&()))
}

/// A fault in force.
#[must_use = "a fault must be seen to fire"]
pub struct Fault<'a> {
    pub(super) lab: &'a Lab,
    pub(super) fault: proxy::Fault,
    /// What the probe earns if it never gives the fault its chance.
    pub(super) unfired: (Rule, String),
    /// The timeline's row for its release.
    pub(super) lifting: String,
}

/// In these, `what` names the requests for the learner, as in "a write to m-k3f-copy".
impl Lab {
    /// Withholds the end of each list of `K`, be it paged, single or streaming. The server has
    /// taken its snapshot by the time that this fires.
    pub fn hold_list<K: Subject>(&self) -> Fault<'_> {
        self.hold_lists::<K>(requests_for::<K>())
    }

    /// Like [`Lab::hold_list`], for one namespace alone.
    pub fn hold_list_within<K: Subject>(&self, namespace: &str) -> Fault<'_> {
        self.hold_lists::<K>(requests_for::<K>().within(namespace))
    }

    fn hold_lists<K: Subject>(&self, filter: Filter) -> Fault<'_> {
        let plural = K::plural(&());
        Fault {
            lab: self,
            fault: self.proxy.inject(Action::HoldList, filter),
            unfired: (NEVER_LISTED, format!("Your probe had not listed {plural} to the end")),
            lifting: format!("releases the list of {plural}"),
        }
    }

    /// From now on, a list of `K` that asks for pages gets at most `size` objects in each.
    pub fn short_pages<K: Subject>(&self, size: usize) {
        self.proxy.inject(Action::ShortPages(size), requests_for::<K>().verb(trace::Verb::List));
    }

    /// Parks each request that matches, and forwards them on release.
    pub fn gate(&self, filter: Filter, what: &str) -> Fault<'_> {
        self.fault(Action::Gate, filter, EVERY, what, "forwards what it parked")
    }

    /// Parks the next request that matches. Later ones overtake it.
    pub fn gate_next(&self, filter: Filter, what: &str) -> Fault<'_> {
        self.fault(Action::Gate, filter, NEXT, what, "forwards what it parked")
    }

    /// Lets `skip` matching requests by, and parks the one after. A probe that never sends it earns
    /// `rule`, with `complaint`.
    pub fn gate_after(
        &self,
        skip: usize,
        filter: Filter,
        rule: Rule,
        complaint: String,
    ) -> Fault<'_> {
        let gate = self.fault(Action::Gate, filter, skip..skip + 1, "", "forwards what it parked");
        Fault { unfired: (rule, complaint), ..gate }
    }

    /// Refuses each request that matches, without forwarding it.
    pub fn refuse(&self, filter: Filter, refusal: Refusal, what: &str) -> Fault<'_> {
        self.say(format!("from now on refuses {what}"));
        self.fault(Action::Fail(refusal), filter, EVERY, what, "stops refusing")
    }

    pub fn refuse_next(&self, filter: Filter, refusal: Refusal, what: &str) -> Fault<'_> {
        self.refuse_after(filter, 0, refusal, what)
    }

    /// Lets `skip` matching requests by, and refuses the one after.
    pub fn refuse_after(
        &self,
        filter: Filter,
        skip: usize,
        refusal: Refusal,
        what: &str,
    ) -> Fault<'_> {
        self.fault(Action::Fail(refusal), filter, skip..skip + 1, what, "")
    }

    /// Lets the next request that matches take effect, and breaks its connection unanswered.
    pub fn lose_next_reply(&self, filter: Filter, what: &str) -> Fault<'_> {
        self.lose_reply(filter, 0, what)
    }

    /// Like [`Lab::lose_next_reply`], after letting `skip` matching requests by.
    pub fn lose_reply(&self, filter: Filter, skip: usize, what: &str) -> Fault<'_> {
        self.fault(Action::LoseReply, filter, skip..skip + 1, what, "")
    }

    /// Lets `skip` matching requests by, then lets one take effect and withholds its reply.
    pub fn hold_reply(&self, filter: Filter, skip: usize, what: &str) -> Fault<'_> {
        self.fault(Action::HoldReply, filter, skip..skip + 1, what, "releases the reply")
    }

    fn fault(
        &self,
        action: Action,
        filter: Filter,
        turns: Range<usize>,
        what: &str,
        lifting: &str,
    ) -> Fault<'_> {
        Fault {
            lab: self,
            fault: self.proxy.inject_for(action, filter, turns),
            unfired: (NEVER_SENT, format!("Your probe had not sent {what}")),
            lifting: lifting.to_owned(),
        }
    }
}

impl Fault<'_> {
    /// Waits until the fault has taken effect, and returns the first request that it hit.
    pub async fn fired(&self) -> Outcome<EventId> {
        let (rule, complaint) = &self.unfired;
        self.lab.eventually(*rule, async || unless(!self.hits().is_empty(), complaint)).await?;
        Ok(self.hits()[0])
    }

    /// Waits until it has fired, keeps it up for longer than any sleep of the probe's, and ends it.
    pub async fn outlast(self) -> Outcome<EventId> {
        self.fired().await?;
        self.lab.give_it_time_to_err().await?;
        Ok(self.release())
    }

    /// The requests that it has hit so far. A watch counts once for each event held.
    pub fn hits(&self) -> Vec<EventId> {
        self.fault.hits()
    }

    /// Ends the fault, and lets go of whatever it held.
    pub fn release(self) -> EventId {
        self.lab.proxy.lift(&self.fault, self.lifting)
    }

    /// Like [`Fault::release`], with no row in the timeline.
    pub fn release_quietly(self) -> EventId {
        self.lab.proxy.lift(&self.fault, String::new())
    }
}
