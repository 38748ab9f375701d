//! Takes a run through its phases: the controller's start, and then each step of the workload.
//!
//! A plan is a list of faults to inject. The baseline is what the reference runs have shown.

use std::{collections::HashSet, future::pending, ops::Range, rc::Rc, time::Duration};

use explore::{ClusterState, Control, Plan, Timing};
use lab::Outcome;
use trace::{EventId, history::Author};

use super::{
    backoff,
    checking::{self, Judge},
    context::RunContext,
    controller, convergence, steps,
};
use crate::oracle::ControlBaseline;

/// A pause of this length gives the objects of two steps different timestamps, which have whole
/// seconds.
const PACE: Duration = Duration::from_millis(1050);

/// The purpose of a run.
#[derive(Clone, Copy)]
pub enum Mode<'a> {
    /// No fault and no baseline. A step ends when its asserts hold and nothing has changed for
    /// `quiet`.
    Reference { quiet: Duration },
    /// The first run of a project's samples, in which nothing is a failure but the start.
    Survey { quiet: Duration, may_poll: bool },
    /// No fault. A step ends when nothing has changed for `quiet`, and `judge` accepts the state.
    Check { quiet: Duration, judge: &'a Judge<'a> },
    /// The plan's faults are injected, and the run is judged by the baseline and by `control`.
    Fault { plan: &'a Plan, control: Option<&'a ControlBaseline> },
    /// The plan's changes to objects are made with no race, to learn their right outcome.
    Control { plan: &'a Plan, control: Control },
    /// No fault, and a wait at the end of one phase, to see whether time alone changes the state.
    Idle { phase: usize, wait: Duration },
}

/// A phase that a run has completed.
pub struct Phase {
    /// The number of its step. `None` for the controller's start.
    pub step: Option<u32>,
    pub events: Range<EventId>,
    /// The cluster at the end of the phase.
    pub state: Rc<ClusterState>,
    pub duration: Duration,
    /// The longest time from one change of the state to the next.
    pub longest_pause: Duration,
    pub asserts_hold: bool,
}

/// Runs the phases in order, and adds each to `completed` as it ends.
pub async fn run_all(run: &RunContext<'_>, mode: Mode<'_>, completed: &mut Vec<Phase>) -> Outcome {
    let count = run.control.map_or(run.inputs.workload.steps.len() + 1, |it| it.phases.len());
    for phase in 0..count {
        let first_event = run.begin_phase(phase).await?;
        let asserts_hold = run_phase(run, mode, completed, first_event, phase + 1 == count).await?;
        if let Mode::Idle { phase: last, wait } = mode
            && last == phase
        {
            (run.inputs.on_idle)();
            backoff::wait(run, wait, || false).await?;
            return convergence::until_accepted(run, true).await;
        }
        completed.push(end_phase(run, first_event, asserts_hold));
        let step = run.step().map(|step| step.number);
        if run.injection.missed(step) || run.injection.side_effects.ends_the_workload.get() {
            break;
        }
        if run.inputs.is_paced && step.is_some() && phase + 1 < count {
            tokio::time::sleep(run.inputs.scenario.settings.quiet.min(PACE)).await;
        }
    }
    Ok(())
}

/// Runs one phase, and returns whether the step's asserts hold. Only a control run can end a phase
/// with asserts that fail.
async fn run_phase(
    run: &RunContext<'_>,
    mode: Mode<'_>,
    earlier: &[Phase],
    first_event: EventId,
    is_last: bool,
) -> Outcome<bool> {
    let (injection, step) = (run.injection, run.step().map(|step| step.number));
    let converge = async |is_after_fault: bool| match mode {
        Mode::Reference { quiet } => {
            if let Some(before) = earlier.last() {
                checking::until_child_is_restored(run, &before.state).await?;
            }
            convergence::until_asserts_hold(run, quiet).await.map(|()| true)
        }
        Mode::Survey { quiet, may_poll } => {
            checking::until_surveyed(run, quiet, may_poll && step == Some(1)).await.map(|()| true)
        }
        Mode::Check { quiet, judge } => {
            checking::until_right(run, quiet, judge, earlier.last().map(|it| &*it.state))
                .await
                .map(|()| true)
        }
        Mode::Control { .. } if is_after_fault || injection.any_fired() => {
            convergence::until_stable(run).await
        }
        _ => convergence::until_accepted(run, is_after_fault || is_last).await.map(|()| true),
    };

    let has_faults = injection.has_faults(step, Timing::DuringStep);
    let faults = async {
        if has_faults {
            injection.during_step(run, step).await?;
            run.restart_timers();
        }
        pending().await
    };
    let workload = async {
        perform(run, mode).await?;
        converge(has_faults).await
    };
    // In this order, the faults are in force before the step begins.
    let asserts_hold = tokio::select! {
        biased;
        error = faults => error,
        asserts_hold = workload => asserts_hold,
    }?;
    if !injection.has_faults(step, Timing::AfterStep) {
        return Ok(asserts_hold);
    }
    injection.after_step(run, step, first_event).await?;
    run.restart_timers();
    converge(true).await
}

async fn perform(run: &RunContext<'_>, mode: Mode<'_>) -> Outcome {
    let Some(step) = run.step() else {
        steps::deploy(run).await?;
        return match mode {
            Mode::Reference { quiet } | Mode::Survey { quiet, .. } | Mode::Check { quiet, .. } => {
                // A pause that a controller makes in its work says nothing about its start.
                controller::start_without_baseline(
                    run,
                    quiet.min(run.inputs.scenario.settings.quiet * 2),
                )
                .await
            }
            _ => controller::start(run).await,
        };
    };
    match mode {
        Mode::Survey { .. } => steps::attempt(run, step).await,
        _ => steps::perform(run, step).await,
    }
}

fn end_phase(run: &RunContext<'_>, first_event: EventId, asserts_hold: bool) -> Phase {
    let (progress, changes) = (run.progress, run.changes());
    if let Some(last) = changes.last().filter(|_| run.injection.any_fired()) {
        let recovery = last.at.saturating_sub(progress.last_stimulus.get());
        progress.recovery.set(progress.recovery.get().max(recovery));
    }
    // A pause that ends in a write of the workload is not the controller's.
    let revisions = run.lab.history(|history| history.revisions()).into_iter();
    let own = HashSet::<u64>::from_iter(
        revisions.filter(|it| it.author == Author::Drill).map(|it| it.version),
    );
    let pairs = changes.windows(2).filter(|pair| !own.contains(&pair[1].version));
    let pauses = pairs.map(|pair| pair[1].at - pair[0].at);
    Phase {
        step: run.step().map(|it| it.number),
        events: first_event..run.lab.next_event_id(),
        state: run.cluster_state(),
        duration: run.now() - progress.phase_began.get(),
        longest_pause: pauses.max().unwrap_or(Duration::ZERO),
        asserts_hold,
    }
}
