//! Words that a drill adds to a row of the timeline.

use trace::{EventId, What};

use super::Lab;

impl Lab {
    /// Makes the row for `event` end with `text`. For writes, [`Lab::gloss`] does this by rule.
    pub fn caption(&self, event: EventId, text: impl Into<String>) {
        self.recorder.record(What::Gloss { about: event, text: text.into() });
    }
}
