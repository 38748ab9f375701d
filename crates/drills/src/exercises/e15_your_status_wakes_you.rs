//! The checker's script for exercise 15.
//!
//! A Mirror is a custom resource that names a source ConfigMap, and the probe (the learner's
//! controller) keeps a copy of that source. It also sets the Mirror's Ready condition, and each
//! such write triggers another reconcile. The script delays the watch events for those writes,
//! restarts the probe, and edits the status. The probe must repair a wrong status, and never change
//! a correct one or its `lastTransitionTime`.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use probe::mirror::{Mirror, MirrorStatus, READY};
use trace::EventId;

use crate::{
    models::{
        conditions::condition,
        mirrors::{self, MIRROR, MirrorFixture, TRUE_STATUS, UNMARKED, WITH_READY},
    },
    story::*,
};

pub const DRILL: Drill = Drill {
    grants: &[Grant::CONFIG_MAPS, MIRRORS],
    marks: &["RECONCILE"],
    ..Drill::new(15, |lab| Box::pin(run(lab)))
};

const RETRY: Duration = Duration::from_millis(500);
/// Timestamps count whole seconds, so two that are this far apart always differ.
const ECHO_DELAY: Duration = Duration::from_millis(1100);
/// A correct probe may need two rounds, if it wrote twice before it received the event for the
/// first write.
const ROUNDS: usize = 3;

const READY_WRONG: Rule = Rule::new(
    "ready-wrong",
    "Nothing was being held by then. Does this change wake your probe, and does it then write?",
)
.asks_what_triggers_reconcile();
const NEVER_SETTLES: Rule = Rule::new(
    "never-settles",
    "Nothing else had happened. What is the difference between one of those writes and the next?",
);
const CHANGED_ON_RESTART: Rule = Rule::new(
    "changed-on-restart",
    "The status was right already. What does a new process know of what the last one wrote?",
);
const TIME_MOVED: Rule = Rule::new(
    "time-moved",
    "The status of Ready was the same before and after. Which changes count as a transition?",
);
const TIME_FROZEN: Rule =
    Rule::new("time-frozen", "Readers take that time to mean \"true since\". When must it move?");
const NOT_REPAIRED: Rule = Rule::new(
    "status-not-repaired",
    "Your watch was sent that edit. Did a reconcile follow, and what did it compare?",
)
.asks_what_triggers_reconcile();

const SWEEP: Sweep = Sweep {
    model: WITH_READY
        .with_invariants(&[TRUE_STATUS, KeyInvariant::new(TIME_MOVED, moves_the_time)]),
    workloads: mirrors::CHANGING_SOURCES,
    faults: &[FaultKind::Outage, FaultKind::Race],
    retry_delay: RETRY,
};

fn moves_the_time(_: &View, change: &Change) -> Option<String> {
    let [before, after] = [change.before?, change.result(MIRROR)?].map(|it| condition(it, READY));
    (before["status"] == after["status"]
        && before["lastTransitionTime"] != after["lastTransitionTime"])
        .then(|| format!("moved the lastTransitionTime of {}", change.name))
}

async fn run(lab: &Lab) -> Outcome {
    lab.set_timer("LAB_RETRY_MS", RETRY);
    lab.gloss::<Mirror>(|write| {
        let ready = write.after.as_ref()?.condition(READY)?;
        let time = ready.last_transition_time.0.strftime("%H:%M:%S");
        Some(if alters(write) {
            format!("{} since {time}", ready.status)
        } else {
            "no change".into()
        })
    });

    lab.scene("Echoes are prompt");
    let mirror = MirrorFixture::new(lab, "m").await?;
    let follows = async |rule| {
        lab.eventually_after(RETRY, rule, async || mirror.check(&WITH_READY).await).await
    };
    mirror.set_source(true).await?;
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, READY_WRONG, async || mirror.check(&WITH_READY).await)
        .await?;
    lab.expect_mark(UNMARKED, started, &["RECONCILE", &mirror.name]).await?;
    mirror.settle().await?;

    lab.scene("Each echo takes over a second");
    slow_echoes(lab, &mirror).await?;
    follows(READY_WRONG).await?;
    lab.kill_probe().await?;

    lab.scene("The probe restarts, a day later");
    let yesterday =
        Timestamp::from_second(Timestamp::now().as_second())? - SignedDuration::from_hours(24);
    let backdate = |status: &mut MirrorStatus| {
        status.conditions.iter_mut().for_each(|it| it.last_transition_time.0 = yesterday);
    };
    mirror.edit_status("False since yesterday", backdate).await?;
    let bystander = MirrorFixture::new(lab, "idle").await?;
    lab.latest_version::<Mirror>().await?;
    let name = mirror.name.clone();
    let restart = lab.never_write::<Mirror>(CHANGED_ON_RESTART, move |write| {
        changes_on_restart(write).filter(|_| write.name == name)
    });
    let started = lab.start_probe().await?;
    chances::to_reconcile(lab, started, &mirror.name).await?;
    lab.eventually(READY_WRONG, async || bystander.check(&WITH_READY).await).await?;
    lab.stop_enforcing(restart);

    lab.scene("The spec changes, and then the answer does");
    let is_old =
        move |it: &Mirror| it.condition(READY).map(|it| it.last_transition_time.0 == yesterday);
    let still_false = lab.never_write::<Mirror>(TIME_MOVED, move |write| {
        let moved = is_old(write.before.as_ref()?)? && !is_old(write.after.as_ref()?)?;
        moved.then(|| {
            format!("At {{at}} your probe moved the lastTransitionTime of {}.", write.name)
        })
    });
    let other = lab.random_name("source");
    let point = |it: &mut Mirror| it.spec.source = other.clone();
    lab.edit_saying(&mirror.name, &format!("names {other}, also missing"), point).await?;
    follows(READY_WRONG).await?;
    mirror.settle().await?;
    lab.stop_enforcing(still_false);
    mirror.set_source(true).await?;
    follows(READY_WRONG).await?;
    if is_old(&mirror.stored().await?) == Some(true) {
        let message = format!(
            "{} had just become Ready, and said that it had been since yesterday.",
            mirror.name
        );
        return Err(lab.fail(TIME_FROZEN, message, &[]));
    }
    mirror.settle().await?;
    lab.wait_hold_time().await?;

    // A polling timer that repairs both edits must have run a whole period, and so has reconciled
    // the unchanged Mirror too.
    lab.scene("Someone tampers with the status");
    bystander.leave_alone(0);
    let falsify = |status: &mut MirrorStatus| {
        status.conditions.iter_mut().for_each(|it| it.status = "False".into());
    };
    mirror.edit_status("sets Ready=False", falsify).await?;
    follows(NOT_REPAIRED).await?;
    mirror.settle().await?;
    mirror.edit_status("removes Ready", |status| status.conditions.clear()).await?;
    follows(NOT_REPAIRED).await?;

    SWEEP.run(lab).await?;
    // Wait until a new timestamp would differ from every one already written.
    lab.let_time_pass(ECHO_DELAY).await?;
    lab.kill_probe().await?;
    lab.scene("The probe restarts, over Mirrors of every sort");
    lab.latest_version::<Mirror>().await?;
    lab.never_write::<Mirror>(CHANGED_ON_RESTART, changes_on_restart);
    let started = lab.start_probe().await?;
    chances::to_reconcile(lab, started, &mirror.name).await?;
    chances::to_fall_quiet(lab, started).await
}

fn changes_on_restart(write: &Write<Mirror>) -> Option<String> {
    alters(write).then(|| {
        format!(
            "At {{at}} your probe changed {}, and all that was new was the process.",
            write.name
        )
    })
}

/// Causes one status change, and then delivers the probe's watch events one round at a time. Fails
/// unless some round leads to no further change.
async fn slow_echoes(lab: &Lab, mirror: &MirrorFixture<'_>) -> Outcome {
    let changes = |since| -> Vec<EventId> {
        lab.writes(since).iter().filter(|it| alters(it)).map(|it| it.request).collect()
    };
    let mut held = lab.hold_watch::<Mirror>();
    mirror.set_source(false).await?;
    chances::wait_for(lab, || !held.hits().is_empty()).await?;
    let mut echoed = Vec::new();
    for _ in 0..ROUNDS {
        lab.let_time_pass(ECHO_DELAY).await?;
        // Hold writes meanwhile, or an event could be delivered between the two watch holds.
        let gate = lab.gate(requests_for::<Mirror>().writes(), "");
        let released = held.release();
        held = lab.hold_watch::<Mirror>();
        gate.release_quietly();
        chances::to_reconcile(lab, released, &mirror.name).await?;
        if changes(released).is_empty() {
            held.release();
            return Ok(());
        }
        echoed.extend(changes(released));
    }
    let message = format!(
        "{ROUNDS} times running, the echo of your status made your probe change {} again.",
        mirror.name
    );
    Err(lab.fail(NEVER_SETTLES, message, &echoed))
}

/// Whether the write changed anything but `resourceVersion` and `managedFields`.
fn alters(write: &Write<Mirror>) -> bool {
    let content = |mirror: &Option<Mirror>| {
        let mut mirror = mirror.clone()?;
        mirror.metadata.resource_version = None;
        Some((mirror.metadata, mirror.spec, mirror.status))
    };
    content(&write.before) != content(&write.after)
}
