//! The end of a Fleet: its copies go first, then its record, then its finalizer.

use kube::{ResourceExt, runtime::controller::Action};
use probe::fleet::{Fleet, SYNC_CONTROLLER};

use crate::{Context, dispatch, finalizers};

// ANCHOR: finish
pub async fn finish(fleet: &Fleet, context: &Context) -> kube::Result<Action> {
    if !finalizers::has(fleet, SYNC_CONTROLLER) {
        return Ok(Action::await_change());
    }
    let name = fleet.name_any();
    // TODO: keep the finalizer until each member that may have a copy is known to have none.
    // TODO: if `fleet.orphans()`, take our label off each copy, and do not delete it.
    for member in context.members.joined().values() {
        let work = async { dispatch::remove(&*context.members.link(member).await?, &name).await };
        if let Err(report) = dispatch::attempt(member, context.settings.member_timeout, work).await
        {
            eprintln!("skipping {}: {}", member.name_any(), report.message);
        }
    }
    // TODO: the Fleet's recorded versions must go too.
    finalizers::remove(&context.api, fleet, SYNC_CONTROLLER).await?;
    Ok(Action::await_change())
}
// ANCHOR_END: finish
