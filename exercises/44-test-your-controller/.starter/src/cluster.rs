//! Reads and writes objects for the test. Nothing here needs to change, and you may add to it.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use probe::pool::{Pool, PoolSpec};

/// The real API server, in a namespace that is new for each run of the test.
pub struct Cluster {
    pub pools: Api<Pool>,
    pub pods: Api<Pod>,
}

impl Cluster {
    pub async fn connect() -> Result<Self> {
        let client = Client::try_default().await?;
        Ok(Self {
            pools: Api::default_namespaced(client.clone()),
            pods: Api::default_namespaced(client),
        })
    }

    /// Creates a Pool, or changes its size.
    pub async fn scale(&self, name: &str, replicas: u16) -> Result<Pool> {
        let pool = Patch::Apply(Pool::new(name, PoolSpec { replicas }));
        Ok(self.pools.patch(name, &PatchParams::apply(probe::MANAGER), &pool).await?)
    }

    /// The names of the Pods that have an owner reference to `pool`.
    pub async fn pods_of(&self, pool: &Pool) -> Result<BTreeSet<String>> {
        let all = self.pods.list(&ListParams::default()).await?;
        Ok(all.iter().filter(|pod| pool.owns(pod)).map(Pod::name_any).collect())
    }
}
