//! Puts each promise of the Site's contract to a trial of its own.

mod basics;
mod clause;
mod operating;
mod reading;
mod weather;
mod writing;

use clause::Clause;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use probe::site::Site;

use crate::{story::*, subjects::sites};

pub const DRILL: Drill = Drill {
    exercise: 28,
    topology: Topology::One,
    grants: &[
        Grant::within_namespace("lab.example", "sites"),
        Grant::PODS,
        Grant::CONFIG_MAPS,
        Grant::CONFIG_MAPS.elsewhere(),
    ],
    marks: &[],
    script: |lab| Box::pin(run(lab)),
};

/// These have no fault in play. The others all begin with a Site that has settled, so they are
/// tried only if these are kept.
const BASICS: [Clause; 3] = [basics::PODS, basics::PAGE, basics::READY];

/// Retries come first, because every later trial begins with a write that goes wrong.
const UNDER_FAULTS: [Clause; 9] = [
    operating::RETRIES,
    reading::SYNC,
    reading::GAPS,
    reading::STRANGERS,
    writing::SHARING,
    writing::COUNT,
    writing::CLEANUP,
    operating::REST,
    operating::DEGRADED,
];

async fn run(lab: &Lab) -> Outcome {
    lab.set("LAB_PUBLIC_NAMESPACE", lab.elsewhere().namespace());
    lab.set("LAB_RETRY_MIN_MS", 50);
    lab.set_timer("LAB_RETRY_MAX_MS", sites::RETRY_MAX);
    lab.set_timer("LAB_DEGRADED_AFTER_MS", operating::INERTIA);

    let mut works = true;
    for clause in BASICS {
        works &= is_kept(lab, clause).await?;
    }
    for clause in UNDER_FAULTS {
        match works {
            true => _ = is_kept(lab, clause).await?,
            false => lab.forfeit(clause.0),
        }
    }
    Ok(())
}

async fn is_kept(lab: &Lab, Clause(promise, trial): Clause) -> Outcome<bool> {
    sites::show_in_timeline(lab);
    let kept = lab.put_to_trial(promise, trial(lab)).await?;
    let public = lab.elsewhere();
    futures::try_join!(
        lab.clear::<Site>(),
        lab.clear::<Pod>(),
        lab.clear::<ConfigMap>(),
        public.clear::<ConfigMap>(),
    )?;
    Ok(kept)
}
