//! Grants a Quota's CPUs to its Runners. A Runner starts only when it has a grant.

use std::{collections::BTreeMap, sync::Arc};

use kube::{Api, ResourceExt, api::PostParams, runtime::controller::Action};
use probe::quota::{Quota, QuotaStatus, Runner};

use crate::context::Context;

pub async fn reconcile(quota: Arc<Quota>, context: Arc<Context>) -> kube::Result<Action> {
    context.runners.wait_until_ready().await.expect("the watcher runs as long as the controller");
    let granted = grants(&quota, &context.runners_of(&quota.name_any()));
    if granted != quota.granted() {
        let updated = Quota { status: Some(QuotaStatus { granted }), ..Quota::clone(&quota) };
        let quotas = Api::default_namespaced(context.client.clone());
        quotas.replace_status(&quota.name_any(), &PostParams::default(), &updated).await?;
    }
    Ok(Action::await_change())
}

// ANCHOR: grants
/// The CPUs that each of the Quota's `runners` should have.
fn grants(_quota: &Quota, runners: &[Arc<Runner>]) -> BTreeMap<String, u32> {
    // TODO: This trusts that the webhook has let in only Runners that fit. Keep to the Quota even if
    // it has not, and take nothing back from a Runner that still wants it.
    runners.iter().map(|runner| (runner.name_any(), runner.spec.cpus)).collect()
}
// ANCHOR_END: grants
