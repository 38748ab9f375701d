//! The usual first step of an exercise's test: starting the probe (the learner's program) with no
//! fault injected, and measuring how quickly it reacts.

use lab::{FindingType, Lab, Outcome, Progress};
use trace::EventId;

/// Starts the probe, and waits until `check` succeeds. Fails with `finding_type` if it never does.
/// The time taken determines how long later faults must last. Returns the event at which the probe
/// started.
pub async fn start_probe_and_time_it(
    lab: &Lab,
    finding_type: FindingType,
    check: impl AsyncFnMut() -> Outcome<Progress>,
) -> Outcome<EventId> {
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, finding_type, check).await?;
    Ok(started)
}
