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

/// These all begin with a Site that has settled, so they are tried only if the basics are kept.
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

    let has_pods = is_kept(lab, basics::PODS).await?;
    let mut works = has_pods;
    for clause in [basics::PAGE, basics::READY] {
        works &= is_kept(lab, clause).await?;
    }
    for clause in UNDER_FAULTS {
        match works {
            true => _ = is_kept(lab, clause).await?,
            false => lab.forfeit(clause.0),
        }
    }
    // No other trial has a Pod that is slow to stop, so failing this one forfeits none.
    if has_pods {
        is_kept(lab, basics::SLOW_POD).await?;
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
