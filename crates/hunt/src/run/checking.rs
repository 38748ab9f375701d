//! Ends the phases of the runs in which a controller works on samples with no fault: the survey,
//! which learns how the controller behaves, and the checks, which judge it.

use std::time::Duration;

use explore::{ClusterState, Code, TrackedObject, Violation};
use lab::Outcome;

use super::{context::RunContext, controller, convergence, symptoms};
use crate::{
    oracle::{Authorship, Judgement, PhaseEnd},
    scenario::Action,
};

/// Many controllers poll a child for readiness every 5 or 10 seconds.
const LONGEST_POLL: Duration = Duration::from_secs(11);
const MAX_SURVEY_TIME: Duration = Duration::from_secs(40);
/// A loop of requests that lasts this many seconds is not a retry that is backing off.
const SECONDS_OF_A_HOT_LOOP: usize = 5;

/// Judges the end of a phase.
pub type Judge<'a> = dyn Fn(&PhaseEnd<'_>) -> Judgement + 'a;

/// Waits until nothing has changed for `quiet`, or if `may_poll`, for long enough to see a poll.
/// It reports nothing, because the checks will find what is wrong with each sample.
pub async fn until_surveyed(run: &RunContext<'_>, quiet: Duration, may_poll: bool) -> Outcome {
    let pause = if may_poll { quiet.max(LONGEST_POLL) } else { quiet };
    while run.time_unchanged() < pause && !run.is_overdue(MAX_SURVEY_TIME + quiet)? {
        run.tick().await?;
    }
    Ok(())
}

/// For a reference run: if the step deletes a child, waits for its replacement. A controller that does
/// not watch the child may take longer than `quiet`, and the baseline must not lack it.
pub async fn until_child_is_restored(run: &RunContext<'_>, before: &ClusterState) -> Outcome {
    let Some([Action::DeleteChild(child)]) = run.step().map(|it| &it.actions[..]) else {
        return Ok(());
    };
    let is_new = |it: &TrackedObject| it.kind() == child.kind && before.get(&it.uid).is_none();
    while !run.cluster_state().existing().any(is_new) {
        if run.is_overdue(run.timeout())? {
            let message = format!("{} {} was not created again.", child.kind, child.name);
            return Err(run.report(Violation::new(Code::ChildNotRestored, &child.kind, message)));
        }
        run.tick().await?;
    }
    Ok(())
}

/// Waits until the controller is idle and `judge` accepts the state, for as long as the run's
/// patience allows.
pub async fn until_right(
    run: &RunContext<'_>,
    quiet: Duration,
    judge: &Judge<'_>,
    before: Option<&ClusterState>,
) -> Outcome {
    let title = run.phase_title();
    // The violation, and the number of changes to the state when it was found.
    let mut pending: Option<(Violation, usize)> = None;
    let mut scanned = 0;
    loop {
        convergence::until_asserts_hold(run, quiet).await?;
        let now = run.now();
        let hot_loop =
            |seconds| run.recorder.read(|it| symptoms::hot_loop(it, now, seconds, &title));
        let panic = run.recorder.read(|events| {
            symptoms::panic(events, std::mem::replace(&mut scanned, events.len()), &title)
        });
        if let Some(violation) =
            panic.or(controller::crash_loop(run)).or(hot_loop(SECONDS_OF_A_HOT_LOOP))
        {
            return Err(run.report(violation));
        }
        let is_idle = controller::is_up(run)
            && now >= controller::launch_time(run) + quiet
            && hot_loop(1).is_none();
        if is_idle || run.is_overdue(run.timeout() + quiet)? {
            let changes = run.changes().len();
            let violation = match pending.take().filter(|(_, then)| *then == changes) {
                Some((violation, _)) => violation,
                None => match judgement(run, judge, before) {
                    Judgement::Right => return Ok(()),
                    Judgement::Wrong(violation) => return Err(run.report(violation)),
                    Judgement::NotYetRight(violation) => violation,
                },
            };
            if run.is_overdue(run.inputs.patience + quiet)? {
                return Err(run.report(violation));
            }
            pending = Some((violation, changes));
            (run.inputs.on_idle)();
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn judgement(run: &RunContext<'_>, judge: &Judge<'_>, before: Option<&ClusterState>) -> Judgement {
    let (Some(step), Some(before)) = (run.step(), before) else { return Judgement::Right };
    let writes = run.lab.history(|it| Vec::from_iter(it.writes(0..it.accepted_writes())));
    judge(&PhaseEnd {
        step,
        before,
        state: &run.cluster_state(),
        authorship: &Authorship::of(&writes),
    })
}
