//! Skips the time in which a controller only waits to retry, by moving its clock forward. Only a
//! Rust program that the course has built can follow that clock.

use std::time::Duration;

use explore::{TrackedObject, is_terminating};
use lab::Outcome;

use super::context::RunContext;
use crate::scenario::items;

/// The server's watches and the cluster's controllers keep the real time. So the clock moves only
/// after a pause of this length, and the end of each wait is real too.
const REAL_PAUSE: Duration = Duration::from_millis(150);
const REAL_ENDING: Duration = Duration::from_secs(2);

/// Sleeps for one polling interval, and may skip more, but not close to `deadline`.
pub async fn tick(run: &RunContext<'_>, deadline: Duration) -> Outcome {
    run.tick().await?;
    let (unchanged, left) =
        (run.time_unchanged(), deadline.saturating_sub(run.now() + REAL_ENDING));
    let may_skip =
        run.inputs.clock_library.is_some() && !run.injection.is_active() && !left.is_zero();
    if may_skip && unchanged >= REAL_PAUSE && !has_work_for_the_cluster(run) {
        // The controller's timers are not known, so the steps grow with the wait.
        run.lab.skip_if_idle((unchanged / 3).min(left)).await?;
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
