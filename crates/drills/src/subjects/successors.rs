//! Objects that are deleted, and others that then take their names.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::{Mirror, MirrorSpec};

use crate::story::*;

const NOT_GONE: Rule =
    Rule::new("not-gone", "This exercise needs no finalizer. Has your probe put one there?");

/// Deletes `old`, and creates a Mirror of `source` under its name.
pub async fn replace_mirror(lab: &Lab, old: &Mirror, source: &str) -> Outcome<Mirror> {
    remove::<Mirror>(lab, &old.name_any()).await?;
    let new =
        lab.create(Mirror::new(&old.name_any(), MirrorSpec { source: source.into() })).await?;
    lab.note(format!("the new {} names {source}", new.name_any()));
    Ok(new)
}

/// Deletes the copy of `mirror`, and creates somebody else's ConfigMap under its name.
pub async fn replace_copy(lab: &Lab, mirror: &Mirror) -> Outcome<ConfigMap> {
    let name = mirror.copy_name();
    remove::<ConfigMap>(lab, &name).await?;
    let data = Some([("theirs".to_owned(), lab.random_name("v"))].into());
    let stranger = ConfigMap { metadata: meta(&name, &[]), data, ..ConfigMap::default() };
    let stranger = lab.create(stranger).await?;
    lab.note(format!("the new {name} is a stranger's"));
    Ok(stranger)
}

async fn remove<K: Subject>(lab: &Lab, name: &str) -> Outcome {
    lab.delete::<K>(name).await?;
    let complaint = format!("{name} had been deleted, and was still there");
    lab.eventually(NOT_GONE, async || done_or(lab.get::<K>(name).await?.is_none(), &complaint))
        .await
}

/// Makes `mirror` name a source that does not exist.
pub async fn point_at_nothing(lab: &Lab, mirror: &Mirror) -> Outcome {
    let nothing = lab.random_name("missing");
    let point = |mirror: &mut Mirror| mirror.spec.source = nothing.clone();
    lab.edit_saying(&mirror.name_any(), &format!("names {nothing}"), point).await?;
    Ok(())
}

/// Whether `mirror` says that its source is missing, and its copy has gone.
pub async fn is_withdrawn(lab: &Lab, mirror: &Mirror) -> Outcome<Progress> {
    let name = mirror.copy_name();
    if lab.get::<ConfigMap>(&name).await?.is_some() {
        return done_or(
            false,
            Mismatch::about(&name, format!("{name} was still there, and its Mirror had no source")),
        );
    }
    super::mirrors::has_phase(lab, mirror, "SourceMissing").await
}

/// Waits until the probe has been sent `mirror` as it is stored, and has fallen quiet.
pub async fn settle(lab: &Lab, mirror: &Mirror) -> Outcome {
    if let Some(stored) = lab.get::<Mirror>(&mirror.name_any()).await? {
        lab.delivered(&stored).await?;
    }
    lab.wait_until_idle().await;
    Ok(())
}
