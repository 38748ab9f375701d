//! The `restart` fault: the controller under test is killed while it is idle after a step of the
//! test, and started again. Nothing in the cluster should change.

use std::time::Duration;

use super::prelude::*;
use crate::violation::Code;

/// A `lastTransitionTime` has whole seconds, so a rewrite that comes sooner than this may not show.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(1050);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Restart {}

impl Injectable for Restart {
    const PROPERTIES: Properties = Properties::AFTER_STEP;

    fn derive(step: &Step<'_>) -> Vec<Candidate<Self>> {
        Vec::from_iter((!step.is_start()).then(|| Candidate::new(Self {}, 4.0)))
    }

    fn selectors(&self) -> Vec<&RequestSelector> {
        Vec::new()
    }

    async fn inject(&self, injector: &Injector<'_, impl Run>) -> Outcome {
        restart(injector, async || {
            injector.run.launch()?;
            injector
                .lab()
                .wait_at_most(injector.run.time_to_start(), || injector.run.is_up())
                .await?;
            injector.set_fired(true);
            Ok(())
        })
        .await
    }

    fn topic(&self, violation: &Violation) -> Option<Topic> {
        Some(match violation.code() {
            Code::ExtraDelete => Topic::DeletingBeforeSync,
            _ => Topic::StatusChurn,
        })
    }
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the controller restarts")
    }
}

/// Kills the controller, calls `launch` to start it, and checks that the restart changed nothing.
pub async fn restart(
    injector: &Injector<'_, impl Run>,
    launch: impl AsyncFnOnce() -> Outcome,
) -> Outcome {
    let run = injector.run;
    injector
        .lab()
        .wait_at_most(TIMESTAMP_RESOLUTION, || run.idle_time() >= TIMESTAMP_RESOLUTION)
        .await?;
    let before = run.state();
    run.kill().await?;
    launch().await?;
    run.wait_for_watches().await?;
    run.wait_for_reaction().await?;
    run.changed_by_restart(&before).map_or(Ok(()), |violation| Err(run.fail(violation)))
}
