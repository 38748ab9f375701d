//! Refuses a Runner that would not fit in its Quota, so that its author finds out at once.

use std::sync::Arc;

use kube::core::admission::{AdmissionRequest, AdmissionResponse};
use probe::quota::Runner;

use crate::context::Context;

// ANCHOR: webhook
/// Answers `/readyz`. The webhook is called only while this is true.
pub fn is_ready(_context: &Context) -> bool {
    // TODO: Do not allow a Runner just because a store is still empty.
    true
}

/// Called before a Runner is created, and before its spec is changed.
pub async fn review(request: AdmissionRequest<Runner>, context: Arc<Context>) -> AdmissionResponse {
    // TODO: This is right for a new Runner. Make it right for an edited one too.
    let allow = AdmissionResponse::from(&request);
    let Some(Runner { spec, .. }) = &request.object else { return allow };
    let Some(quota) = context.quota(&spec.quota) else { return allow };
    let others = context.runners_of(&spec.quota);
    let free = others.iter().fold(quota.spec.cpus, |free, it| free.saturating_sub(it.spec.cpus));
    if spec.cpus > free { allow.deny(format!("only {free} CPUs are free")) } else { allow }
}
// ANCHOR_END: webhook
