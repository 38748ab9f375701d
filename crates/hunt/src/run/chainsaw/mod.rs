//! Performs and checks the operations of a Chainsaw test within one run.

mod asserts;
mod processes;
mod scope;
mod writes;

use anyhow::{Context, Result};

pub use self::asserts::check;
use self::scope::Scope;
use super::context::RunContext;
use crate::scenario::{
    Action, Workload,
    operation::{Operation, Task},
};

/// Returns the UIDs of the objects that the operation has deleted, which may not be gone yet.
pub async fn perform(run: &RunContext<'_>, operation: &Operation) -> Result<Vec<String>> {
    let performed = async {
        let scope = Scope::of(run, &operation.source)?;
        match &operation.task {
            Task::Write(write) => return writes::perform(&scope, write, operation.id).await,
            Task::Run(process) => processes::perform(&scope, process).await?,
            Task::Sleep(time) => tokio::time::sleep(*time).await,
        }
        Ok(Vec::new())
    };
    let deleted = performed.await.with_context(|| operation.source.location.clone())?;
    // Each operation has its own timeout, however long the earlier ones took.
    run.restart_timers();
    Ok(deleted)
}

/// The run's workload, with each Chainsaw operation replaced by the plain actions that it has
/// turned out to be.
pub fn as_performed(run: &RunContext<'_>) -> Workload {
    let (mut workload, performed) = (run.inputs.workload.clone(), run.progress.performed.borrow());
    let plain = |action| match action {
        Action::Chainsaw(operation) => performed.get(&operation.id).cloned().unwrap_or_default(),
        other => vec![other],
    };
    for step in &mut workload.steps {
        step.actions = step.actions.drain(..).flat_map(plain).collect();
    }
    workload
}
