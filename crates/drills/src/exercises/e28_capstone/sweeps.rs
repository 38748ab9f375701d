//! Further trials, in which each step of the work that a promise is about is spoilt in turn.

use serde_json::json;

use super::{basics, operating, reading, writing};
use crate::{
    chores::{
        pools, rivals,
        sites::{
            self, CONTENT_GOES, DELETED, EDITED, FOLLOWER, GROWS, NEW, PAGE, SHRINKS, SITE, create,
            delete,
        },
    },
    story::*,
    subjects::sites::{RETRY_MAX, add, is_settled},
    sweep::{Chore, Deed, Key, Law, Part, Race, Stage, Sweep, laws},
};

pub const ALL: [RequirementTest; 8] = [
    RequirementTest::new(operating::RETRIES.requirement, |lab| {
        Box::pin(play_in_turn(lab, &RETRIES))
    }),
    RequirementTest::new(operating::RETRIES.requirement, |lab| {
        Box::pin(play_in_turn(lab, &REPAIRS))
    }),
    RequirementTest::new(writing::CLEANUP.requirement, |lab| Box::pin(cleanup(lab))),
    RequirementTest::new(basics::PODS.requirement, |lab| Box::pin(play(lab, &PODS))),
    RequirementTest::new(basics::PAGE.requirement, |lab| Box::pin(play(lab, &PAGES))),
    RequirementTest::new(reading::STRANGERS.requirement, |lab| Box::pin(play(lab, &STRANGERS))),
    RequirementTest::new(writing::SHARING.requirement, |lab| Box::pin(play(lab, &SHARING))),
    RequirementTest::new(writing::COUNT.requirement, |lab| Box::pin(play(lab, &COUNT))),
];

async fn begin(lab: &Lab) -> Outcome {
    let site = add(lab).await?;
    lab.measure_reaction_time(lab.start_probe().await?, basics::READY_WRONG, async || {
        is_settled(lab, &site).await
    })
    .await
}

async fn play(lab: &Lab, sweep: &Sweep) -> Outcome {
    begin(lab).await?;
    sweep.play(lab).await
}

async fn play_in_turn(lab: &Lab, sweep: &Sweep) -> Outcome {
    begin(lab).await?;
    sweep.play_in_turn(lab).await
}

async fn cleanup(lab: &Lab) -> Outcome {
    play_in_turn(lab, &CLEANUP).await?;
    CLEANUP.see_an_owner_go(lab, &[PAGE, Part::POD]).await
}

const PODS: Sweep = Sweep {
    owner: SITE,
    contract: sites::is_settled,
    laws: &[],
    chores: &[
        Chore {
            title: "the Site shrinks to nothing",
            stages: &[create::<2>, |key| pools::scale(key, SITE, -2)],
            races: &[Race { title: "it grows", on: "", stage: GROW }],
        },
        Chore {
            races: &[Race {
                title: "it shrinks",
                on: "",
                stage: |key| pools::scale(key, SITE, -1),
            }],
            ..GROWS
        },
        Chore {
            title: "all its Pods are deleted",
            stages: &[create::<2>, pools::delete_pods],
            races: &[],
        },
        Chore {
            title: "a namesake follows the Site",
            stages: &[create::<2>, delete, pools::delete_pods, create::<1>],
            races: &[],
        },
    ],
    retry: None,
    loses_replies: false,
};
const GROW: Stage = |key| pools::scale(key, SITE, 1);

const REWRITTEN: Race =
    Race { title: "the content is written", on: "", stage: |key| FOLLOWER.rewrite_input(key) };
const PAGES: Sweep = Sweep {
    laws: &[sites::TRUE_STATUS],
    chores: &[
        Chore { races: &[REWRITTEN], ..EDITED },
        Chore { races: &[REWRITTEN], ..CONTENT_GOES },
        Chore {
            title: "the Site names other content",
            stages: &[create::<0>, |key| FOLLOWER.point(key, true)],
            races: &[Race {
                title: "it names missing content",
                on: "",
                stage: |key| FOLLOWER.point(key, false),
            }],
        },
        Chore {
            title: "the content loses all its keys",
            stages: &[create::<0>, |key| FOLLOWER.empty_input(key)],
            races: &[],
        },
        Chore { title: "the page gains a key", stages: &[create::<0>, scribble], races: &[] },
        Chore {
            title: "content that two Sites share is edited",
            stages: &[create::<0>, add_a_twin, REWRITTEN.stage],
            races: &[],
        },
    ],
    ..PODS
};

fn scribble(key: &Key) -> Vec<Deed> {
    vec![PAGE.edit(&key.name_of(PAGE), "a key too many", |page| {
        page["data"]["extra"] = json!("scribbled")
    })]
}

fn add_a_twin(key: &Key) -> Vec<Deed> {
    let spec = key.get(SITE).map(|site| &site["spec"]);
    vec![SITE.create(&format!("{}-twin", key.name), json!({ "spec": spec }))]
}

const RETRIES: Sweep = Sweep {
    laws: &[sites::TRUE_STATUS],
    chores: &[Chore { stages: &[create::<1>], ..NEW }, EDITED, SHRINKS, CONTENT_GOES],
    retry: Some(RETRY_MAX),
    ..PODS
};

/// Each of these takes one write, so no echo of another can stand in for a retry.
const REPAIRS: Sweep = Sweep {
    chores: &[
        Chore {
            title: "its Pod is deleted",
            stages: &[create::<1>, pools::delete_pods],
            races: &[],
        },
        Chore {
            title: "its page is deleted",
            stages: &[create::<0>, |key| vec![PAGE.delete(&key.name_of(PAGE))]],
            races: &[],
        },
        Chore {
            title: "its status is wiped",
            stages: &[create::<0>, |key| {
                vec![SITE.edit(&format!("{}/status", key.name), "wipes its status", |it| {
                    it["status"] = json!({})
                })]
            }],
            races: &[],
        },
    ],
    ..RETRIES
};

const TAKEN: &[Race] = &[Race {
    title: "a stranger takes the name",
    on: "configmaps",
    stage: |key| rivals::take_the_name(key, PAGE),
}];
const STRANGERS: Sweep = Sweep {
    laws: &[Law(reading::STRANGER_HARMED, laws::harms_a_stranger)],
    chores: &[
        Chore { races: TAKEN, ..EDITED },
        Chore { races: TAKEN, ..CONTENT_GOES },
        Chore { races: TAKEN, ..DELETED },
    ],
    ..PODS
};

const SCAN: Stage = |key| rivals::set_condition(key, SITE);
const KEEP: Stage = |key| vec![rivals::add_finalizer(SITE, key.name, "audit")];
const SCANNED: Race =
    Race { title: "another controller sets a condition", on: "sites", stage: SCAN };
const SHARING: Sweep = Sweep {
    laws: &[Law(writing::ENTRY_LOST, laws::harms_an_entry), laws::NO_ENTRY_TWICE],
    chores: &[
        Chore {
            stages: &[create::<0>],
            races: &[
                SCANNED,
                Race { title: "another finalizer is added", on: "sites", stage: KEEP },
            ],
            ..NEW
        },
        Chore {
            stages: &[create::<0>, SCAN, |key| FOLLOWER.delete_input(key)],
            races: &[SCANNED],
            ..CONTENT_GOES
        },
        Chore {
            title: "a Site with others' finalizers is deleted",
            stages: &[create_held, KEEP, delete],
            races: &[Race {
                title: "another finalizer is removed",
                on: "sites",
                stage: |key| vec![rivals::remove_finalizers(SITE, key.name, 1)],
            }],
        },
    ],
    ..RETRIES
};

fn create_held(key: &Key) -> Vec<Deed> {
    let metadata = json!({ "finalizers": [rivals::finalizer("backup")] });
    FOLLOWER.create(key, true, json!({ "metadata": metadata, "spec": { "replicas": 0 } }))
}

const COUNT: Sweep = Sweep {
    laws: &[Law(writing::OVER_CREATED, |key, change| pools::over_creates(key, change, SITE))],
    chores: &[GROWS, SHRINKS],
    loses_replies: true,
    ..RETRIES
};

const CLEANUP: Sweep = Sweep {
    laws: &[
        Law(writing::PAGE_STRANDED, |key, change| laws::strands(key, change, SITE, PAGE)),
        laws::NO_ENTRY_TWICE,
    ],
    chores: &[
        Chore {
            stages: &[create::<1>],
            races: &[Race { title: "it is deleted", on: "", stage: delete }],
            ..NEW
        },
        DELETED,
        Chore {
            title: "the Site and its content are deleted",
            stages: &[create::<0>, |key| {
                FOLLOWER.delete_input(key).into_iter().chain(delete(key)).collect()
            }],
            races: &[],
        },
    ],
    loses_replies: true,
    ..RETRIES
};
