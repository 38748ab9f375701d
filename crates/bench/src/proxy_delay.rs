//! Measures how much later a watch event arrives when it passes through the checker's
//! fault-injecting proxy.

use std::time::Instant;

use anyhow::{Context, Result};
use cluster::{Access, Cluster, Profile, tls::Identity};
use futures::{StreamExt, TryStreamExt};
use host::tools::Tools;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{ListParams, PostParams, WatchEvent, WatchParams},
};
use proxy::Proxy;
use serde_json::{from_value, json};
use trace::Recorder;

const EVENTS: usize = 500;

/// Compares two watches that get the same events, one of them through the proxy.
pub async fn measure() -> Result<String> {
    let cluster = Cluster::temporary(&Tools::from_env()?, Profile::Minimal).await?;
    let (admin, tls) = (cluster.access.client("default")?, Identity::for_loopback()?);
    let proxy =
        Proxy::start(&tls.certificate, &tls.key, admin.clone(), Recorder::default()).await?;
    let token = host::random_token()?;
    proxy.authorize("probe", &token);
    let via_proxy = Access {
        server: proxy.url(),
        authority: tls.authority,
        ..cluster.access.with_token(&token)
    };

    let direct = Api::<ConfigMap>::default_namespaced(admin);
    let through = Api::<ConfigMap>::default_namespaced(via_proxy.client("default")?);
    let version = direct.list(&ListParams::default()).await?.metadata.resource_version;
    let (version, params) = (version.context("the list has no version")?, WatchParams::default());
    let mut direct_events = direct.watch(&params, &version).await?.boxed();
    let mut proxied_events = through.watch(&params, &version).await?.boxed();

    let mut delays = Vec::new();
    for number in 0..EVENTS {
        let object = from_value(json!({ "metadata": { "name": format!("event-{number}") } }))?;
        let (began, params) = (Instant::now(), PostParams::default());
        let now = |event| matches!(event, Some(WatchEvent::Added(_))).then(|| began.elapsed());
        let (_, first, second) = tokio::try_join!(
            direct.create(&params, &object),
            async { direct_events.try_next().await.map(now) },
            async { proxied_events.try_next().await.map(now) },
        )?;
        let (first, second) = first.zip(second).context("a watch did not report the create")?;
        delays.push((second.as_secs_f64() - first.as_secs_f64()) * 1000.0);
    }
    delays.sort_by(f64::total_cmp);
    let (median, p99) = (delays[EVENTS / 2], delays[EVENTS * 99 / 100]);
    Ok(format!(
        "The proxy adds {median:.2} ms to a watch event, and {p99:.2} ms at the 99th percentile."
    ))
}
