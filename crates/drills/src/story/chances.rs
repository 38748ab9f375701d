//! Waits for what most probes do next, and a correct one need not do. None of them judges that.

use std::time::Duration;

use lab::{Lab, Outcome};
use proxy::Filter;
use trace::{EventId, Verb};

const PATIENCE: Duration = Duration::from_secs(2);
const STEP: Duration = Duration::from_millis(10);

/// Waits until `happened` says so, or until the probe has had ample time.
pub async fn wait_for(lab: &Lab, happened: impl Fn() -> bool) -> Outcome {
    let end = tokio::time::Instant::now() + PATIENCE + lab.hold_time();
    while !happened() && tokio::time::Instant::now() < end {
        lab.let_time_pass(STEP).await?;
    }
    Ok(())
}

/// Lets the server answer `request`, and the probe act on that answer.
pub async fn to_react(lab: &Lab, request: EventId) -> Outcome {
    wait_for(lab, || lab.reply_to(request).is_some()).await?;
    lab.wait_hold_time().await
}

/// Lets the probe begin a pass over the Mirror `name` after `since`, and finish it.
pub async fn to_reconcile(lab: &Lab, since: EventId, name: &str) -> Outcome {
    wait_for(lab, || lab.marks(since, "RECONCILE").iter().any(|(_, mark)| mark.field(0) == name))
        .await?;
    lab.wait_hold_time().await
}

/// Lets the probe finish all that it has begun since `since`.
pub async fn to_fall_quiet(lab: &Lab, since: EventId) -> Outcome {
    let all_but_watches = Filter::all().and(|request| request.verb != Verb::Watch);
    let is_over =
        |request| lab.reply_to(request).is_some_and(|(reply, _)| lab.since(reply) > STEP * 15);
    wait_for(lab, || lab.requests(since, &all_but_watches).iter().all(|(id, _)| is_over(*id))).await
}
