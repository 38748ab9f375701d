//! Replaces objects with others of the same name, at the moments when a probe cannot notice.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::Mirror;
use serde_json::json;

use crate::{
    chores::mirrors::{self as chores, COPY, FOLLOWER},
    story::*,
    subjects::{
        mirrors,
        owned_copies::is_copied,
        successors::{self, is_withdrawn, replace_mirror, settle},
    },
    sweep::{Chore, Deed, Key, Law, Race, Sweep, laws},
};

pub const DRILL: Drill = Drill {
    exercise: 17,
    topology: Topology::Single,
    grants: &[Grant::CONFIG_MAPS, MIRRORS],
    marks: &[],
    script: |lab| Box::pin(run(lab)),
};

const RETRY: Duration = Duration::from_millis(500);
/// A 410 is an error like any other to `Controller`, which pauses for up to 1.6 s.
const BACKOFF: Duration = Duration::from_secs(2);

const MIRROR_WRONG: Rule = Rule::new(
    "mirror-wrong",
    "Nothing was being held by then. Is each new spec acted on, and a refused write tried again?",
)
.asks_what_triggers_reconcile();
const SUCCESSOR_IGNORED: Rule = Rule::new(
    "successor-ignored",
    "This Mirror is a new object, and your probe has been sent it. What did your probe remember, \
     and about whom?",
);
const WROTE_TO_SUCCESSOR: Rule = Rule::new(
    "wrote-to-successor",
    "The write was meant for the Mirror that had this name before. What in it could have told the \
     server so?",
);
const STRANGER_TOUCHED: Rule = Rule::new(
    "stranger-touched",
    "Your copy had that name until a moment before. Which object did your request ask for?",
);

const REPLACED: Race =
    Race { title: "a namesake replaces the Mirror", on: "", stage: replace::<true> };
const LEFT_BARE: Race =
    Race { title: "a namesake with no source replaces it", on: "", stage: replace::<false> };
const SWEEP: Sweep = Sweep {
    owner: chores::MIRROR,
    contract: chores::withdraws,
    laws: &[Law(STRANGER_TOUCHED, laws::harms_a_stranger), chores::TRUE_STATUS],
    chores: &[
        Chore { races: &[chores::ANOTHER_SOURCE, REPLACED, LEFT_BARE], ..chores::NEW },
        Chore { races: &[chores::TAKEN], ..chores::POINTED_AT_NOTHING },
        Chore {
            title: "a namesake replaces the Mirror",
            stages: &[chores::create, replace::<true>],
            races: &[],
        },
        Chore {
            title: "a namesake with no source replaces it",
            stages: &[chores::create, replace::<false>],
            races: &[],
        },
    ],
    retry: Some(RETRY),
    loses_replies: false,
};

fn replace<const HAS_SOURCE: bool>(key: &Key) -> Vec<Deed> {
    chores::delete(key).into_iter().chain(FOLLOWER.create(key, HAS_SOURCE, json!({}))).collect()
}

async fn run(lab: &Lab) -> Outcome {
    lab.set_timer("LAB_RETRY_MS", RETRY);
    mirrors::show_phases(lab);
    let status_writes = || requests_for::<Mirror>().writes();
    let copied = async |mirror: &Mirror, source: &ConfigMap, rule| {
        lab.eventually_after(BACKOFF, rule, async || is_copied(lab, mirror, source).await).await?;
        settle(lab, mirror).await
    };
    let withdrawn = async |mirror: &Mirror, rule| {
        lab.eventually_after(RETRY, rule, async || is_withdrawn(lab, mirror).await).await?;
        settle(lab, mirror).await
    };

    lab.scene("A Mirror is replaced in plain view");
    let [a, b] = &[mirrors::add_source(lab).await?, mirrors::add_source(lab).await?];
    let mirror = lab.create(mirrors::new_mirror(lab, a)).await?;
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, MIRROR_WRONG, async || is_copied(lab, &mirror, a).await)
        .await?;
    settle(lab, &mirror).await?;
    successors::point_at_nothing(lab, &mirror).await?;
    withdrawn(&mirror, MIRROR_WRONG).await?;
    let mirror = replace_mirror(lab, &mirror, &a.name_any()).await?;
    copied(&mirror, a, MIRROR_WRONG).await?;

    lab.scene("A Mirror is replaced in a gap");
    let held = lab.hold_watch::<Mirror>();
    let mirror = replace_mirror(lab, &mirror, &b.name_any()).await?;
    held.fired().await?;
    lab.expire_watch::<Mirror>(held).await?;
    copied(&mirror, b, SUCCESSOR_IGNORED).await?;

    lab.scene("A Mirror is replaced while a reply is on its way");
    let reply = lab.hold_reply(status_writes(), 0, "a status for the new Mirror");
    let old = lab.create(mirrors::new_mirror(lab, a)).await?;
    reply.fired().await?;
    let new = replace_mirror(lab, &old, &b.name_any()).await?;
    lab.delivered(&new).await?;
    lab.wait_hold_time().await?;
    reply.release();
    copied(&new, b, SUCCESSOR_IGNORED).await?;

    lab.scene("A Mirror is replaced while its status is on its way");
    let gate = lab.gate(status_writes(), "a status for the new Mirror");
    let old = lab.create(mirrors::new_mirror(lab, a)).await?;
    let (name, old_uid) = (old.name_any(), old.uid().unwrap_or_default());
    // The write may be sent before the create is answered, so this judges the history afterwards.
    let parked = gate.fired().await?;
    let new = replace_mirror(lab, &old, &lab.random_name("missing")).await?;
    gate.release();
    chances::to_react(lab, parked).await?;
    for write in lab.writes::<Mirror>(parked) {
        let says_copied = write.after.is_some_and(|it| it.phase() == Some("Copied"));
        if write.name == name && write.uid != old_uid && says_copied {
            let message = format!(
                "Your write of {{at}} made the new {name} say Copied, and its source never existed."
            );
            return Err(lab.fail(WROTE_TO_SUCCESSOR, message, &[write.request]));
        }
    }
    withdrawn(&new, SUCCESSOR_IGNORED).await?;

    lab.scene("A copy is replaced while its delete is on its way");
    let deletes = requests_for::<ConfigMap>().writes().and(|request| request.verb.deletes());
    let gate = lab.gate(deletes, &format!("a delete of {}", mirror.copy_name()));
    let ours = lab.get::<ConfigMap>(&mirror.copy_name()).await?.and_then(|copy| copy.uid());
    let copy = mirror.copy_name();
    lab.never_write::<ConfigMap>(STRANGER_TOUCHED, move |write| {
        let did = write.past_tense_verb();
        (write.name == copy && write.effect != Effect::Nothing && ours.as_ref() != Some(&write.uid))
            .then(|| format!("Your request of {{at}} {did} a stranger's {copy}."))
    });
    successors::point_at_nothing(lab, &mirror).await?;
    let parked = gate.fired().await?;
    successors::replace_copy(lab, &mirror).await?;
    gate.release();
    chances::to_react(lab, parked).await?;
    let reported = async || mirrors::has_phase(lab, &mirror, "SourceMissing").await;
    lab.eventually_after(RETRY, MIRROR_WRONG, reported).await?;

    lab.clear_invariants_and_faults();
    lab.scene("A Mirror is replaced in a gap, by one with the same spec");
    let twin = lab.create(mirrors::new_mirror(lab, a)).await?;
    copied(&twin, a, MIRROR_WRONG).await?;
    let held = lab.hold_watch::<Mirror>();
    let twin = replace_mirror(lab, &twin, &a.name_any()).await?;
    held.fired().await?;
    lab.expire_watch::<Mirror>(held).await?;
    copied(&twin, a, SUCCESSOR_IGNORED).await?;

    SWEEP.play(lab).await?;
    SWEEP.see_an_owner_go(lab, &[COPY]).await
}
