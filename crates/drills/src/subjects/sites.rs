//! Sites, with their Pods, their pages and their conditions.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use probe::site::{LABEL, Site, SiteSpec};
use proxy::Filter;

use crate::story::*;

/// The cap on a probe's backoff, as `LAB_RETRY_MAX_MS`.
pub const RETRY_MAX: Duration = Duration::from_millis(400);

pub const THEIR_FINALIZER: &str = "backup.example/keep";

/// A Site and its content, neither of which is in the cluster yet.
pub fn draw(lab: &Lab, prefix: &str) -> (Site, ConfigMap) {
    let content = config_map(lab, &lab.random_name("content"));
    let spec = SiteSpec { replicas: lab.random_number(2..=3) as u16, content: content.name_any() };
    (Site::new(&lab.random_name(prefix), spec), content)
}

/// A ConfigMap with no label, and with data drawn from the seed.
pub fn config_map(lab: &Lab, name: &str) -> ConfigMap {
    let data = Some([(); 3].map(|()| (lab.random_name("key"), lab.random_name("text"))).into());
    ConfigMap { metadata: meta(name, &[]), data, ..ConfigMap::default() }
}

pub async fn put(lab: &Lab, (site, content): (Site, ConfigMap)) -> Outcome<Site> {
    lab.create(content).await?;
    lab.create(site).await
}

pub async fn add(lab: &Lab) -> Outcome<Site> {
    put(lab, draw(lab, "s")).await
}

pub async fn scale_by(lab: &Lab, site: &Site, change: i16) -> Outcome {
    let scale = |it: &mut Site| it.spec.replicas = it.spec.replicas.saturating_add_signed(change);
    lab.edit_saying(&site.name_any(), &format!("replicas {change:+}"), scale).await.map(drop)
}

/// Gives the Site's content other keys and values.
pub async fn rewrite_content(lab: &Lab, site: &Site) -> Outcome {
    let data = config_map(lab, "").data;
    lab.edit(&site.spec.content, |it: &mut ConfigMap| it.data.clone_from(&data)).await.map(drop)
}

/// The Pods that carry the Site's label and are not being deleted.
pub async fn pods(lab: &Lab, site: &Site) -> Outcome<Vec<Pod>> {
    let mut pods = lab.list::<Pod>(&format!("{LABEL}={}", site.name_any())).await?;
    pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
    Ok(pods)
}

pub async fn page(lab: &Lab, site: &Site) -> Outcome<Option<ConfigMap>> {
    lab.second_namespace().get(&site.page_name()).await
}

/// The requests that could make a Pod for `site` which is not there now, by POST or by apply.
pub async fn pod_creates(lab: &Lab, site: &Site) -> Outcome<Filter> {
    let old: Vec<String> = lab.list::<Pod>("").await?.iter().map(Pod::name_any).collect();
    let name = site.name_any();
    Ok(requests_for::<Pod>().writes().and(move |write| {
        let labelled =
            write.body.as_ref().is_some_and(|it| it["metadata"]["labels"][LABEL] == name);
        labelled && !old.contains(&write.name)
    }))
}

pub fn page_writes(site: &Site) -> Filter {
    requests_for::<ConfigMap>().writes().named(&site.page_name())
}

/// The Site as it stands on the server. One that has gone reads as it was when it was made.
async fn latest(lab: &Lab, site: &Site) -> Outcome<Site> {
    Ok(lab.get(&site.name_any()).await?.unwrap_or_else(|| site.clone()))
}

pub async fn has_its_pods(lab: &Lab, site: &Site) -> Outcome<Progress> {
    let (name, wanted) = (site.name_any(), latest(lab, site).await?.spec.replicas);
    let pods = pods(lab, site).await?;
    let is_ours =
        |pod: &&Pod| pod.owner_references().iter().any(|it| site.uid() == Some(it.uid.clone()));
    if let Some(stray) = pods.iter().find(|pod| !is_ours(pod)) {
        return done_or(
            false,
            Mismatch::about(
                &stray.name_any(),
                format!("{} had no owner reference to {name}", stray.name_any()),
            ),
        );
    }
    let had = trace::text::count(pods.len(), "pods");
    done_or(
        pods.len() == usize::from(wanted),
        Mismatch::about(&name, format!("{name} had {had}, and wanted {wanted}")),
    )
}

/// Whether there is a page with the content's data, or no page if there is no content.
pub async fn has_its_page(lab: &Lab, site: &Site) -> Outcome<Progress> {
    let (name, source) = (site.page_name(), latest(lab, site).await?.spec.content);
    Ok(match (page(lab, site).await?, lab.get::<ConfigMap>(&source).await?) {
        (None, None) => Ok(()),
        (Some(_), None) => {
            Err(Mismatch::about(&name, format!("{name} was still there, though {source} was not")))
        }
        (None, Some(_)) => {
            Err(Mismatch::about(&name, format!("The public namespace had no {name}")))
        }
        (Some(page), _) if !site.has_labelled(&page) => {
            Err(Mismatch::about(&name, format!("{name} lacked the Site's label")))
        }
        (Some(page), Some(content)) => same_data(&page, &content),
    })
}

/// Whether a condition has this status, and this reason if one is given, for the present spec.
pub async fn says(
    lab: &Lab,
    site: &Site,
    (type_, status): (&str, &str),
    reason: Option<&str>,
) -> Outcome<Progress> {
    let (name, site) = (site.name_any(), latest(lab, site).await?);
    Ok(match site.condition(type_) {
        None => Err(Mismatch::about(&name, format!("{name} had no {type_} condition"))),
        Some(it) if it.status != status || reason.is_some_and(|reason| it.reason != reason) => {
            Err(Mismatch::about(
                &name,
                format!("{name} still said {type_}={}, for the reason {}", it.status, it.reason),
            ))
        }
        Some(it) if it.observed_generation != site.metadata.generation => has_field(
            &name,
            &format!("the observedGeneration of {type_}"),
            it.observed_generation,
            site.metadata.generation,
        ),
        Some(_) => Ok(()),
    })
}

/// Whether the Site has all that it asks for, and says so.
pub async fn is_settled(lab: &Lab, site: &Site) -> Outcome<Progress> {
    let (pods, page, ready, calm) = futures::try_join!(
        has_its_pods(lab, site),
        has_its_page(lab, site),
        says(lab, site, ("Ready", "True"), None),
        says(lab, site, ("Degraded", "False"), None),
    )?;
    Ok(pods.and(page).and(ready).and(calm))
}

/// Waits until the Site has settled, and lets the last rows come in.
pub async fn settles(lab: &Lab, site: &Site, rule: Rule) -> Outcome {
    lab.eventually_after(RETRY_MAX, rule, async || is_settled(lab, site).await).await?;
    lab.wait_until_idle().await;
    Ok(())
}

pub fn is_true(site: &Site, type_: &str) -> bool {
    site.condition(type_).is_some_and(|condition| condition.status == "True")
}

/// Shows in the timeline what each write leaves a Site saying.
pub fn show_in_timeline(lab: &Lab) {
    lab.gloss::<Site>(|write| {
        let (before, site) = (write.before.as_ref(), write.after.as_ref()?);
        if before.is_some_and(|before| before.finalizers() != site.finalizers()) {
            return Some(trace::text::count(site.finalizers().len(), "finalizers"));
        }
        let ready = site.condition("Ready")?;
        let words = if is_true(site, "Ready") { "Ready" } else { &ready.reason };
        Some(format!("{words}{}", if is_true(site, "Degraded") { ", Degraded" } else { "" }))
    });
}
