//! Many writes by the drill that tell one story, and so get one row in the timeline.

use super::{Lab, Outcome, Subject, objects::apply};

impl Lab {
    /// Says `words`, and then applies each of `versions` in turn.
    pub async fn burst<K: Subject>(&self, words: String, versions: &[K]) -> Outcome {
        self.say(words);
        for version in versions {
            apply(&self.admin, self.namespace(), version).await?;
        }
        Ok(())
    }
}
