//! Mirrors, their sources and their copies.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::{Mirror, MirrorSpec};

use crate::story::*;

/// Creates a ConfigMap for Mirrors to name.
pub async fn add_source(lab: &Lab) -> Outcome<ConfigMap> {
    add_source_named(lab, &lab.random_name("source")).await
}

/// Creates the ConfigMap that a Mirror names already.
pub async fn add_source_named(lab: &Lab, name: &str) -> Outcome<ConfigMap> {
    let source = ConfigMap {
        metadata: meta(name, &[]),
        data: Some([("value".to_owned(), lab.random_name("v"))].into()),
        ..ConfigMap::default()
    };
    let source = lab.create(source).await?;
    lab.protect([&source]);
    Ok(source)
}

/// A Mirror of `source` that is not in the cluster yet.
pub fn new_mirror(lab: &Lab, source: &ConfigMap) -> Mirror {
    Mirror::new(&lab.random_name("m"), MirrorSpec { source: source.name_any() })
}

/// Creates `count` Mirrors and their copies, as a controller would have left them, and one more
/// copy whose Mirror does not exist. Returns the wanted copies and the stray.
///
/// The stray comes last in a list, so a pruner that has reached it has passed over all the others.
pub async fn with_a_stray(
    lab: &Lab,
    source: &ConfigMap,
    count: usize,
) -> Outcome<(Vec<ConfigMap>, ConfigMap)> {
    let mut mirrors: Vec<Mirror> = (0..=count).map(|_| new_mirror(lab, source)).collect();
    mirrors.sort_by_key(Mirror::name_any);
    lab.create_all(mirrors[..count].to_vec()).await?;
    let mut copies = lab.create_all(mirrors.iter().map(|mirror| mirror.copy_of(source))).await?;
    let stray = copies.remove(count);
    Ok((copies, stray))
}

/// Whether the stray copy has been deleted.
pub async fn is_pruned(lab: &Lab, stray: &ConfigMap) -> Outcome<Progress> {
    let name = stray.name_any();
    let gone = lab.get::<ConfigMap>(&name).await?.is_none();
    done_or(
        gone,
        Mismatch::about(&name, format!("The stray {name}, which has no Mirror, was still there")),
    )
}

/// Whether the copy of `mirror` exists, and has the data of `source`.
pub async fn is_copied(lab: &Lab, mirror: &Mirror, source: &ConfigMap) -> Outcome<Progress> {
    let Some(copy) = lab.get::<ConfigMap>(&mirror.copy_name()).await? else {
        return done_or(
            false,
            Mismatch::about(
                &mirror.name_any(),
                format!("The Mirror {} had no copy", mirror.name_any()),
            ),
        );
    };
    Ok(same_data(&copy, source))
}

/// Whether the status of `mirror` has this phase.
pub async fn has_phase(lab: &Lab, mirror: &Mirror, wanted: &str) -> Outcome<Progress> {
    let name = mirror.name_any();
    let stored = lab.get::<Mirror>(&name).await?;
    let found = stored.as_ref().and_then(Mirror::phase).unwrap_or("not set");
    done_or(
        found == wanted,
        Mismatch::about(&name, format!("The phase of {name} was {found}, and should be {wanted}")),
    )
}

/// Makes the timeline say what phase each write left in a Mirror.
pub fn show_phases(lab: &Lab) {
    lab.gloss::<Mirror>(|write| write.after.as_ref()?.phase().map(Into::into));
}
