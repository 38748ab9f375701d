//! Makes a probe change a status and change it back, before it has heard of the first change.

use std::time::Duration;

use probe::mirror::Mirror;

use crate::{
    models::mirrors::{self, MirrorFixture, UNMARKED, WITH_PHASE},
    story::*,
};

pub const DRILL: Drill = Drill {
    grants: &[Grant::CONFIG_MAPS, MIRRORS],
    marks: &["RECONCILE"],
    ..Drill::new(16, |lab| Box::pin(run(lab)))
};

const RETRY: Duration = Duration::from_millis(500);

const PHASE_WRONG: Rule = Rule::new(
    "phase-wrong",
    "Nothing was in your probe's way. Does a change of the source wake it, and does it then report?",
).asks_what_triggers_reconcile();
const STATUS_STUCK: Rule = Rule::new(
    "status-stuck",
    "Find that Mirror's last RECONCILE. Which phase did the store hold then, which did the server \
     hold, and what happened when the store caught up?",
);

const SWEEP: Sweep = Sweep {
    model: WITH_PHASE,
    workloads: mirrors::CHANGING_SOURCES,
    faults: &[FaultKind::Outage, FaultKind::Race, FaultKind::LoseReply],
    retry_delay: RETRY,
};

async fn run(lab: &Lab) -> Outcome {
    lab.set_timer("LAB_RETRY_MS", RETRY);
    mirrors::show_phases(lab);

    lab.scene("The store keeps up");
    let mirror = MirrorFixture::new(lab, "m").await?;
    let bystander = MirrorFixture::new(lab, "idle").await?;
    let started = lab.start_probe().await?;
    // The pace spans two writes, so that it takes in a sleep that follows the first.
    lab.measure_reaction_time(started, PHASE_WRONG, async || mirror.check(&WITH_PHASE).await)
        .await?;
    mirror.set_source(true).await?;
    lab.measure_reaction_time(started, PHASE_WRONG, async || mirror.check(&WITH_PHASE).await)
        .await?;
    lab.expect_mark(UNMARKED, started, &["RECONCILE", &mirror.name]).await?;
    lab.eventually(PHASE_WRONG, async || bystander.check(&WITH_PHASE).await).await?;
    mirror.settle().await?;
    // One pass that finds the phase right already, since that is where a timer is most tempting.
    let (edited, other) = (lab.next_event_id(), lab.random_name("source"));
    let point = |it: &mut Mirror| it.spec.source = other.clone();
    lab.edit_saying(&bystander.name, "another missing source", point).await?;
    chances::to_reconcile(lab, edited, &bystander.name).await?;
    // A timer that mends both of the next cases has run two whole periods.
    bystander.leave_alone(1);

    lab.scene("The source goes and comes back");
    there_and_back(lab, &mirror, true).await?;

    lab.scene("The source goes for a while");
    mirror.set_source(false).await?;
    lab.eventually_after(RETRY, PHASE_WRONG, async || mirror.check(&WITH_PHASE).await).await?;
    mirror.settle().await?;

    lab.scene("The source comes and goes again");
    there_and_back(lab, &mirror, false).await?;
    SWEEP.run(lab).await
}

/// The source `exists`, or does not, both before and after. In between, the Mirror's watch is held.
async fn there_and_back(lab: &Lab, mirror: &MirrorFixture<'_>, exists: bool) -> Outcome {
    let held = lab.hold_watch::<Mirror>();
    let left = lab.next_event_id();
    mirror.set_source(!exists).await?;
    chances::wait_for(lab, || mirror.wrote_phase(left, !exists)).await?;

    let returned = lab.next_event_id();
    mirror.set_source(exists).await?;
    chances::to_reconcile(lab, returned, &mirror.name).await?;
    held.release();

    lab.eventually_after(RETRY, STATUS_STUCK, async || mirror.check(&WITH_PHASE).await).await?;
    mirror.settle().await
}
