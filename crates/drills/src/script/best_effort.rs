//! Waits for things that most versions of the probe (the learner's program) do, but that a correct
//! one need not do. These waits time out silently, without failing the probe.

use std::time::Duration;

use lab::{Lab, Outcome};
use proxy::Filter;
use trace::{EventId, Verb};

use super::{TypedResource, requests_for};

const TIMEOUT: Duration = Duration::from_secs(2);
/// How long after the last reply no new request must follow.
const QUIET: Duration = Duration::from_millis(150);

/// Waits until `happened` returns true, or until a timeout.
pub async fn wait_for(lab: &Lab, happened: impl Fn() -> bool) -> Outcome {
    lab.wait_at_most(TIMEOUT + lab.time_to_react(), happened).await
}

/// Waits until the probe has a watch open on `K`, for a chapter that also lets it poll.
pub async fn wait_for_watch<K: TypedResource>(lab: &Lab) -> Outcome {
    wait_for(lab, || !lab.watches_open(requests_for::<K>()).is_empty()).await
}

/// Waits for the reply to `request`, and gives the probe time to act on it.
pub async fn wait_for_reaction(lab: &Lab, request: EventId) -> Outcome {
    wait_for(lab, || lab.reply_to(request).is_some()).await?;
    lab.give_probe_time_to_react().await
}

/// Waits for the probe to print `RECONCILE name` after `since`, and gives it time to finish that
/// reconcile.
pub async fn wait_for_reconcile(lab: &Lab, since: EventId, name: &str) -> Outcome {
    wait_for(lab, || {
        lab.printed_lines(since, "RECONCILE").iter().any(|(_, mark)| mark.field(0) == name)
    })
    .await?;
    lab.give_probe_time_to_react().await
}

/// Waits until every non-watch request sent from `since` on has been answered, and no new one has
/// followed.
pub async fn wait_for_replies(lab: &Lab, since: EventId) -> Outcome {
    let all_but_watches = Filter::all().and(|request| request.verb != Verb::Watch);
    let is_over =
        |request| lab.reply_to(request).is_some_and(|(reply, _)| lab.since(reply) > QUIET);
    wait_for(lab, || lab.requests(since, &all_but_watches).iter().all(|(id, _)| is_over(*id))).await
}
