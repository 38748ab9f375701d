//! Mirrors, their sources and their copies.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::{Mirror, MirrorSpec};

use crate::lab::{Lab, Outcome, Progress, meta, unless};

/// Creates a ConfigMap for Mirrors to name.
pub async fn add_source(lab: &Lab) -> Outcome<ConfigMap> {
    let source = ConfigMap {
        metadata: meta(&lab.name("source"), &[]),
        data: Some([("value".to_owned(), lab.name("v"))].into()),
        ..ConfigMap::default()
    };
    let source = lab.create(source).await?;
    lab.protect([&source]);
    Ok(source)
}

/// A Mirror of `source` that is not in the cluster yet.
pub fn mirror_of(lab: &Lab, source: &ConfigMap) -> Mirror {
    Mirror::new(&lab.name("m"), MirrorSpec { source: source.name_any() })
}

/// Creates `count` Mirrors and their copies, as a controller would have left them, and returns
/// the copies.
pub async fn with_copies(lab: &Lab, source: &ConfigMap, count: usize) -> Outcome<Vec<ConfigMap>> {
    let mirrors = lab.create_all((0..count).map(|_| mirror_of(lab, source))).await?;
    lab.create_all(mirrors.iter().map(|mirror| mirror.copy_of(source))).await
}

/// Creates a copy whose Mirror does not exist.
pub async fn stray_copy(lab: &Lab, source: &ConfigMap) -> Outcome<ConfigMap> {
    lab.create(mirror_of(lab, source).copy_of(source)).await
}

/// Whether the stray copy has been deleted.
pub async fn is_pruned(lab: &Lab, stray: &ConfigMap) -> Outcome<Progress> {
    let name = stray.name_any();
    let gone = lab.get::<ConfigMap>(&name).await?.is_none();
    unless(gone, format!("The stray {name}, which has no Mirror, was still there"))
}
