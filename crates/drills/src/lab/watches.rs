//! The faults that a drill can put in the way of the probe's watches.

use kube::ResourceExt;
use proxy::{Action, Filter, Interruption};
use trace::{EventId, Verb, What};

use super::{Fault, Lab, Outcome, Rule, Subject, requests_for, unless};

const NEVER_WATCHED: Rule = Rule::new(
    "never-watched",
    "Changes arrive through a watch. Is one open, with the right selector, and is it polled?",
);

impl Lab {
    /// Waits until the probe has a watch open on `K`, and returns the latest request for one.
    pub async fn watching<K: Subject>(&self) -> Outcome<EventId> {
        let complaint = format!("Your probe had no watch open on {}", K::plural(&()));
        let mut open = None;
        self.eventually(NEVER_WATCHED, async || {
            open = self.open_watches::<K>().pop();
            unless(open.is_some(), &complaint)
        })
        .await?;
        Ok(open.unwrap_or_default())
    }

    /// The requests for the watches on `K` that are open now, oldest first.
    pub fn open_watches<K: Subject>(&self) -> Vec<EventId> {
        let watches = self.requests(0, &requests_for::<K>().verb(Verb::Watch));
        let is_open = |id: &EventId| {
            let ends = |what: &What| matches!(what, What::Ended { watch } if watch == id);
            let accepted = self.reply_to(*id).is_some_and(|(_, reply)| reply.succeeded());
            accepted && self.find(*id, ends).is_none()
        };
        watches.into_iter().map(|(id, _)| id).filter(is_open).collect()
    }

    /// Waits until the proxy has sent the probe this version of `object` on a watch. The probe
    /// may not have read it yet.
    pub async fn delivered<K: Subject>(&self, object: &K) -> Outcome {
        let wanted = (object.name_any(), object.resource_version().unwrap_or_default());
        let is_it = |what: &What| matches!(what, What::Delivered { name, version, .. } if (name, version) == (&wanted.0, &wanted.1));
        let complaint = format!("No watch of your probe was sent the change to {}", wanted.0);
        self.eventually(NEVER_WATCHED, async || unless(self.find(0, is_it).is_some(), &complaint))
            .await
    }

    /// Queues the events of each watch on `K`, new watches too. It fires when it holds one back.
    pub fn hold_watch<K: Subject>(&self) -> Fault<'_> {
        self.hold_watches::<K>(requests_for::<K>())
    }

    /// Like [`Lab::hold_watch`], for one namespace alone.
    pub fn hold_watch_within<K: Subject>(&self, namespace: &str) -> Fault<'_> {
        self.hold_watches::<K>(requests_for::<K>().within(namespace))
    }

    fn hold_watches<K: Subject>(&self, filter: Filter) -> Fault<'_> {
        let plural = K::plural(&());
        self.say(format!("holds the watch on {plural}"));
        Fault {
            lab: self,
            fault: self.proxy.inject(Action::HoldWatch, filter),
            unfired: (
                NEVER_WATCHED,
                format!("No watch of your probe was sent the change to the {plural}"),
            ),
            lifting: format!("releases the watch on {plural}"),
        }
    }

    /// Ends `held` by discarding its events, and all history until now. Each watch on `K` gets
    /// a 410, and so does any that tries to resume, so only a new list shows what happened.
    pub async fn expire_watch<K: Subject>(&self, held: Fault<'_>) -> Outcome<EventId> {
        self.forget_history::<K>().await?;
        let event = self.interrupt::<K>("expires", &Interruption::Expire);
        held.release_quietly();
        Ok(event)
    }

    /// From now on, a watch on `K` that starts in the past gets a 410. Open ones carry on.
    pub async fn forget_history<K: Subject>(&self) -> Outcome<u64> {
        let version = self.latest_version::<K>().await?;
        self.proxy.forget_before(requests_for::<K>().on(trace::HOST), version);
        Ok(version)
    }

    /// Ends each watch on `K` in good order.
    pub fn close_watch<K: Subject>(&self) -> EventId {
        self.interrupt::<K>("closes", &Interruption::Close)
    }

    /// Ends `held`, which must have fired, by breaking the connection halfway through an event.
    pub fn cut_watch<K: Subject>(&self, held: Fault<'_>) -> EventId {
        let event = self.interrupt::<K>("cuts, in mid-event,", &Interruption::CutMidEvent);
        held.release_quietly();
        event
    }

    /// Each watch now open on `K` stays open and never says another word. New ones work.
    /// A probe may be between two watches at any moment, so this waits until it catches one.
    pub async fn silence_watch<K: Subject>(&self) -> Outcome<EventId> {
        let plural = K::plural(&());
        self.eventually(NEVER_WATCHED, async || {
            let caught = self.proxy.interrupt(&requests_for::<K>(), &Interruption::Silence);
            unless(!caught.is_empty(), format!("Your probe had no watch open on {plural}"))
        })
        .await?;
        Ok(self.say(format!("silences the watch on {plural}")))
    }

    /// Sends a bookmark on each watch on `K` that takes them, and says whether there was one.
    /// See first that the probe has been sent every event up to `version`.
    pub fn bookmark<K: Subject>(&self, version: u64) -> bool {
        let (api_version, kind) = (K::api_version(&()).into(), K::kind(&()).into());
        let bookmark = Interruption::Bookmark { api_version, kind, version };
        !self.proxy.interrupt(&requests_for::<K>(), &bookmark).is_empty()
    }

    fn interrupt<K: Subject>(&self, does: &str, how: &Interruption) -> EventId {
        let event = self.say(format!("{does} the watch on {}", K::plural(&())));
        self.proxy.interrupt(&requests_for::<K>(), how);
        event
    }
}
