//! Puts two objects where a filtered watch cannot see them: the probe's own copy, stripped of its
//! label, and a stranger's ConfigMap under a name that the probe wants.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::Mirror;
use serde_json::{Value, json};
use trace::Verb;

use crate::{
    chores::mirrors::{self as chores, COPY},
    story::*,
    subjects::{mirrors, owned_copies as copies},
    sweep::{Chore, Deed, Key, Law, Sweep, laws},
};

pub const DRILL: Drill = Drill {
    exercise: 13,
    topology: Topology::Single,
    grants: &[Grant::CONFIG_MAPS, MIRRORS],
    marks: &[],
    script: |lab| Box::pin(run(lab)),
};

const RETRY: Duration = Duration::from_secs(1);

const NOT_COPIED: Rule = Rule::new(
    "not-copied",
    "Nothing had this name. Does a missing copy still get made, and then reported?",
);
const COPY_NOT_MENDED: Rule = Rule::new(
    "copy-not-mended",
    "Your store and the server disagree about whether it exists. \
     Which is right, and will the other ever catch up?",
);
const COPY_DELETED: Rule = Rule::new(
    "copy-deleted",
    "What comes back under that name is another object. Did this one have to go?",
);
const STRANGER_TOUCHED: Rule = Rule::new(
    "stranger-touched",
    "It has the name that you want, and that is all. What would show that an object is yours?",
);
const STRANGER_NOT_REPORTED: Rule = Rule::new(
    "stranger-not-reported",
    "Somebody else's object has the name of its copy. How would the Mirror's author find that out?",
);
const NAME_NOT_RETRIED: Rule = Rule::new(
    "name-not-retried",
    "The stranger had been deleted. Which of your watches would have told you so?",
);
const LIVE_READS: Rule = Rule::new(
    "live-reads",
    "That copy was in view all along. When is the store's answer good enough?",
);

const SWEEP: Sweep = Sweep {
    owner: chores::MIRROR,
    contract: chores::minds_strangers,
    laws: &[Law(STRANGER_TOUCHED, laws::harms_a_stranger), chores::TRUE_STATUS],
    chores: &[
        Chore { races: &[chores::TAKEN], ..chores::NEW },
        Chore { races: &[chores::TAKEN], ..chores::POINTED },
        Chore {
            title: "the copy loses its label, and gains a key",
            stages: &[chores::create, spoil],
            races: &[chores::TAKEN],
        },
        Chore {
            title: "the copy loses just its label",
            stages: &[chores::create, |key| {
                vec![COPY.edit(&key.name_of(COPY), "no label", unlabel)]
            }],
            races: &[],
        },
    ],
    retry: Some(RETRY),
    loses_replies: false,
};

fn unlabel(copy: &mut Value) {
    copy["metadata"]["labels"] = Value::Null;
}

fn spoil(key: &Key) -> Vec<Deed> {
    vec![COPY.edit(&key.name_of(COPY), "no label, a key too many", |copy| {
        unlabel(copy);
        copy["data"]["extra"] = json!("spoilt");
    })]
}

async fn run(lab: &Lab) -> Outcome {
    lab.set_timer("LAB_RETRY_MS", RETRY);
    mirrors::show_phases(lab);
    let source = mirrors::add_source(lab).await?;
    let [ours, blocked] = [(); 2].map(|()| mirrors::new_mirror(lab, &source));
    let copied = async |mirror: &Mirror, rule| {
        lab.eventually_after(RETRY, rule, async || copies::is_copied(lab, mirror, &source).await)
            .await
    };
    let our_copy = ours.copy_name();
    lab.never_write::<ConfigMap>(COPY_DELETED, move |write| {
        (write.effect == Effect::Deleted && write.name == our_copy)
            .then(|| format!("At {{at}} your probe deleted {our_copy}, which was its own copy."))
    });

    lab.scene("The copy really is deleted");
    lab.create(ours.clone()).await?;
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, NOT_COPIED, async || {
        copies::is_copied(lab, &ours, &source).await
    })
    .await?;
    lab.watching::<ConfigMap>().await?;
    lab.delete::<ConfigMap>(&ours.copy_name()).await?;
    copied(&ours, NOT_COPIED).await?;
    lab.wait_until_idle().await;

    lab.scene("The copy loses its label");
    copies::strip_label(lab, &ours).await?;
    copied(&ours, COPY_NOT_MENDED).await?;
    lab.wait_until_idle().await;

    lab.scene("A stranger has the name");
    let stranger = copies::plant_stranger(lab, &blocked).await?;
    lab.never_write::<ConfigMap>(STRANGER_TOUCHED, move |write| {
        let did = write.past_tense_verb();
        (write.effect != Effect::Nothing && stranger.uid().as_ref() == Some(&write.uid))
            .then(|| format!("At {{at}} your probe {did} {}, which it had not made.", write.name))
    });
    lab.create(blocked.clone()).await?;
    let reported = async || mirrors::has_phase(lab, &blocked, "NameTaken").await;
    lab.eventually_after(RETRY, STRANGER_NOT_REPORTED, reported).await?;
    // The report's own echo wakes the probe, and must not be what finds the name free.
    if let Some(report) = lab.get::<Mirror>(&blocked.name_any()).await? {
        lab.delivered(&report).await?;
    }
    lab.wait_hold_time().await?;

    lab.scene("The stranger leaves");
    lab.delete::<ConfigMap>(&blocked.copy_name()).await?;
    copied(&blocked, NAME_NOT_RETRIED).await?;
    lab.kill_probe().await?;

    lab.scene("The label goes while the probe is down");
    let reads = requests_for::<ConfigMap>().verb(Verb::Get).named(&blocked.copy_name());
    lab.budget(LIVE_READS, reads, 0, "live reads of a copy that has its label");
    copies::strip_label(lab, &ours).await?;
    lab.latest_version::<ConfigMap>().await?;
    lab.start_probe().await?;
    copied(&ours, COPY_NOT_MENDED).await?;
    lab.wait_hold_time().await?;

    SWEEP.play(lab).await?;
    SWEEP.see_an_owner_go(lab, &[COPY]).await
}
