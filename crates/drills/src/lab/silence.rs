//! Silence for a probe whose watches are short, and so may be between two at any moment.

use proxy::Interruption;
use trace::EventId;

use super::{Lab, Outcome, Subject, requests_for, unless, watches::NEVER_WATCHED};

impl Lab {
    /// Like [`Lab::silence_watch`], but it waits for a watch to silence, and so cannot miss.
    pub async fn catch_and_silence_watch<K: Subject>(&self) -> Outcome<EventId> {
        let plural = K::plural(&());
        self.eventually(NEVER_WATCHED, async || {
            let caught = self.proxy.interrupt(&requests_for::<K>(), &Interruption::Silence);
            unless(!caught.is_empty(), format!("Your probe had no watch open on {plural}"))
        })
        .await?;
        Ok(self.say(format!("silences the watch on {plural}")))
    }
}
