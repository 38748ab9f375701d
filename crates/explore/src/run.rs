//! The interface through which an injected fault observes and controls one test run of a
//! controller.

use std::{rc::Rc, time::Duration};

use lab::{Lab, Outcome, ResourceType, Stop};
use serde_json::Value;
use trace::EventId;

use crate::{state::ClusterState, violation::Violation};

/// One execution of a workload, the script of steps that plays the cluster's user, against a
/// controller. The `sweep` module and the `hunt` crate each implement this trait.
pub trait Run {
    /// The test environment: the namespace, the fault-injecting proxy and the record of events.
    fn lab(&self) -> &Lab;

    /// The name prefix of this run's objects, if other runs share its controller process.
    fn name_prefix(&self) -> Option<&str>;

    /// The cluster as it is now.
    fn state(&self) -> Rc<ClusterState>;

    fn resource_type(&self, group: &str, plural: &str) -> Outcome<ResourceType>;

    /// The server's resourceVersion just before the step with this number began.
    fn version_before(&self, step: u32) -> Option<u64>;

    /// A manifest that recreates `object`. `None` if the test itself did not create the object.
    fn manifest_of(&self, object: &Value) -> Option<Value>;

    /// Makes the workload's concurrent change with this title. Returns false if there is no such
    /// change.
    async fn make_change(&self, title: &str) -> Outcome<bool>;

    /// For how long the controller has been idle.
    fn idle_time(&self) -> Duration;

    /// Waits until the controller has done whatever it is going to do in the present situation.
    async fn wait_for_reaction(&self) -> Outcome;

    /// Waits for as long as an outage should last. `refused` counts the requests refused so far.
    async fn wait_out_outage(&self, refused: &dyn Fn() -> usize) -> Outcome;

    async fn kill(&self) -> Outcome;

    /// Starts the controller, and does not wait for it.
    fn launch(&self) -> Outcome;

    /// Whether the controller is running, and has reached the server since it was launched.
    fn is_up(&self) -> bool;

    /// Waits until a controller that was just launched has opened its watches.
    async fn wait_for_watches(&self) -> Outcome;

    /// The longest that a start or a relist is waited for.
    fn time_to_start(&self) -> Duration;

    /// Returns what the controller has broken since the event `since`. The state must have been
    /// correct at that event, and only the controller may have acted since.
    async fn broken_since(&self, since: EventId) -> Outcome<Option<Violation>>;

    /// Returns a change that a mere restart has made to the state `before`. A run whose invariants
    /// already forbid such changes needs no check here.
    fn changed_by_restart(&self, _before: &ClusterState) -> Option<Violation> {
        None
    }

    /// Whether the controller is known to remove other writers' annotations on purpose.
    fn removes_foreign_annotations(&self) -> bool {
        false
    }

    /// Records `violation`. The caller must return the result, which ends the run.
    fn fail(&self, violation: Violation) -> Stop;
}
