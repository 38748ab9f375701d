//! Implements the interface through which the faults of [`explore`] observe and control a run of a
//! hunt.
//!
//! A hunt takes a controller through a scenario (a kuttl test case) with injected faults, and its
//! oracle compares snapshots of the state with a baseline from fault-free runs.

use std::{rc::Rc, time::Duration};

use explore::{ClusterState, Code, Violation, text};
use lab::{Lab, Outcome, ResourceType, Stop, name_of};
use serde_json::Value;
use trace::EventId;

use super::{asserts, backoff, chainsaw, context::RunContext, controller};
use crate::state::differences_between;

/// The minimum length of an outage. Most clients retry several times within it.
const MIN_OUTAGE: Duration = Duration::from_secs(1);

impl explore::Run for RunContext<'_> {
    fn lab(&self) -> &Lab {
        self.lab
    }

    fn name_prefix(&self) -> Option<&str> {
        None
    }

    fn state(&self) -> Rc<ClusterState> {
        self.cluster_state()
    }

    fn resource_type(&self, group: &str, plural: &str) -> Outcome<ResourceType> {
        let resource = self.inputs.catalog.by_plural(group, plural);
        resource.ok_or_else(|| Stop::Inconclusive(format!("{plural} are not served")))
    }

    fn version_before(&self, step: u32) -> Option<u64> {
        self.progress.versions.borrow().get(self.inputs.workload.phase_of(Some(step))?).copied()
    }

    fn manifest_of(&self, object: &Value) -> Option<Value> {
        chainsaw::as_performed(self).manifest(
            self.progress.phase.get(),
            text(&object["kind"]),
            name_of(object),
        )
    }

    /// A scenario defines no concurrent changes, so there is never one to make.
    async fn make_change(&self, _title: &str) -> Outcome<bool> {
        Ok(false)
    }

    fn idle_time(&self) -> Duration {
        self.time_unchanged()
    }

    async fn wait_for_reaction(&self) -> Outcome {
        self.restart_timers();
        let threshold = self.inputs.baseline.idle_threshold;
        // A controller in a loop never becomes idle.
        let limit = threshold * 4 + Duration::from_secs(1);
        backoff::wait(self, limit, || self.time_unchanged() >= threshold).await
    }

    async fn wait_out_outage(&self, _refused: &dyn Fn() -> usize) -> Outcome {
        backoff::wait(self, MIN_OUTAGE.max(self.inputs.baseline.idle_threshold), || false).await
    }

    async fn kill(&self) -> Outcome {
        controller::kill(self).await
    }

    fn launch(&self) -> Outcome {
        controller::launch(self)
    }

    fn is_up(&self) -> bool {
        controller::is_up(self)
    }

    async fn wait_for_watches(&self) -> Outcome {
        controller::wait_for_watches(self).await
    }

    fn time_to_start(&self) -> Duration {
        controller::time_to_start(self)
    }

    async fn broken_since(&self, since: EventId) -> Outcome<Option<Violation>> {
        let last_change = self.changes().last().copied().filter(|change| change.event >= since);
        match last_change {
            // An extra create or delete is reported as such when the phase ends.
            Some(change) if self.oracle().extra_write(&self.snapshot()).is_none() => {
                Ok(asserts::first_failure(self).await?.map(|violation| violation.at(change.event)))
            }
            _ => Ok(None),
        }
    }

    /// Finds a `lastTransitionTime` that moved although its condition's status did not. Snapshots
    /// mask all times, so the oracle cannot see this.
    fn changed_by_restart(&self, before: &ClusterState) -> Option<Violation> {
        let (now, last_change) = (self.cluster_state(), self.changes().last().copied());
        before.existing().find_map(|old| {
            let (kind, object) = (old.kind(), format!("{} {}", old.kind(), old.name));
            let mut differences =
                differences_between(&object, &old.object, &now.get(&old.uid)?.object);
            let changed = Vec::from_iter(differences.iter().map(|it| it.path.clone()));
            differences.retain(|it| {
                let condition = it.path.strip_suffix(".lastTransitionTime");
                condition.is_some_and(|condition| !changed.contains(&format!("{condition}.status")))
                    && !self.inputs.baseline.mask.ignored.covers(kind, &it.path)
            });
            let path = &differences.first()?.path;
            let message =
                format!("A restart changed {path} of {object}, although the condition's status did not change.");
            let violation = Violation::in_object(Code::TransitionMoved, kind, differences, message);
            Some(Violation { event: last_change.map(|change| change.event), ..violation })
        })
    }

    fn removes_foreign_annotations(&self) -> bool {
        self.control.is_some_and(|control| control.drops_the_entry)
    }

    fn fail(&self, violation: Violation) -> Stop {
        self.report(violation)
    }
}
