//! Puts a fault in force, and waits for it to fire.

use proxy::{Proxy, Recipe};
use trace::EventId;

use crate::{Lab, Outcome, Rule, unless};

const UNFIRED: Rule = Rule::new("never-sent", "What is it waiting for?");

/// A fault in force.
#[must_use = "a fault must be seen to fire"]
pub struct Fault<'a> {
    lab: &'a Lab,
    fault: proxy::Fault,
    unfired: (Rule, String),
    lifting: String,
}

impl Lab {
    pub fn inject(&self, recipe: Recipe) -> Fault<'_> {
        let unfired = (UNFIRED, format!("Your probe had given no chance to {recipe}"));
        Fault { lab: self, fault: self.proxy.inject(recipe), unfired, lifting: String::new() }
    }

    /// For what happens to open watches at one moment, and so needs no trigger.
    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }
}

impl Fault<'_> {
    /// What the probe earns if it never gives the fault its chance.
    pub fn or_earn(self, rule: Rule, complaint: String) -> Self {
        Self { unfired: (rule, complaint), ..self }
    }

    /// The timeline's row for its release.
    pub fn lifted_as(self, words: impl Into<String>) -> Self {
        Self { lifting: words.into(), ..self }
    }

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
