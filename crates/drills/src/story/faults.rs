//! The faults that a drill can put in the way of the probe's requests.

use lab::{Fault, Lab, Rule};
use proxy::{Action, Filter, Recipe, Refusal};
use trace::Verb;

use super::subject::{Subject, requests_for};

const NEVER_LISTED: Rule = Rule::new(
    "never-listed",
    "Only a complete list says what exists. Is it asked for, and does anything poll it?",
);
const NEVER_SENT: Rule = Rule::new(
    "never-sent",
    "The chapter says what your probe should do at this point. What is it waiting for?",
);

/// A refusal that reaches the probe's own code. kube's client retries 429, 503 and 504 by itself.
pub const INTERNAL_ERROR: Refusal = Refusal::new(500, "InternalError", "Internal error occurred");

const FORWARDS: &str = "forwards what it parked";

impl Faults for Lab {
    fn lab(&self) -> &Lab {
        self
    }
}

/// In these, `what` names the requests for the learner, as in "a write to m-k3f-copy".
pub trait Faults {
    fn lab(&self) -> &Lab;

    /// Withholds the end of each list of `K`, be it paged, single or streaming. The server has
    /// taken its snapshot by the time that this fires.
    fn hold_list<K: Subject>(&self) -> Fault<'_> {
        hold_lists(self.lab(), requests_for::<K>(), &K::plural(&()))
    }

    /// Like [`Faults::hold_list`], for one namespace alone.
    fn hold_list_within<K: Subject>(&self, namespace: &str) -> Fault<'_> {
        hold_lists(self.lab(), requests_for::<K>().within(namespace), &K::plural(&()))
    }

    /// From now on, a list of `K` that asks for pages gets at most `size` objects in each.
    fn short_pages<K: Subject>(&self, size: usize) {
        let lists = requests_for::<K>().verb(Verb::List);
        _ = self.lab().inject(Recipe::new(Action::ShortPages(size), lists));
    }

    /// Puts `recipe` in force. A probe that never sends `what` fails.
    fn spoil(&self, recipe: Recipe, what: &str) -> Fault<'_> {
        self.lab().inject(recipe).or_earn(NEVER_SENT, format!("Your probe had not sent {what}"))
    }

    /// Parks each request that matches, and forwards them on release.
    fn gate(&self, filter: Filter, what: &str) -> Fault<'_> {
        self.spoil(Recipe::new(Action::Gate, filter), what).lifted_as(FORWARDS)
    }

    /// Parks the next request that matches. Later ones overtake it.
    fn gate_next(&self, filter: Filter, what: &str) -> Fault<'_> {
        self.spoil(Recipe::new(Action::Gate, filter).nth(1), what).lifted_as(FORWARDS)
    }

    /// Lets `skip` matching requests by, and parks the one after. A probe that never sends it earns
    /// `rule`, with `complaint`.
    fn gate_after(&self, skip: usize, filter: Filter, rule: Rule, complaint: String) -> Fault<'_> {
        let gate = self.lab().inject(Recipe::new(Action::Gate, filter).nth(skip + 1));
        gate.or_earn(rule, complaint).lifted_as(FORWARDS)
    }

    /// Refuses each request that matches, without forwarding it.
    fn refuse(&self, filter: Filter, refusal: Refusal, what: &str) -> Fault<'_> {
        self.lab().say(format!("from now on refuses {what}"));
        self.spoil(Recipe::new(Action::Fail(refusal), filter), what).lifted_as("stops refusing")
    }

    fn refuse_next(&self, filter: Filter, refusal: Refusal, what: &str) -> Fault<'_> {
        self.refuse_after(filter, 0, refusal, what)
    }

    /// Lets `skip` matching requests by, and refuses the one after.
    fn refuse_after(&self, filter: Filter, skip: usize, refusal: Refusal, what: &str) -> Fault<'_> {
        self.spoil(Recipe::new(Action::Fail(refusal), filter).nth(skip + 1), what)
    }

    /// Lets the next request that matches take effect, and breaks its connection unanswered.
    fn lose_next_reply(&self, filter: Filter, what: &str) -> Fault<'_> {
        self.lose_reply(filter, 0, what)
    }

    /// Like [`Faults::lose_next_reply`], after letting `skip` matching requests by.
    fn lose_reply(&self, filter: Filter, skip: usize, what: &str) -> Fault<'_> {
        self.spoil(Recipe::new(Action::LoseReply, filter).nth(skip + 1), what)
    }

    /// Lets `skip` matching requests by, then lets one take effect and withholds its reply.
    fn hold_reply(&self, filter: Filter, skip: usize, what: &str) -> Fault<'_> {
        let hold = Recipe::new(Action::HoldReply, filter).nth(skip + 1);
        self.spoil(hold, what).lifted_as("releases the reply")
    }
}

fn hold_lists<'a>(lab: &'a Lab, filter: Filter, plural: &str) -> Fault<'a> {
    lab.inject(Recipe::new(Action::HoldList, filter))
        .or_earn(NEVER_LISTED, format!("Your probe had not listed {plural} to the end"))
        .lifted_as(format!("releases the list of {plural}"))
}
