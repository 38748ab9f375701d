//! How a test controls the controller that the checker runs for it.
//!
//! Each method prints a mark, and waits for the line `CONTINUE` on standard input. The checker lets
//! the controller settle before and after it acts.

use crate::marks::{Questions, questions};

pub struct Harness(Questions);

// ANCHOR: harness
impl Harness {
    /// Waits until the controller has handled every change that it can see, retries included.
    pub async fn settle(&mut self) {
        self.ask("SETTLE").await;
    }

    /// Delays the events of the controller's Pod watch. Your own requests are not affected.
    pub async fn hold_pod_watch(&mut self) {
        self.ask("HOLD").await;
    }

    /// Delivers the delayed events.
    pub async fn release_pod_watch(&mut self) {
        self.ask("RELEASE").await;
    }

    /// Answers the controller's next create or delete of a Pod with a 500.
    pub async fn refuse_next_pod_write(&mut self) {
        self.ask("REFUSE").await;
    }

    /// Kills the controller, and starts it again.
    pub async fn restart_controller(&mut self) {
        self.ask("RESTART").await;
    }
}
// ANCHOR_END: harness

impl Harness {
    /// Starts reading standard input. Call it once.
    pub fn connect() -> Self {
        Self(questions())
    }

    async fn ask(&mut self, word: &str) {
        crate::mark!("{word}");
        self.0.next("CONTINUE").await;
    }
}
