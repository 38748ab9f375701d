//! Runs a part of a test script in a `Lab` (a test run) of its own, with a new namespace and a new
//! process of the program under test. The script then decides whether that attempt counts.

use std::time::Instant;

use trace::{EventKind, Recorder};

use crate::{Lab, Outcome, Stop};

/// The record of a finished attempt, with its findings (reported failures).
pub struct Attempt(Recorder);

impl Attempt {
    pub fn has_failed(&self) -> bool {
        self.0.read(|events| events.iter().any(|it| matches!(it.kind, EventKind::Finding(_))))
    }
}

impl Lab {
    /// Runs `script` in a new lab, which has this one's settings. An error means that the attempt
    /// was inconclusive.
    pub async fn attempt(
        &self,
        seed: u64,
        script: impl AsyncFnOnce(&Self) -> Outcome,
    ) -> Outcome<Attempt> {
        let lab = self.open_sibling(seed).await?;
        for (name, value) in self.env.borrow().iter() {
            lab.set_env(name, value.replace(self.namespace(), lab.namespace()));
        }
        lab.reaction_time.set(self.reaction_time.get());
        let (outcome, recording) = (lab.run_script(script).await, lab.recorder.clone());
        lab.close().await;
        self.scene_started_at.set(Instant::now());
        outcome.map(|_| Attempt(recording))
    }

    /// Appends the record of `attempt` to this run's, and stops the script if it has a finding.
    pub fn adopt(&self, attempt: &Attempt) -> Outcome {
        self.recorder.append(&attempt.0);
        if let Some(detector) = &self.hot_loop_detector {
            detector.borrow_mut().skip_to(self.next_event_id());
        }
        if attempt.has_failed() { Err(Stop::Failed) } else { Ok(()) }
    }
}
