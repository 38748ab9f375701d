//! The usual first step of a drill: a start of the probe (the learner's program) with no fault.

use lab::{Lab, Outcome, Progress, Rule};
use trace::EventId;

/// Starts the probe, and waits until `check` succeeds. The time that this takes tells the lab how
/// long later faults must last. Returns the event at which the probe started.
pub async fn start_and_measure(
    lab: &Lab,
    rule: Rule,
    check: impl AsyncFnMut() -> Outcome<Progress>,
) -> Outcome<EventId> {
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, rule, check).await?;
    Ok(started)
}
