//! What is done in one member, about one copy.

use anyhow::Result;
use kube::{
    ResourceExt,
    api::{DynamicObject, PostParams},
};
use probe::fleet::{COPIES, Fleet, Report, State};

use crate::{members::Link, resource, versions::Versions};

// ANCHOR: place
/// Makes the member's copy what the Fleet asks for.
pub async fn place(
    link: &Link,
    fleet: &Fleet,
    member: &str,
    versions: &Versions,
) -> Result<Report> {
    // TODO: Send no write that is not needed, even after a restart, and miss none that is.
    // TODO: A member whose overrides are bad gets no write, and a report that says so.
    let name = fleet.name_any();
    let mut wanted = resource::copy_for(fleet, member)?;
    let written = match link.api.get_opt(&name).await? {
        Some(found) if !is_ours(&found) => return Ok(State::NotOurs.into()),
        Some(found) => {
            wanted.metadata.resource_version = found.metadata.resource_version;
            // These belong to the member's own controllers.
            wanted.metadata.finalizers = found.metadata.finalizers;
            link.api.replace(&name, &PostParams::default(), &wanted).await?
        }
        None => link.api.create(&PostParams::default(), &wanted).await?,
    };
    versions.set(&name, member, resource::version(fleet, member, &written));
    Ok(State::Synced.into())
}
// ANCHOR_END: place

// ANCHOR: remove
/// Deletes our copy, if the member has one. `None` means that it has none any more.
pub async fn remove(_link: &Link, _name: &str) -> Result<Option<Report>> {
    // TODO: Our copy must go, and nothing else. The member stays in the status until it has.
    Ok(None)
}
// ANCHOR_END: remove

pub fn is_ours(object: &DynamicObject) -> bool {
    object.labels().contains_key(COPIES)
}

/// The outcome of a write for which "no such object" is as good as success.
pub fn unless_gone<T>(outcome: kube::Result<T>) -> kube::Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        other => other.map(drop),
    }
}

/// An error as a report, in words that stay the same for as long as the trouble does.
pub fn failure(error: anyhow::Error) -> Report {
    match error.downcast_ref() {
        Some(kube::Error::Api(refusal)) => State::Failed.because(&refusal.message),
        Some(_) => State::Unknown.because("no usable answer"),
        None => State::Failed.because(error),
    }
}
