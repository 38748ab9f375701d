//! Mirrors whose copies cannot be written, and the pace at which a probe tries again.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::Mirror;
use trace::EventId;

use super::mirrors;
use crate::story::*;

/// Refuses each write to the copy of `mirror`, and gives the probe a reason to send one.
pub async fn break_copy<'a>(
    lab: &'a Lab,
    mirror: &Mirror,
    source: &ConfigMap,
) -> Outcome<Fault<'a>> {
    let copy = mirror.copy_name();
    let writes = requests_for::<ConfigMap>().writes().named(&copy);
    let fault = lab.refuse(writes, INTERNAL_ERROR, &format!("writes to {copy}"));
    lab.edit::<Mirror>(&mirror.name_any(), |mirror| mirror.spec.source = source.name_any()).await?;
    Ok(fault)
}

/// Whether `mirror` has a copy of `source`, and says so.
pub async fn is_copied(lab: &Lab, mirror: &Mirror, source: &ConfigMap) -> Outcome<Progress> {
    match mirrors::is_copied(lab, mirror, source).await? {
        Ok(()) => mirrors::has_phase(lab, mirror, "Copied").await,
        complaint => Ok(complaint),
    }
}

/// The time from each attempt to the next, and from the last until now.
pub fn pauses(lab: &Lab, attempts: &[EventId]) -> Vec<Duration> {
    let between = attempts.windows(2).map(|pair| lab.between(pair[0], pair[1]));
    between.chain(attempts.last().map(|last| lab.since(*last))).collect()
}

/// Shows in the timeline what each write of a Mirror's status says.
pub fn show_in_timeline(lab: &Lab) {
    mirrors::show_phases(lab);
    lab.gloss::<ConfigMap>(|_| Some("accepted".into()));
}
