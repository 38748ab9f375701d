//! Installs CustomResourceDefinitions in a cluster.

use std::time::Duration;

use anyhow::{Context, Result};
use cluster::Access;
use futures::future::try_join_all;
use kube::api::GetParams;
use serde_json::Value;

use crate::resource_type::{ResourceType, name_of};

const DEFINITIONS: ResourceType =
    ResourceType::v1("apiextensions.k8s.io", "customresourcedefinitions");

/// Applies these CustomResourceDefinitions, and waits until they are served.
pub async fn install_crds(access: &Access, definitions: &[Value]) -> Result<()> {
    let client = access.client("default")?;
    let is_established = |stored: &Value| {
        let mut conditions = stored["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
    };
    let install = async |wanted: &Value| {
        let mut stored = DEFINITIONS.apply(&client, "", wanted).await?;
        while !is_established(&stored) {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let again =
                DEFINITIONS.request_builder("").get(name_of(wanted), &GetParams::default())?;
            stored = client.request(again).await?;
        }
        anyhow::Ok(())
    };
    let all = try_join_all(definitions.iter().map(install));
    tokio::time::timeout(Duration::from_secs(60), all).await.context("they are not served")??;
    Ok(())
}
