//! The faults that strike while a step is under way.

use std::time::Duration;

use lab::Outcome;
use proxy::{Action, Interruption, Outage, Refusal};
use trace::{EventId, EventKind, Verb};

use super::{keeper, rival, stage::Stage};
use crate::plan::{Fault, Target};

const REFUSAL: Refusal = Refusal::new(500, "InternalError", "Internal error occurred");
/// The shortest spell of refusals. Most clients try again several times within it.
const SPELL: Duration = Duration::from_secs(1);

/// Plays `step` while `fault` waits for its moment, and strikes.
pub async fn under(
    stage: &Stage<'_>,
    fault: impl Future<Output = Outcome>,
    step: impl Future<Output = Outcome>,
) -> Outcome {
    let fault = async {
        fault.await?;
        stage.is_busy.set(false);
        stage.stir();
        std::future::pending().await
    };
    // In this order, so the fault is in force before the step begins, and is tended first.
    let outcome = tokio::select! {
        biased;
        outcome = fault => outcome,
        outcome = step => outcome,
    };
    stage.lab.proxy().lift_all();
    outcome
}

/// Waits for the first request that `fault` hits, however long that takes. From then on the step
/// cannot end.
async fn first_hit(stage: &Stage<'_>, fault: &lab::InjectedFault<'_>) -> EventId {
    loop {
        let seen = stage.lab.next_event_id();
        if let Some(hit) = fault.hits().first() {
            stage.is_busy.set(true);
            return *hit;
        }
        stage.recorder.wait_for(seen).await;
    }
}

pub async fn strike(stage: &Stage<'_>, fault: &Fault) -> Outcome {
    let inject = |action, target| stage.lab.inject(stage.recipe(action, target));
    let fire = async |action, target| {
        let fault = inject(action, target);
        first_hit(stage, &fault).await;
        stage.fired.set(true);
        fault
    };
    match fault {
        Fault::Kill { write } => {
            let severed = fire(Action::Disconnect, write).await;
            keeper::kill(stage).await?;
            severed.release_quietly();
            keeper::start(stage).await?;
        }
        Fault::LoseReply { write } => _ = fire(Action::LoseReply, write).await.release_quietly(),
        Fault::Refuse { request, spell: false } => {
            fire(Action::Fail(REFUSAL), request).await.release_quietly();
        }
        Fault::Refuse { request, spell: true } => {
            let refusal = inject(Action::Fail(REFUSAL), request);
            if !stage.lab.proxy().interrupt(&stage.filter(request), &Interruption::Close).is_empty()
            {
                stage.lab.note(format!("closes each {request}"));
                // The step may well be over before the program has asked for another.
                stage.is_busy.set(true);
                stage.until(keeper::time_to_start(stage), || !refusal.hits().is_empty()).await?;
                stage.is_busy.set(false);
            }
            first_hit(stage, &refusal).await;
            stage.fired.set(true);
            stage.lab.let_time_pass(SPELL.max(stage.norm.hold)).await?;
            refusal.with_release_note("ends the refusals").release();
        }
        Fault::Lag { write: None, watch } => {
            let lag = fire(Action::HoldWatch, watch).await;
            stage.give_it_time().await?;
            lag.with_release_note(CATCHES_UP).release();
        }
        Fault::Lag { write: Some(write), watch } => {
            let gate = inject(Action::HoldRequest, write);
            first_hit(stage, &gate).await;
            let lag = inject(Action::HoldWatch, watch);
            gate.with_release_note(format!("lets it go, and holds the watch of {watch}")).release();
            stage.is_busy.set(false);
            first_hit(stage, &lag).await;
            stage.fired.set(true);
            stage.give_it_time().await?;
            lag.with_release_note(CATCHES_UP).release();
        }
        Fault::Gap { watch } => {
            let gap = fire(Action::HoldWatch, watch).await;
            stage.give_it_time().await?;
            expire(stage, watch).await?;
            gap.release_quietly();
        }
        Fault::RivalEdit { entry, lag, write } => {
            let gate = inject(Action::HoldRequest, write);
            let request = first_hit(stage, &gate).await;
            let watch = Target {
                resource: write.resource.split('/').take(1).collect(),
                ..Target::default()
            };
            let lag = lag.then(|| inject(Action::HoldWatch, &watch));
            let added = rival::add(stage, *entry, request).await?;
            stage.fired.set(added.is_some());
            gate.release_quietly();
            if let Some(lag) = lag {
                stage.give_it_time().await?;
                lag.with_release_note(CATCHES_UP).release();
            }
            if let Some(added) = added {
                rival::see_it_out(stage, added, true).await?;
            }
        }
        Fault::RivalDelete { write } => {
            let gate = inject(Action::HoldRequest, write);
            let request = first_hit(stage, &gate).await;
            stage.fired.set(rival::delete(stage, request).await?);
            // So that the program has heard of it by the time that its write is answered.
            stage.lab.wait_until_idle().await;
            gate.release_quietly();
        }
        _ => unreachable!("the others come at rest"),
    }
    Ok(())
}

/// Makes a rival's change with no race, by taking the write and its sender away first.
pub async fn inform(stage: &Stage<'_>, fault: &Fault) -> Outcome {
    let (Fault::RivalEdit { write, .. } | Fault::RivalDelete { write }) = fault else {
        unreachable!("no other plan has a rival")
    };
    let lost = stage.lab.inject(stage.recipe(Action::Unreachable(Outage::Hanging), write));
    let request = first_hit(stage, &lost).await;
    keeper::kill(stage).await?;
    lost.release_quietly();
    let added = match fault {
        Fault::RivalEdit { entry, .. } => rival::add(stage, *entry, request).await?,
        _ => None,
    };
    stage.fired.set(
        added.is_some()
            || (matches!(fault, Fault::RivalDelete { .. })
                && rival::delete(stage, request).await?),
    );
    keeper::start(stage).await?;
    match added {
        Some(added) => rival::see_it_out(stage, added, false).await,
        None => Ok(()),
    }
}

const CATCHES_UP: &str = "lets the watch catch up";

/// Ends the watches with a 410, and gives one to any that starts from before now. Then waits for
/// the program to have listed again.
pub async fn expire(stage: &Stage<'_>, watch: &Target) -> Outcome {
    let ((group, plural, _), filter) = (watch.parts(), stage.filter(watch));
    // This resource's own latest version, which a list from a watch cache is sure to have reached.
    let of_it = |it: &&crate::state::Life| it.group == group && it.resource == plural;
    let versions =
        Vec::from_iter(stage.world().lives().into_iter().filter(of_it).map(|it| it.version()));
    stage
        .lab
        .proxy()
        .expire_versions_before(filter.clone(), versions.into_iter().max().unwrap_or_default());
    let since = stage.lab.note(format!("expires the watch of {watch}"));
    stage.lab.proxy().interrupt(&filter, &Interruption::Expire);
    let has_listed = || {
        let watches = stage.lab.requests(since, &filter.clone().verb(Verb::Watch));
        // A streaming list is a watch from the start, and has ended only at its bookmark.
        watches.iter().any(|(id, request)| {
            let ends_it = |it: &EventKind| matches!(it, EventKind::Delivered { watch, kind, .. } if watch == id && kind == "BOOKMARK");
            !request.streams_list || stage.lab.find(*id, ends_it).is_some()
        })
    };
    stage.until(keeper::time_to_start(stage), has_listed).await.map(drop)
}
