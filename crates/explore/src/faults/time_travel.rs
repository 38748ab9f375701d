//! The `time-travel` fault: the controller under test restarts, and a list with `resourceVersion=0`
//! is answered with an old snapshot, as an API server that is behind may answer it. The controller
//! sees the past again.
//!
//! A streaming list with no version must be current, and client-go begins with one. But after any
//! error it falls back to a plain list at version 0, so the fault refuses that stream once.

use proxy::FaultRule;
use trace::{Request, Verb};

use super::{prelude::*, refuse::INTERNAL_ERROR};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct TimeTravel {
    /// The snapshot is from just before the test's step with this number.
    pub back_to: u32,
    /// If true, the snapshot is instead from the moment in that step at which a listed object
    /// became Terminating.
    pub terminating: bool,
    pub list: RequestSelector,
}

/// Whether `request` is a list, plain or streaming, that accepts any version.
fn may_be_stale(request: &Request) -> bool {
    request.starts_list() && request.version == "0"
}

/// Whether `request` asks for a streaming list that must be current.
fn may_fall_back(request: &Request) -> bool {
    request.verb == Verb::Watch && request.starts_list() && request.version.is_empty()
}

impl Injectable for TimeTravel {
    const PROPERTIES: Properties = Properties::AFTER_STEP;

    fn derive(step: &Step<'_>) -> Vec<Candidate<Self>> {
        let (steps, mut candidates) = (&step.run.steps[..=step.index], Vec::new());
        let Some(this_step) = step.recorded().number else { return candidates };
        for list in step.lists_after_restart(|it| may_be_stale(it) || may_fall_back(it)) {
            let fault = |back_to, terminating| Self { back_to, terminating, list: list.clone() };
            if step.deliveries.iter().any(|delivery| delivery.watch == list) {
                candidates.push(Candidate::new(fault(this_step, false), 4.0));
            }
            let listed = step.recorded().state.of_resource(list.group(), list.plural());
            for moment in listed.filter_map(|object| object.began_terminating()) {
                let then = steps.iter().find(|step| step.events.contains(&moment.event));
                let back_to = then.and_then(|step| step.number).unwrap_or(this_step);
                candidates.push(Candidate::new(fault(back_to, true), 7.0));
            }
        }
        candidates
    }

    fn selectors(&self) -> Vec<&RequestSelector> {
        vec![&self.list]
    }

    async fn inject(&self, injector: &Injector<'_, impl Run>) -> Outcome {
        let Some(version) = self.old_version(injector.run) else { return Ok(()) };
        injector.run.kill().await?;
        let streams = injector.filter(&self.list).and(may_fall_back);
        let refusal = FaultRule::new(Action::Fail(INTERNAL_ERROR), streams).nth(1);
        let refusal = injector.lab().inject(refusal);
        let lists = injector.filter(&self.list).lists().at_version("0");
        let snapshot = injector.lab().inject(FaultRule::new(Action::OldSnapshot(version), lists));
        // A server that is behind is also behind for the watch that follows the list.
        let held = injector.apply(Action::HoldWatch, &self.list);
        injector.start().await?;
        injector.run.wait_for_reaction().await?;
        injector.set_fired(!snapshot.hits().is_empty());
        refusal.release_without_recording();
        snapshot.release_without_recording();
        held.lift("lets the watch catch up");
        Ok(())
    }

    fn topic(&self, _: &Violation) -> Option<Topic> {
        Some(Topic::StaleLists)
    }

    fn tolerance(&self) -> Tolerance {
        Tolerance::HiddenObjects
    }
}

impl fmt::Display for TimeTravel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { back_to, list, .. } = self;
        let when = if self.terminating { "a deletion in" } else { "before" };
        write!(f, "the controller restarts, and its list of {list} is from {when} step {back_to}")
    }
}

impl TimeTravel {
    /// The resourceVersion to go back to, if this run has had that moment.
    fn old_version(&self, run: &impl Run) -> Option<u64> {
        let before_step = run.version_before(self.back_to)?;
        if !self.terminating {
            return Some(before_step);
        }
        let state = run.state();
        let listed = state.of_resource(self.list.group(), self.list.plural());
        let versions = listed.filter_map(|object| Some(object.began_terminating()?.version));
        versions.filter(|version| *version > before_step).min()
    }
}
