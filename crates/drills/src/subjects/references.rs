//! Mirrors that each name a source of their own, and what their status says about that source.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::{Mirror, MirrorSpec};

use super::mirrors::add_source_named;
use crate::story::*;

pub const COPIED: &str = "Copied";
pub const SOURCE_MISSING: &str = "SourceMissing";

/// Creates `count` Mirrors, and a source for each but the first.
pub async fn with_one_missing(lab: &Lab, count: usize) -> Outcome<Vec<Mirror>> {
    let mirror =
        |_| Mirror::new(&lab.random_name("m"), MirrorSpec { source: lab.random_name("source") });
    let mirrors = lab.create_all((0..count).map(mirror)).await?;
    for mirror in &mirrors[1..] {
        add_source_named(lab, &mirror.spec.source).await?;
    }
    Ok(mirrors)
}

/// Creates the source that `from` lacks, and deletes the source of `to`.
pub async fn move_the_gap(lab: &Lab, from: &Mirror, to: &Mirror) -> Outcome {
    add_source_named(lab, &from.spec.source).await?;
    lab.delete::<ConfigMap>(&to.spec.source).await
}

/// Whether each Mirror tells the truth about its source, and has a copy if there is one to make.
pub async fn are_settled(lab: &Lab) -> Outcome<Progress> {
    let config_maps = lab.list::<ConfigMap>("").await?;
    let named = |name: &str| config_maps.iter().find(|it| it.name_any() == name);
    for mirror in lab.list::<Mirror>("").await? {
        let (name, source) = (mirror.name_any(), &mirror.spec.source);
        let (wanted, fact) = match named(source) {
            Some(_) => (COPIED, "existed"),
            None => (SOURCE_MISSING, "did not exist"),
        };
        if mirror.phase() != Some(wanted) {
            let said = mirror.phase().unwrap_or("nothing");
            return Ok(Err(Mismatch::about(
                &name,
                format!("The status of {name} said {said}, and {source} {fact}"),
            )));
        }
        if let Some(source) = named(source) {
            let Some(copy) = named(&mirror.copy_name()) else {
                return Ok(Err(Mismatch::about(
                    &name,
                    format!("{name} said {COPIED}, and had no copy"),
                )));
            };
            if copy.data != source.data {
                return Ok(same_data(copy, source));
            }
        }
    }
    Ok(Ok(()))
}
