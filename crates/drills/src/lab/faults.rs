//! The faults that a drill can put in the probe's way.

use proxy::{Action, Filter};
use trace::{EventId, What};

use super::{Lab, Outcome, Rule, Subject, unless};

const NEVER_LISTED: Rule = Rule::new(
    "never-listed",
    "Only a complete list says what exists. Is it asked for, and does anything poll it?",
);
const NEVER_WATCHED: Rule = Rule::new(
    "never-watched",
    "Changes arrive through a watch. Is one open, with the right selector, and is it polled?",
);

/// The probe's requests about objects of kind `K`.
pub fn requests_for<K: Subject>() -> Filter {
    Filter::resource(&K::plural(&()))
}

/// A fault in force.
#[must_use = "a fault must be seen to fire"]
pub struct Fault<'a> {
    lab: &'a Lab,
    fault: proxy::Fault,
    /// What the probe earns if it never gives the fault its chance.
    unfired: (Rule, String),
    lifting: String,
}

impl Lab {
    /// Withholds the end of each list of `K`, be it paged, single or streaming. The server has
    /// taken its snapshot by the time that this fires.
    pub fn hold_list<K: Subject>(&self) -> Fault<'_> {
        let plural = K::plural(&());
        Fault {
            lab: self,
            fault: self.proxy.inject(Action::HoldList, requests_for::<K>()),
            unfired: (NEVER_LISTED, format!("Your probe had not listed {plural} to the end")),
            lifting: format!("releases the list of {plural}"),
        }
    }

    /// Queues the events of each watch on `K`. It fires when it holds one back.
    pub fn hold_watch<K: Subject>(&self) -> Fault<'_> {
        let plural = K::plural(&());
        self.say(format!("holds the watch on {plural}"));
        Fault {
            lab: self,
            fault: self.proxy.inject(Action::HoldWatch, requests_for::<K>()),
            unfired: (
                NEVER_WATCHED,
                format!("No watch of your probe was sent the change to the {plural}"),
            ),
            lifting: format!("releases the watch on {plural}"),
        }
    }

    /// Waits until the probe has a watch open on `K`, and returns the request for it.
    pub async fn watching<K: Subject>(&self) -> Outcome<EventId> {
        let watches = requests_for::<K>().verb(trace::Verb::Watch);
        let mut open = None;
        self.eventually(NEVER_WATCHED, async || {
            open = self.requests(0, &watches).into_iter().map(|(id, _)| id).rfind(|id| {
                let ends = |what: &What| matches!(what, What::Ended { watch } if watch == id);
                let accepted = self.reply_to(*id).is_some_and(|(_, reply)| reply.succeeded());
                accepted && self.find(*id, ends).is_none()
            });
            unless(open.is_some(), format!("Your probe had no watch open on {}", K::plural(&())))
        })
        .await?;
        Ok(open.unwrap_or_default())
    }
}

impl Fault<'_> {
    /// Waits until the fault has taken effect, and returns the first request that it hit.
    pub async fn fired(&self) -> Outcome<EventId> {
        let (rule, complaint) = &self.unfired;
        self.lab.eventually(*rule, async || unless(!self.hits().is_empty(), complaint)).await?;
        Ok(self.hits()[0])
    }

    /// The requests that it has hit so far.
    pub fn hits(&self) -> Vec<EventId> {
        self.fault.hits()
    }

    /// Ends the fault, and lets go of whatever it held.
    pub fn release(self) -> EventId {
        self.lab.proxy.lift(&self.fault, self.lifting)
    }
}
