//! What the webhook and the controller share. Nothing here needs to change.

use std::{sync::Arc, time::Duration};

use kube::{
    Client,
    runtime::reflector::{ObjectRef, Store},
};
use probe::quota::{Quota, Runner};

pub struct Context {
    pub client: Client,
    pub quotas: Store<Quota>,
    pub runners: Store<Runner>,
    pub retry: Duration,
}

impl Context {
    /// The Quota with this name, from the store.
    pub fn quota(&self, name: &str) -> Option<Arc<Quota>> {
        self.quotas.get(&ObjectRef::new(name).within(self.client.default_namespace()))
    }

    /// The Runners of the Quota with this name, from the store, oldest first.
    pub fn runners_of(&self, quota: &str) -> Vec<Arc<Runner>> {
        let mut runners = self.runners.state_filter(|runner| runner.spec.quota == quota);
        runners
            .sort_by_key(|it| (it.metadata.creation_timestamp.clone(), it.metadata.name.clone()));
        runners
    }
}
