//! Edits a Mirror's conditions between the probe's reading of that list and its writing.

use std::time::Duration;

use probe::mirror::Mirror;

use crate::{
    chores::{
        mirrors::{self as chores, MIRROR},
        rivals,
    },
    story::*,
    subjects::{followed::Followed, scanner::Scanner},
    sweep::{Chore, Law, Race, Stage, Sweep, laws},
};

pub const DRILL: Drill = Drill {
    exercise: 14,
    topology: Topology::Single,
    grants: &[Grant::CONFIG_MAPS, MIRRORS],
    marks: &[],
    script: |lab| Box::pin(run(lab)),
};

const RETRY: Duration = Duration::from_millis(500);

const OVERWROTE: Rule = Rule::new(
    "overwrote-another",
    "Which version of the list was your write built from, and how could the server have known?",
);
const READY_WRONG: Rule = Rule::new(
    "ready-wrong",
    "Nothing was being held by then. Does a change of the source wake your probe, and what \
     follows a write that is refused?",
)
.asks_what_triggers_reconcile();

const SCAN: Stage = |key| rivals::set_condition(key, MIRROR);
const SCANNED: Race = Race { title: "the scanner writes", on: "", stage: SCAN };
const SWEEP: Sweep = Sweep {
    owner: MIRROR,
    contract: chores::is_ready,
    laws: &[Law(OVERWROTE, laws::harms_an_entry), chores::TRUE_STATUS],
    chores: &[
        Chore { races: &[SCANNED, chores::A_MISSING_SOURCE], ..chores::NEW },
        Chore {
            stages: &[chores::create, SCAN, chores::point_elsewhere],
            races: &[SCANNED, chores::A_MISSING_SOURCE],
            ..chores::POINTED
        },
        Chore { races: &[SCANNED], ..chores::SOURCE_GOES },
        chores::EDITED,
    ],
    retry: Some(RETRY),
    loses_replies: false,
};

async fn run(lab: &Lab) -> Outcome {
    lab.set_timer("LAB_RETRY_MS", RETRY);
    let writes = || requests_for::<Mirror>().writes();

    lab.scene("The writers take turns");
    let mirror = Followed::new(lab, "m").await?;
    let follows = async |exists| {
        lab.eventually_after(RETRY, READY_WRONG, async || mirror.is_ready(exists).await).await
    };
    let scanner = Scanner::new(lab, &mirror, OVERWROTE);
    scanner.set("Scanned", "True").await?;
    mirror.set_source(true).await?;
    let started = lab.start_probe().await?;
    lab.measure_reaction_time(started, READY_WRONG, async || mirror.is_ready(true).await).await?;
    mirror.settle().await?;

    lab.scene("Someone writes while your write is on its way");
    let gate = lab.gate(writes(), &format!("a new status for {}", mirror.name));
    mirror.set_source(false).await?;
    let parked = gate.fired().await?;
    scanner.set("Approved", "True").await?;
    gate.release();
    chances::to_react(lab, parked).await?;
    follows(false).await?;
    mirror.settle().await?;

    lab.scene("Someone has written, and your store has not heard");
    let held = lab.hold_watch::<Mirror>();
    scanner.set("Scanned", "False").await?;
    scanner.remove("Approved").await?;
    held.fired().await?;
    let since = lab.next_event_id();
    mirror.set_source(true).await?;
    chances::wait_for(lab, || !lab.requests(since, &writes()).is_empty()).await?;
    lab.wait_hold_time().await?;
    held.release();
    follows(true).await?;
    lab.wait_hold_time().await?;
    SWEEP.play(lab).await
}
