//! Refuses a Runner that would not fit in its Quota, so that its author finds out at once.

use std::sync::Arc;

use futures::FutureExt;
use kube::core::admission::{AdmissionRequest, AdmissionResponse};
use probe::quota::Runner;

use crate::context::Context;

// ANCHOR: webhook
/// Answers `/readyz`. The webhook is called only while this is true.
pub fn is_ready(context: &Context) -> bool {
    context.quotas.wait_until_ready().now_or_never().is_some()
        && context.runners.wait_until_ready().now_or_never().is_some()
}

/// Called before a Runner is created, and before its spec is changed.
pub async fn review(request: AdmissionRequest<Runner>, context: Arc<Context>) -> AdmissionResponse {
    let allow = AdmissionResponse::from(&request);
    let Some(Runner { spec, .. }) = &request.object else { return allow };
    // A Quota may be exceeded already. A change that asks for no more must then still be possible.
    if request.old_object.as_ref().is_some_and(|old| spec.cpus <= old.spec.cpus) {
        return allow;
    }
    let Some(quota) = context.quota(&spec.quota) else { return allow };
    let mut others = context.runners_of(&spec.quota);
    others.retain(|runner| runner.metadata.name.as_ref() != Some(&request.name));
    let free = others.iter().fold(quota.spec.cpus, |free, it| free.saturating_sub(it.spec.cpus));
    if spec.cpus > free { allow.deny(format!("only {free} CPUs are free")) } else { allow }
}
// ANCHOR_END: webhook
