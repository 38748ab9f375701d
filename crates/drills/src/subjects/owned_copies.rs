//! Mirrors whose copies the probe makes itself, and what can come between a Mirror and its copy.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, ResourceExt};
use probe::mirror::{COPIES, Mirror, mirror_of};

use super::mirrors::has_phase;
use crate::story::*;

/// Takes the label off the copy and spoils its data, in one edit.
pub async fn strip_label(lab: &Lab, mirror: &Mirror) -> Outcome {
    let spoilt = lab.random_name("spoilt");
    let strip = |copy: &mut ConfigMap| {
        copy.labels_mut().remove(COPIES);
        copy.data = Some([("value".to_owned(), spoilt.clone())].into());
    };
    lab.edit_saying(&mirror.copy_name(), "no label, wrong data", strip).await?;
    Ok(())
}

/// Creates somebody else's ConfigMap under the name that `mirror` wants. It has an owner, so that
/// having one is not enough to make an object ours.
pub async fn plant_stranger(lab: &Lab, mirror: &Mirror) -> Outcome<ConfigMap> {
    let named = |name: &str| ConfigMap { metadata: meta(name, &[]), ..ConfigMap::default() };
    let owner = lab.create(named(&lab.random_name("other-app"))).await?;
    let mut stranger = named(&mirror.copy_name());
    stranger.data = Some([("theirs".to_owned(), lab.random_name("v"))].into());
    stranger.owner_references_mut().extend(owner.owner_ref(&()));
    lab.note("plants a stranger, with no label");
    lab.create(stranger).await
}

/// Whether `mirror` has a copy with its label and the data of `source`, and says so.
pub async fn is_copied(lab: &Lab, mirror: &Mirror, source: &ConfigMap) -> Outcome<Progress> {
    let name = mirror.copy_name();
    let complaint = match lab.get::<ConfigMap>(&name).await? {
        None => format!("There was no {name}"),
        Some(copy) if mirror_of(&copy) != Some(&mirror.name_any()) => {
            format!("{name} existed, and still lacked its label")
        }
        Some(copy) if copy.data != source.data => return Ok(same_data(&copy, source)),
        Some(_) => return has_phase(lab, mirror, "Copied").await,
    };
    done_or(false, Mismatch::about(&name, complaint))
}
