//! Grants a Quota's CPUs to its Runners. A Runner starts only when it has a grant.

use std::{collections::BTreeMap, sync::Arc};

use kube::{Api, ResourceExt, api::PostParams, runtime::controller::Action};
use probe::quota::{Quota, QuotaStatus, Runner};

use crate::context::Context;

// ANCHOR: controller
pub async fn reconcile(quota: Arc<Quota>, context: Arc<Context>) -> kube::Result<Action> {
    context.runners.wait_until_ready().await.expect("the watcher runs as long as the controller");
    let granted = grants(&quota, &context.runners_of(&quota.name_any()));
    if granted != quota.granted() {
        // The update has the cached resourceVersion, so grants made from stale ones get a 409.
        let updated = Quota { status: Some(QuotaStatus { granted }), ..Quota::clone(&quota) };
        let quotas = Api::default_namespaced(context.client.clone());
        quotas.replace_status(&quota.name_any(), &PostParams::default(), &updated).await?;
    }
    Ok(Action::await_change())
}

/// The CPUs that each of the Quota's `runners` should have.
fn grants(quota: &Quota, runners: &[Arc<Runner>]) -> BTreeMap<String, u32> {
    let (old, mut grants) = (quota.granted(), BTreeMap::new());
    // First keep the existing grants, as far as they are still wanted.
    for runner in runners {
        if let Some(cpus) = old.get(&runner.name_any()) {
            grants.insert(runner.name_any(), runner.spec.cpus.min(*cpus));
        }
    }
    let mut free = quota.spec.cpus.saturating_sub(grants.values().sum());
    for runner in runners {
        let more = runner.spec.cpus - grants.get(&runner.name_any()).unwrap_or(&0);
        if more <= free {
            grants.insert(runner.name_any(), runner.spec.cpus);
            free -= more;
        }
    }
    grants
}
// ANCHOR_END: controller
