//! Runs the race of exercise 19 against a real kube-controller-manager, in place of a learner's
//! program (the probe). A controller expects a watch event for each Pod that it deletes. If the Pod
//! was already gone, the delete returns 404 and no event follows, so the controller can wait
//! forever. Each script causes that 404, and then gives the controller more work.
//!
//! The controller manager watches every namespace, so it needs a cluster of its own.

mod daemon_set;
mod deployment;
mod replica_set;
mod steps;
mod workload;

pub use steps::WEDGED;
pub use workload::Workload;

pub const WORKLOADS: &[Workload] =
    &[replica_set::WORKLOAD, daemon_set::WORKLOAD, deployment::WORKLOAD];
