//! Two Mirrors and two sources: the least that shows whom a relist wakes, and with what.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use probe::mirror::Mirror;

use super::mirrors;
use crate::story::*;

pub struct Stage {
    /// In the order of a list, so that with pages of one each has a page to itself.
    pub mirrors: [Mirror; 2],
    /// Both Mirrors begin by naming the first.
    pub sources: [ConfigMap; 2],
}

/// Creates the Mirrors and the sources, and makes the timeline say what each write did to a copy.
pub async fn set_stage(lab: &Lab) -> Outcome<Stage> {
    let sources = [mirrors::add_source(lab).await?, mirrors::add_source(lab).await?];
    let mut mirrors = [(); 2].map(|()| mirrors::new_mirror(lab, &sources[0]));
    mirrors.sort_by_key(Mirror::name_any);
    lab.create_all(mirrors.clone()).await?;
    lab.gloss::<ConfigMap>(|write| match write.effect {
        Effect::Created => Some("created".into()),
        Effect::Changed => Some("changed".into()),
        Effect::Nothing => Some("no change".into()),
        Effect::Deleted => None,
    });
    Ok(Stage { mirrors, sources })
}

/// Makes `mirror` name `source`.
pub async fn point(lab: &Lab, mirror: &Mirror, source: &ConfigMap) -> Outcome {
    let change = |it: &mut Mirror| it.spec.source = source.name_any();
    lab.edit_saying(&mirror.name_any(), &format!("names {}", source.name_any()), change).await?;
    Ok(())
}
