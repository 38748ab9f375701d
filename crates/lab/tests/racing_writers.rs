//! Tests `create_or_merge` against concurrent writers of the same object, on a real cluster.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use cluster::{Cluster, Profile};
use futures::future::try_join_all;
use host::tools::Tools;
use lab::{NamespaceClient, ResourceType};
use serde_json::{Value, json};

fn manifest(key: &str) -> Value {
    json!({ "metadata": { "name": "shared" }, "data": { key: "" } })
}

#[tokio::test]
async fn a_create_that_loses_a_race_becomes_a_merge() {
    let cluster = Cluster::temporary(&Tools::from_env().unwrap(), Profile::Minimal).await.unwrap();
    let client = NamespaceClient::unrecorded(cluster.access.client("default").unwrap(), "default");
    let objects = client.objects(ResourceType::v1("", "configmaps"));

    let manifests = ["a", "b", "c", "d", "e", "f", "g", "h"].map(manifest);
    try_join_all(manifests.iter().map(|it| objects.create_or_merge(it))).await.unwrap();

    let mut exported = manifest("i");
    exported["metadata"]["resourceVersion"] = "1".into();
    let stored = objects.create_or_merge(&exported).await.unwrap();
    assert_eq!(stored["data"].as_object().unwrap().len(), 9);
}
