//! Skips the time in which a controller only waits, as for a retry, by moving its clock forward. Only
//! a Rust program that the course has built can follow that clock.

use std::time::Duration;

use explore::{TrackedObject, is_terminating};
use lab::Outcome;

use super::{context::RunContext, controller};
use crate::scenario::items;

/// The server's watches and the cluster's controllers keep the real time, so the clock moves only
/// after a pause of this length.
const REAL_PAUSE: Duration = Duration::from_millis(100);
/// For the same reason, this much time before a deadline is never skipped.
pub const REAL_ENDING: Duration = Duration::from_secs(2);

/// Sleeps for one polling interval, and may skip more time, up to `end`.
pub async fn tick(run: &RunContext<'_>, end: Duration) -> Outcome {
    run.tick().await?;
    let (unchanged, left) = (run.time_unchanged(), end.saturating_sub(run.now()));
    let can_skip = run.inputs.clock_library.is_some() && controller::is_up(run);
    if can_skip && unchanged >= REAL_PAUSE && !left.is_zero() && !has_work_for_the_cluster(run) {
        // The controller's timers are not known, so the steps grow with the wait.
        run.lab.skip_if_idle((unchanged / 2).min(left)).await?;
    }
    Ok(())
}

/// Waits for `time`, or until `is_over`.
pub async fn wait(run: &RunContext<'_>, time: Duration, is_over: impl Fn() -> bool) -> Outcome {
    let end = run.now() + time;
    while run.now() < end && !is_over() {
        tick(run, end).await?;
    }
    Ok(())
}

fn has_work_for_the_cluster(run: &RunContext<'_>) -> bool {
    let is_built_in =
        |finalizer: &str| !finalizer.contains('/') || finalizer.starts_with("kubernetes.io/");
    let is_being_removed = |it: &TrackedObject| {
        let mut finalizers = items(&it.object["metadata"]["finalizers"]).map(explore::text);
        is_terminating(&it.object) && (it.kind() == "Namespace" || finalizers.any(is_built_in))
    };
    let state = run.cluster_state();
    !run.inputs.scenario.controllers().is_empty()
        || state.has_orphans()
        || state.existing().any(is_being_removed)
}
