//! Waits until the cluster's state has converged at the end of a phase (the controller's start, or
//! one step of a workload), and reports what is wrong if it does not converge.
//!
//! Each sort of run has its own test. A reference run has no fault, and gives the baseline. The
//! oracle compares a run under injected faults with that baseline. A control run makes a fault's
//! change to an object with no race, to show the right outcome.

use std::time::Duration;

use explore::{Code, Violation, text};
use lab::{Outcome, Stop};
use serde_json::Value;
use trace::EventKind;

use super::{
    asserts, backoff,
    context::{RunContext, StateChange},
    controller,
};
use crate::{
    oracle::Acceptance,
    state::{Snapshot, differences_between},
};

/// Where no fault can be at work, a right state that stays for this long ends the phase.
const BRIEF_PAUSE: Duration = Duration::from_millis(120);
/// How often failing asserts are tried again while the observed state does not change.
const ASSERT_INTERVAL: Duration = Duration::from_millis(500);
/// A run whose state has not changed for this long is only waiting for its deadline.
const LONG_PAUSE: Duration = Duration::from_secs(3);
/// How many times `quiet` a step must last, for changes all through it to count as a loop.
const PAUSES_TO_SEE_A_LOOP: u32 = 6;

/// For a reference run: waits until the step's asserts hold, and nothing has changed for `quiet`.
pub async fn until_asserts_hold(run: &RunContext<'_>, quiet: Duration) -> Outcome {
    let time_to_see_a_loop = quiet * PAUSES_TO_SEE_A_LOOP;
    let is_short = run.timeout() < time_to_see_a_loop;
    loop {
        let is_overdue = run.is_overdue(run.timeout() + quiet)?;
        if run.time_unchanged() >= quiet || is_overdue {
            match asserts::first_failure(run).await? {
                None if run.time_unchanged() >= quiet => return Ok(()),
                // So short a step cannot tell a loop from a controller that has only begun its work.
                None if is_short && !run.is_overdue(time_to_see_a_loop)? => {}
                Some(violation) if is_overdue && is_short => {
                    return Err(run.report(controller::crash_loop(run).unwrap_or(violation)));
                }
                violation if is_overdue => return Err(give_up(run, violation, quiet)),
                _ => run.lab.let_time_pass(ASSERT_INTERVAL).await?,
            }
        }
        run.tick().await?;
    }
}

/// The latest snapshot, which is taken again only when the state has changed.
#[derive(Default)]
struct CachedSnapshot {
    snapshot: Option<Snapshot>,
    changes: usize,
}

impl CachedSnapshot {
    fn get(&mut self, run: &RunContext<'_>) -> &Snapshot {
        let changes = run.changes().len();
        if std::mem::replace(&mut self.changes, changes) != changes {
            self.snapshot = None;
        }
        self.snapshot.get_or_insert_with(|| run.snapshot())
    }
}

/// Waits until the oracle accepts the state. If `must_stay` is set and a fault has taken effect,
/// the state must also stay right for longer than the controller has ever been seen to pause.
pub async fn until_accepted(run: &RunContext<'_>, must_stay: bool) -> Outcome {
    let (mut cache, mut asserts_tried_at, mut right_since) =
        (CachedSnapshot::default(), None, None);
    let idle_threshold = run.inputs.baseline.idle_threshold;
    loop {
        let (unchanged, oracle) = (run.time_unchanged(), run.oracle());
        let stay =
            if must_stay && run.injection.any_fired() { idle_threshold } else { BRIEF_PAUSE };
        // A controller that updates a timestamp periodically may never pause for longer than
        // `quiet`.
        let quiet = stay.min(run.inputs.scenario.settings.quiet);
        let is_overdue = run.is_overdue(run.timeout() + stay)?;
        if unchanged >= BRIEF_PAUSE.min(quiet) || is_overdue {
            let snapshot = cache.get(run);
            // An endless loop of creates and deletes is better reported as a loop.
            if let Some(violation) = oracle.extra_write(snapshot)
                && (!is_overdue || endless_changes(run, quiet).is_none())
            {
                return Err(run.report(violation));
            }
            let (acceptance, now) = (oracle.judge(snapshot), run.now());
            let is_right = acceptance != Acceptance::Rejected
                && !run.injection.is_active()
                && controller::is_up(run);
            // A controller in a crash loop is up for a moment after each start. Only the time
            // since its last start counts.
            let since = right_since.unwrap_or(now - unchanged);
            right_since = is_right.then(|| since.max(controller::launch_time(run)));
            let may_end =
                unchanged >= quiet && right_since.is_some_and(|since| now >= since + stay);
            let are_asserts_due = asserts_tried_at.is_none_or(|at| now > at + ASSERT_INTERVAL);
            let mut violation = None;
            match acceptance {
                Acceptance::Accepted if may_end => return Ok(()),
                Acceptance::IfAssertsHold if (may_end && are_asserts_due) || is_overdue => {
                    violation = asserts::first_failure(run).await?;
                    // A fault may have fired while the asserts were being checked.
                    let is_still_quiet =
                        run.time_unchanged() >= quiet && !run.injection.is_active();
                    if violation.is_none() && may_end && is_still_quiet {
                        return Ok(());
                    }
                    asserts_tried_at = Some(run.now());
                }
                Acceptance::Rejected if is_overdue => {
                    violation = oracle.diagnose(snapshot, &run.phase_title());
                }
                _ => {}
            }
            if is_overdue {
                return Err(give_up(run, violation, quiet));
            }
        }
        if unchanged > LONG_PAUSE.max(idle_threshold * 2) {
            (run.inputs.on_idle)();
        }
        let deadline = run.progress.last_stimulus.get() + run.timeout();
        let end = match right_since {
            _ if run.injection.is_active() => Duration::ZERO,
            Some(since) => since + stay,
            None => deadline.saturating_sub(backoff::REAL_ENDING),
        };
        backoff::tick(run, end).await?;
    }
}

/// For a control run, whose right state is not known: waits until the state equals the baseline, or
/// has stayed unchanged for a fifth of `patience`, the time allowed for a recovery. Returns whether
/// the step's asserts hold.
pub async fn until_stable(run: &RunContext<'_>) -> Outcome<bool> {
    let (settings, idle_threshold) =
        (&run.inputs.scenario.settings, run.inputs.baseline.idle_threshold);
    let (short, long) =
        (idle_threshold.min(settings.quiet), (settings.patience / 5).max(idle_threshold * 2));
    let mut cache = CachedSnapshot::default();
    loop {
        let unchanged = run.time_unchanged();
        let is_as_usual = unchanged >= short && run.oracle().accepts(cache.get(run));
        if !run.injection.is_active() && (is_as_usual || unchanged >= long) {
            return Ok(asserts::first_failure(run).await?.is_none());
        }
        if run.is_overdue(run.timeout() + long)? {
            return Err(give_up(run, None, short));
        }
        if unchanged > LONG_PAUSE.max(short * 2) {
            (run.inputs.on_idle)();
        }
        backoff::tick(run, run.now() + long.saturating_sub(unchanged)).await?;
    }
}

/// Ends a run whose time is up, with the likeliest cause.
fn give_up(run: &RunContext<'_>, violation: Option<Violation>, quiet: Duration) -> Stop {
    match controller::crash_loop(run).or_else(|| endless_changes(run, quiet)).or(violation) {
        Some(violation) => run.report(violation),
        None => Stop::Stalled("the step converged just as its time ran out"),
    }
}

/// A violation if the state has kept changing all through the second half of the phase's time.
/// `quiet` is the pause that would have ended the phase.
fn endless_changes(run: &RunContext<'_>, quiet: Duration) -> Option<Violation> {
    let (now, changes) = (run.now(), run.changes());
    let since = now.saturating_sub(run.timeout() / 2);
    let times = Vec::from_iter(
        [since].into_iter().chain(changes.iter().map(|it| it.at.max(since))).chain([now]),
    );
    // A pause as long as the one that ends a reference run means that the controller went idle.
    let pause = (run.inputs.scenario.settings.quiet * 2).min(run.timeout() / 4).max(quiet);
    if times.windows(2).any(|pair| pair[1].saturating_sub(pair[0]) > pause) {
        return None;
    }
    let object_in = |change: &StateChange| {
        run.recorder.read(|events| match &events[change.event].kind {
            EventKind::Observed(observed) => observed.object.clone(),
            _ => Value::Null,
        })
    };
    let (last, earlier) = changes.split_last()?;
    let after = object_in(last);
    let before = earlier
        .iter()
        .rev()
        .map(object_in)
        .find(|it| it["metadata"]["uid"] == after["metadata"]["uid"]);
    let kind = text(&after["kind"]);
    let object = format!("{kind} {}", lab::name_of(&after));
    let differences = differences_between(&object, before.as_ref().unwrap_or(&after), &after);
    let message = format!(
        "After {}, {object} had changed {} times and was still changing.",
        run.phase_title(),
        changes.len()
    );
    Some(Violation::in_object(Code::NeverRests, kind, differences, message).at(last.event))
}
