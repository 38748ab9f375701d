//! Skips the time in which nothing happens, by moving the clock of a `Lab` (one test run) and of its
//! probe (the program under test) forward together.
//!
//! The clock moves only while the probe, the proxy and the server's watches are all idle. On a busy
//! machine that is seldom, and the run then takes its real time.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use tokio::{runtime::Handle, time::sleep};

use crate::{Lab, Outcome, clock::Clock};

/// How long nothing must have been recorded, in real time, before the clock first moves.
const MIN_QUIET: Duration = Duration::from_millis(10);
/// The pause after each move. It is longer than `probe-clock` needs to notice one.
const PAUSE: Duration = Duration::from_millis(2);
/// The probe's timers are not known, so the clock moves in steps, and a timer may fire one step
/// late. A step is this long, or an eighth of the time since the last event if that is longer.
const MIN_STEP: Duration = Duration::from_millis(15);
/// How long a jump waits for the probe to go idle after each of its steps.
const MAX_TIME_TO_REACT: Duration = Duration::from_secs(1);
/// The number of steps in a jump. A program that tries a limited number of times, with a timeout for
/// each try, uses up one try in each step.
const STEPS_IN_A_JUMP: u32 = 12;

impl Lab {
    /// Runs beside the test script, and moves the clock as far as its waits allow.
    pub(crate) async fn skip_idle_time(&self) -> Outcome<Infallible> {
        let Some(clock) = &self.clock else { return std::future::pending().await };
        loop {
            let events = self.next_event_id();
            sleep(MIN_QUIET).await;
            let quiet_since = self.recorder.now() - MIN_QUIET;
            let time_allowed = || self.waits.limit()?.checked_sub(self.recorder.now());
            while self.next_event_id() == events {
                if time_allowed().is_some()
                    && self.is_idle(clock).await
                    && self.next_event_id() == events
                    && let Some(allowed) = time_allowed()
                {
                    let step = ((self.recorder.now() - quiet_since) / 8).max(MIN_STEP);
                    clock.advance(step.min(allowed))?;
                    self.waits.clock_moved.notify_waiters();
                }
                sleep(PAUSE).await;
            }
        }
    }

    /// Moves the clock forward by `time`, if the probe follows it and is idle. This is for a script
    /// that has called [`Lab::keep_real_time`], and decides for itself what can be skipped.
    pub async fn skip_if_idle(&self, time: Duration) -> Outcome {
        let events = self.next_event_id();
        if let Some(clock) = &self.clock
            && self.is_idle(clock).await
            && self.next_event_id() == events
        {
            clock.advance(time)?;
        }
        Ok(())
    }

    /// Skips no more time in this run, for a test in which the server's own timers matter.
    pub fn keep_real_time(&self) {
        self.waits.are_real.set(true);
    }

    /// Whether the probe's clock can be moved. If not, the verdict will say that `check` was not
    /// made. The probe must be running.
    pub fn can_move_clock(&self, check: &str) -> bool {
        let is_followed = |clock| self.running.borrow().iter().all(|it| it.follows(clock));
        let can_move = self.clock.as_ref().is_some_and(is_followed);
        if !can_move {
            self.report_measurement(format!(
                "Not checked: {check}. That check moves the probe's clock, which needs a Rust probe on Linux."
            ));
        }
        can_move
    }

    /// Moves the clock forward by `time`, whatever the probe is doing, so that all its shorter
    /// timeouts expire. Stops early if it violates an invariant. Ask [`Lab::can_move_clock`] first.
    pub async fn jump_clock(&self, time: Duration) -> Outcome {
        // The steps grow as 1, 2, 3 and so on.
        let unit = time / (STEPS_IN_A_JUMP * (STEPS_IN_A_JUMP + 1) / 2);
        self.note(format!("moves the clock forward by {} minutes", time.as_secs() / 60));
        self.move_clock((1..=STEPS_IN_A_JUMP).map(|step| unit * step)).await
    }

    /// Like [`Lab::jump_clock`], in these `steps`. The probe gets to react to each.
    pub async fn move_clock(&self, steps: impl IntoIterator<Item = Duration>) -> Outcome {
        let Some(clock) = &self.clock else { return Ok(()) };
        for step in steps {
            self.wait_for_reaction(clock).await;
            if self.invariant_is_violated() {
                break;
            }
            clock.advance(step)?;
        }
        self.wait_for_reaction(clock).await;
        self.check_probes()
    }

    async fn wait_for_reaction(&self, clock: &Clock) {
        let began = Instant::now();
        while began.elapsed() < MAX_TIME_TO_REACT {
            let events = self.next_event_id();
            sleep(MIN_QUIET).await;
            if self.is_idle(clock).await && self.next_event_id() == events {
                return;
            }
        }
    }

    /// The caller must also see that nothing was recorded during this call.
    async fn is_idle(&self, clock: &Clock) -> bool {
        let looks_idle = || {
            !self.proxy.is_busy()
                && !self.recorder.read(|events| self.writes_in_flight.borrow_mut().any(events))
                && self.running.borrow().iter().all(|it| it.is_asleep(clock))
        };
        looks_idle() && has_run_pending_tasks().await && looks_idle()
    }
}

/// Whether this process has read what was in its sockets, and has run the tasks that were woken by
/// that. Without this, a request that the probe has just sent could be overlooked.
async fn has_run_pending_tasks() -> bool {
    // tokio polls the sockets just before it fires a timer.
    sleep(Duration::from_millis(1)).await;
    // A worker parks only when it has no task left. Its count is odd while it is parked.
    let metrics = Handle::current().metrics();
    let counts = || (0..metrics.num_workers()).map(|it| metrics.worker_park_unpark_count(it));
    let before = Vec::from_iter(counts());
    let have_parked = || counts().zip(&before).all(|(now, before)| now % 2 == 1 || now != *before);
    if !have_parked() {
        sleep(Duration::from_millis(1)).await;
    }
    have_parked()
}
