//! Waits for the end of a phase, and says what is wrong if it does not come.

use std::time::Duration;

use lab::{Outcome, Stop};
use trace::{EventId, EventKind};

use super::{expectations::unmet, keeper, stage::Stage};
use crate::{
    judge::{Code, Wrong},
    state::{Difference, Picture},
};

/// So long a silence ends a phase in which no fault can be at work, once its state is right.
const MOMENT: Duration = Duration::from_millis(120);
/// How often asserts are tried again while nothing that we watch changes.
const AGAIN: Duration = Duration::from_millis(500);
/// A run that has been silent for this long is only waiting.
const IDLE: Duration = Duration::from_secs(3);

/// Until the asserts hold and nothing has changed for `quiet`.
pub async fn as_a_reference(stage: &Stage<'_>, quiet: Duration) -> Outcome {
    loop {
        let is_overdue = stage.is_overdue(stage.patience() + quiet)?;
        if stage.silence() >= quiet || is_overdue {
            match unmet(stage).await? {
                None if stage.silence() >= quiet => return Ok(()),
                wrong if is_overdue => return Err(give_up(stage, wrong)),
                _ => stage.lab.let_time_pass(AGAIN).await?,
            }
        }
        stage.tick().await?;
    }
}

/// The picture, which is drawn anew only when something has changed.
#[derive(Default)]
struct Easel(Option<(usize, Picture)>);

impl Easel {
    fn picture(&mut self, stage: &Stage<'_>) -> &Picture {
        let changes = stage.changes().len();
        self.0.take_if(|(drawn_at, _)| *drawn_at != changes);
        &self.0.get_or_insert_with(|| (changes, stage.picture())).1
    }
}

/// Until the state is that of the reference, or of the control. If the program `may_yet_err`, it
/// must stay so for longer than the program has been seen to pause.
pub async fn as_the_norm(stage: &Stage<'_>, may_yet_err: bool) -> Outcome {
    let (mut easel, mut tried_at, mut right_since) = (Easel::default(), None, None);
    loop {
        let (silence, judge) = (stage.silence(), stage.judge());
        let hold = if may_yet_err && stage.fired.get() { stage.norm.hold } else { MOMENT };
        // A program that stamps a status now and then is silent for no longer than in a reference.
        let quiet = hold.min(stage.cast.scenario.settings.quiet);
        let is_overdue = stage.is_overdue(stage.patience() + hold)?;
        if silence >= MOMENT.min(quiet) || is_overdue {
            let picture = easel.picture(stage);
            // A loop of creates and deletes is better told as what it is.
            if let Some(wrong) =
                judge.excess(picture).filter(|_| !is_overdue || restless(stage).is_none())
            {
                return Err(stage.went_wrong(wrong));
            }
            let (accepted, now) = (judge.accepts(picture), stage.recorder.now());
            let is_right = accepted.is_some() && !stage.is_busy.get() && keeper::is_up(stage);
            right_since = right_since.or(Some(now - silence)).filter(|_| is_right);
            let may_end = silence >= quiet && right_since.is_some_and(|since| now >= since + hold);
            let is_time_to_try = tried_at.is_none_or(|at| stage.recorder.now() > at + AGAIN);
            let mut wrong = None;
            match accepted {
                Some(false) if may_end => return Ok(()),
                Some(true) if (may_end && is_time_to_try) || is_overdue => {
                    wrong = unmet(stage).await?;
                    // The fault may have fired while we were asking.
                    if wrong.is_none()
                        && may_end
                        && stage.silence() >= quiet
                        && !stage.is_busy.get()
                    {
                        return Ok(());
                    }
                    tried_at = Some(stage.recorder.now());
                }
                None if is_overdue => wrong = judge.diagnose(picture, &stage.title()),
                _ => {}
            }
            if is_overdue {
                return Err(give_up(stage, wrong));
            }
        }
        if silence > IDLE.max(stage.norm.hold * 2) {
            (stage.make_way)();
        }
        stage.tick().await?;
    }
}

/// Until the state is that of the reference, or has stayed another for a fifth of the patience.
/// Says whether the asserts hold.
pub async fn as_a_control(stage: &Stage<'_>) -> Outcome<bool> {
    let (mut easel, hold) =
        (Easel::default(), stage.norm.hold.min(stage.cast.scenario.settings.quiet));
    let long = (stage.cast.scenario.settings.patience / 5).max(stage.norm.hold * 2);
    loop {
        let silence = stage.silence();
        let is_usual = silence >= hold && stage.judge().accepts(easel.picture(stage)).is_some();
        if !stage.is_busy.get() && (is_usual || silence >= long) {
            return Ok(unmet(stage).await?.is_none());
        }
        if stage.is_overdue(stage.patience() + long)? {
            return Err(give_up(stage, None));
        }
        if silence > IDLE.max(hold * 2) {
            (stage.make_way)();
        }
        stage.tick().await?;
    }
}

fn give_up(stage: &Stage<'_>, wrong: Option<Wrong>) -> Stop {
    match keeper::will_not_stay(stage).or_else(|| restless(stage)).or(wrong) {
        Some(wrong) => stage.went_wrong(wrong),
        None => Stop::Stalled("the step came right just as its time ran out"),
    }
}

/// Whether the state has been changing all through the second half of the program's time.
fn restless(stage: &Stage<'_>) -> Option<Wrong> {
    let (now, changes) = (stage.recorder.now(), stage.changes());
    let since = now.saturating_sub(stage.patience() / 2);
    let times = Vec::from_iter(
        [since].into_iter().chain(changes.iter().map(|it| it.1.max(since))).chain([now]),
    );
    // With pauses as long as those that end a reference, it is at rest.
    let pause = (stage.cast.scenario.settings.quiet * 2).min(stage.patience() / 4);
    if times.windows(2).any(|pair| pair[1].saturating_sub(pair[0]) > pause) {
        return None;
    }
    let object_in = |id: EventId| {
        stage.recorder.read(|events| match &events[id].kind {
            EventKind::Observed(seen) => seen.object.clone(),
            _ => serde_json::Value::Null,
        })
    };
    let last = changes.last()?.0;
    let after = object_in(last);
    let earlier = changes.iter().rev().skip(1).map(|(id, _)| object_in(*id));
    let before = earlier.into_iter().find(|it| it["metadata"]["uid"] == after["metadata"]["uid"]);
    let object = format!("{} {}", after["kind"].as_str().unwrap_or_default(), lab::name_of(&after));
    let differences =
        Difference::between(&object, &before.unwrap_or_else(|| after.clone()), &after);
    let message = format!(
        "After {}, {object} was still changing, {} changes on.",
        stage.title(),
        changes.len()
    );
    Some(Wrong { code: Code::NeverRests, message, differences, about: vec![last] })
}
