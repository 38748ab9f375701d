//! An *attempt* runs a part of a test script in a `Lab` (a test run) of its own, with a new namespace
//! and a new process of the program under test. So attempts can run beside the script and each
//! other, and the script decides which of them count.

use std::{collections::BTreeMap, time::Duration};

use trace::{EventKind, Recorder};

use crate::{Lab, Outcome, Stop, run::BackgroundTest};

/// A part of a test that stalls keep ending is run this many times in all.
pub const MAX_RUNS_AMONG_STALLS: usize = 3;

/// The record of a finished attempt, with its findings (reported failures).
pub struct Attempt(Recorder);

impl Attempt {
    pub fn has_failed(&self) -> bool {
        self.0.read(|events| events.iter().any(|it| matches!(it.kind, EventKind::Finding(_))))
    }
}

/// What an attempt takes over from the run that starts it.
pub(crate) struct Inherited {
    env: BTreeMap<String, String>,
    reaction_time: Duration,
}

/// Starts attempts for one run.
pub struct Attempts<'a> {
    parent: &'a Lab,
    inherited: Inherited,
}

impl Attempts<'_> {
    /// Runs `script` in a new lab, and again if a stall ends it. An error means that the attempt was
    /// inconclusive, or is no longer needed.
    pub async fn run(&self, seed: u64, script: impl AsyncFn(&Lab) -> Outcome) -> Outcome<Attempt> {
        let _in_progress = self.parent.attempts_in_progress.clone();
        let mut runs = 0;
        loop {
            runs += 1;
            match self.run_once(seed, &script).await {
                Err(Stop::Stalled(reason)) if runs < MAX_RUNS_AMONG_STALLS => {
                    tracing::debug!("repeating an attempt, because {reason}");
                }
                // It was not the parent's script that stalled, so that is not to be repeated.
                Err(Stop::Stalled(reason)) => return Err(Stop::Inconclusive(reason.to_owned())),
                outcome => return outcome,
            }
        }
    }

    async fn run_once(&self, seed: u64, script: impl AsyncFn(&Lab) -> Outcome) -> Outcome<Attempt> {
        let Self { parent, inherited } = self;
        let lab = parent.open_sibling(seed).await?;
        for (name, value) in &inherited.env {
            let value = value.replace(parent.namespace(), lab.namespace());
            lab.env.borrow_mut().entry(name.clone()).or_insert(value);
        }
        lab.reaction_time.set(inherited.reaction_time);
        let outcome = tokio::select! {
            outcome = Box::pin(lab.run_script(script)) => outcome,
            false = async { *parent.script_has_passed.wait().await } => Err(Stop::Failed),
        };
        let recording = lab.recorder.clone();
        parent.namespaces_of_attempts.borrow_mut().extend(lab.close());
        outcome.map(|()| Attempt(recording))
    }
}

impl Lab {
    /// Attempts that get this run's present environment variables and reaction time.
    pub(crate) fn attempts(&self) -> Attempts<'_> {
        let (env, reaction_time) = (self.env.borrow().clone(), self.reaction_time.get());
        Attempts { parent: self, inherited: Inherited { env, reaction_time } }
    }

    /// Starts `test` beside the rest of the script, or after it if the machine has no room. If the
    /// script passes, the attempt that `test` returns is added to the end of this run.
    pub fn start_in_background(
        &self,
        test: impl AsyncFnOnce(&Attempts<'_>) -> Outcome<Attempt> + 'static,
    ) {
        let inherited = self.attempts().inherited;
        let test: BackgroundTest = Box::new(|parent| {
            Box::pin(async move { Ok(test(&Attempts { parent, inherited }).await?.0) })
        });
        let is_the_first = self.background_test.set(Some(test).into()).is_ok();
        assert!(is_the_first, "a script starts at most one test in the background");
    }

    /// Runs the test of [`Lab::start_in_background`], if the script starts one.
    pub(crate) async fn run_background_test(&self) -> Option<Outcome<Attempt>> {
        let Self { background_test: test, script_has_passed, .. } = self;
        let room = async {
            test.wait().await;
            self.slowdown.wait_for_room().await
        };
        let _permit = tokio::select! {
            permit = room => Some(permit),
            has_passed = script_has_passed.wait() => has_passed.then_some(None)?,
        };
        Some(test.get()?.take()?(self).await.map(Attempt))
    }

    /// Appends the record of `attempt` to this run's.
    pub(crate) fn adopt(&self, attempt: &Attempt) {
        self.recorder.append(&attempt.0);
        self.monitor.borrow_mut().skip_to(self.next_event_id());
        if let Some(detector) = &self.hot_loop_detector {
            detector.borrow_mut().skip_to(self.next_event_id());
        }
    }
}
