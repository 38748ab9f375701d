//! Puts each promise of the Site's contract to a trial of its own.

mod basics;
mod operating;
mod reading;
mod sweeps;
mod weather;
mod writing;

use crate::{models::sites, story::*};

pub const DRILL: Drill = Drill {
    grants: &[
        Grant::within_namespace("lab.example", "sites"),
        Grant::PODS,
        Grant::CONFIG_MAPS,
        Grant::CONFIG_MAPS.in_second_namespace(),
    ],
    // The contract says which namespaces the operator may read.
    serves_all_namespaces: false,
    ..Drill::new(28, |lab| Box::pin(run(lab)))
};

const BASICS: [RequirementTest; 3] = [basics::PODS, basics::PAGE, basics::READY];

/// These all begin with a Site that has settled, so they are tried only if the basics are kept.
/// Retries come first, because every later trial begins with a write that goes wrong.
const UNDER_FAULTS: [RequirementTest; 9] = [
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
    let kept = lab.test_requirements(&BASICS, prepare).await?;
    let mut trials = Vec::new();
    match kept.contains(&false) {
        true => UNDER_FAULTS.iter().for_each(|trial| lab.fail_untested(trial.requirement)),
        false => {
            let first = [&UNDER_FAULTS[..], &reading::FURTHER].concat();
            let kept = lab.test_requirements(&first, prepare).await?;
            // Over the many Sites of a sweep, an operator that never rests would swamp the server.
            let rests = |(trial, kept): (&RequirementTest, bool)| {
                kept || trial.requirement.code != operating::REST.requirement.code
            };
            if first.iter().zip(kept).all(rests) {
                trials.extend(sweeps::ALL);
            }
        }
    }
    // No other trial has a Pod that is slow to stop, so failing this one forfeits none.
    trials.extend(kept[0].then_some(basics::SLOW_POD));
    lab.test_requirements(&trials, prepare).await.map(drop)
}

fn prepare(lab: &Lab) {
    lab.set_env("LAB_PUBLIC_NAMESPACE", lab.second_namespace().namespace());
    lab.set_env("LAB_RETRY_MIN_MS", 50);
    lab.set_timer("LAB_RETRY_MAX_MS", sites::RETRY_MAX);
    lab.set_timer("LAB_DEGRADED_AFTER_MS", operating::INERTIA);
    sites::show_in_timeline(lab);
}
