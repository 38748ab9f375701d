//! The faults that strike once a step is over.

use std::time::Duration;

use lab::Outcome;
use proxy::{Action, FaultRule, Filter};
use trace::Verb;

use super::{during::expire, expectations::unmet, keeper, rival, stage::Stage};
use crate::{
    judge::{Code, Wrong},
    plan::{Fault, Plan, Target},
    state::{Difference, World},
};

/// A condition's time is in whole seconds, so one that is written again sooner may not show it.
const A_SECOND: Duration = Duration::from_millis(1050);

pub async fn spoil(stage: &Stage<'_>, plan: &Plan) -> Outcome {
    match &plan.fault {
        Fault::Restart {} => restart(stage, None).await?,
        Fault::LateList { list } => restart(stage, Some(list)).await?,
        Fault::Successor { object } => succeed(stage, object).await?,
        Fault::TimeTravel { back_to, terminating, list } => {
            let phase = stage.cast.scenario.phase_of(Some(*back_to));
            if let Some(version) = phase.and_then(|it| moment(stage, it, *terminating, list)) {
                travel(stage, list, version).await?;
            }
        }
        _ => unreachable!("the others come during a step"),
    }
    stage.stir();
    Ok(())
}

async fn restart(stage: &Stage<'_>, late: Option<&Target>) -> Outcome {
    stage.until(A_SECOND, || stage.silence() >= A_SECOND).await?;
    let (before, changes) = (stage.world(), stage.changes().len());
    keeper::kill(stage).await?;
    let hold = late.map(|list| stage.lab.inject(stage.recipe(Action::HoldList, list)));
    keeper::launch(stage)?;
    let has_fired =
        || hold.as_ref().map_or_else(|| keeper::is_up(stage), |it| !it.hits().is_empty());
    stage.until(keeper::time_to_start(stage), has_fired).await?;
    stage.fired.set(hold.is_none() || has_fired());
    if let Some(hold) = hold {
        stage.give_it_time().await?;
        let last = stage.changes()[changes..].last().map(|it| it.0);
        // They held a moment ago, and nothing has changed but what the program knows.
        if let Some(last) = last.filter(|_| stage.judge().excess(&stage.picture()).is_none())
            && let Some(wrong) = unmet(stage).await?
        {
            let message = format!("While the list is late, {}", wrong.message);
            return Err(stage.went_wrong(Wrong { message, about: vec![last], ..wrong }));
        }
        hold.with_release_note("lets the list through").release();
    }
    keeper::warm_up(stage).await?;
    stage.give_it_time().await?;
    match moved_transition(stage, &before) {
        Some(wrong) => Err(stage.went_wrong(wrong)),
        None => Ok(()),
    }
}

/// The pictures mask all times, so this compares the run with itself.
fn moved_transition(stage: &Stage<'_>, before: &World) -> Option<Wrong> {
    let last = stage.changes().last().map(|it| it.0);
    let now = stage.world();
    before.living().find_map(|old| {
        let (new, object) = (now.get(old.text("uid"))?, format!("{} {}", old.kind(), old.name()));
        let mut differences = Difference::between(&object, &old.object, &new.object);
        let changed = Vec::from_iter(differences.iter().map(|it| it.path.clone()));
        differences.retain(|it| {
            let condition = it.path.strip_suffix(".lastTransitionTime");
            condition.is_some_and(|condition| !changed.contains(&format!("{condition}.status")))
                && !stage.norm.lens.ignored.has(old.kind(), &it.path)
        });
        let message = format!(
            "A restart moved {} of {object}, though the condition is as it was.",
            differences.first()?.path
        );
        Some(Wrong {
            code: Code::TransitionMoved,
            message,
            differences,
            about: Vec::from_iter(last),
        })
    })
}

async fn succeed(stage: &Stage<'_>, object: &Target) -> Outcome {
    let blind = stage.lab.inject(FaultRule::new(Action::HoldWatch, Filter::all()));
    stage.lab.note("holds every watch");
    stage.fired.set(rival::replace(stage, object, async || Ok(())).await?);
    // Or the outcome would depend on how quick the garbage collector is.
    stage.lab.wait_until_idle().await;
    stage.until(keeper::time_to_start(stage), || !stage.world().has_orphans()).await?;
    // The others stay held until it has seen the successor, so that the order is always the same.
    expire(stage, &Target { resource: object.resource.clone(), ..Target::default() }).await?;
    stage.give_it_time().await?;
    blind.with_release_note("lets the other watches catch up").release();
    Ok(())
}

/// The version to go back to.
fn moment(stage: &Stage<'_>, phase: usize, terminating: bool, list: &Target) -> Option<u64> {
    let before = stage.version_before(phase)?;
    if !terminating {
        return Some(before);
    }
    let (world, (group, plural, _)) = (stage.world(), list.parts());
    let listed = world.lives().into_iter().filter(|it| it.group == group && it.resource == plural);
    let marks = listed.filter(|it| it.doomed != it.gone).filter_map(|it| Some(it.doomed?.version));
    marks.filter(|version| *version > before).min()
}

/// A server that is behind is behind for the watch that follows the list, too.
async fn travel(stage: &Stage<'_>, list: &Target, version: u64) -> Outcome {
    keeper::kill(stage).await?;
    let any_version = stage.filter(list).verb(Verb::List).at_version("0");
    let old = stage.lab.inject(FaultRule::new(Action::OldSnapshot(version), any_version));
    let lag = stage.lab.inject(stage.recipe(Action::HoldWatch, list));
    keeper::start(stage).await?;
    stage.fired.set(!old.hits().is_empty());
    stage.give_it_time().await?;
    old.release_quietly();
    lag.with_release_note("lets the watch catch up").release();
    Ok(())
}
