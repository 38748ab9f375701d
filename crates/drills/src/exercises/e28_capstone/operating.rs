//! The capstone's tests of retries, of going idle, and of the Degraded condition. A Site is a
//! custom resource. For each, the probe (the learner's operator) keeps a number of Pods and a
//! *page*: a copy of the Site's content ConfigMap in a second, public namespace.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::ResourceExt;
use probe::site::Site;
use proxy::{Filter, Refusal};
use trace::{EventId, Verb, text};

use super::weather::settled_site;
use crate::{
    models::sites::{self, RETRY_MAX},
    scenes::degraded::{INERTIA, check_not_too_soon},
    story::*,
};

pub const RETRIES: RequirementTest = RequirementTest::new(
    Requirement {
        code: "retries",
        text: "A refused write is tried again",
        points: 10,
        chapters: &[22],
    },
    |lab| Box::pin(retries(lab)),
);
pub const REST: RequirementTest = RequirementTest::new(
    Requirement { code: "rest", text: "The operator comes to rest", points: 5, chapters: &[15] },
    |lab| Box::pin(rest(lab)),
);
pub const DEGRADED: RequirementTest = RequirementTest::new(
    Requirement {
        code: "degraded",
        text: "Degraded comes late and goes at once",
        points: 5,
        chapters: &[23],
    },
    |lab| Box::pin(degraded(lab)),
);

const NEVER_RETRIED: Rule = Rule::new(
    "never-retried",
    "A refused write changes nothing, and nor does the end of the refusals. What would wake this Site?",
);
const RETRIED_TOO_FAST: Rule = Rule::new(
    "retried-too-fast",
    "Look at the row before each attempt. Is it a timer that wakes this Site?",
);
const HELD_UP: Rule =
    Rule::new("held-up", "Another Site was failing. What does that one hold while it waits?");
const NEVER_AT_REST: Rule = Rule::new(
    "never-at-rest",
    "Nothing had changed since the Site settled. What woke it, and what differed from the last pass?",
);
const STATUS_UNMENDED: Rule =
    Rule::new("status-unmended", "Only the status had changed. Does that event reach reconcile?")
        .asks_what_triggers_reconcile();

const NEVER_DEGRADED: Rule = Rule::new(
    "never-degraded",
    "That Site's writes had been refused for longer than LAB_DEGRADED_AFTER_MS. Does an error reach the status?",
);

/// Over a second, so that a timestamp written after it differs from one written before.
const QUIET: Duration = Duration::from_millis(1500);
/// Long enough for 16 attempts.
const LONG_SPELL: Duration = Duration::from_secs(6);
const REFUSALS: [Refusal; 2] = [INTERNAL_ERROR, Refusal::new(403, "Forbidden", "exceeded quota")];

/// Refuses new Pods for the first Site and page writes for the second, and makes each need such a
/// write.
async fn refuse_both<'a>(
    lab: &'a Lab,
    [short, stale]: &[Site; 2],
) -> Outcome<[InjectedFault<'a>; 2]> {
    let [first, second] = lab.shuffled(REFUSALS);
    let what = format!("new Pods for {}", short.name_any());
    let pods = lab.refuse(sites::pod_creates(lab, short).await?, first, &what);
    let page =
        lab.refuse(sites::page_writes(stale), second, &format!("writes to {}", stale.page_name()));
    sites::scale_by(lab, short, 1).await?;
    sites::rewrite_content(lab, stale).await?;
    Ok([pods, page])
}

fn kept_the_pace(lab: &Lab, fault: &InjectedFault<'_>) -> Outcome {
    let attempts = fault.hits();
    let Some(&first) = attempts.first() else { return Ok(()) };
    let most = 20 + 2 * lab.since(first).div_duration_f64(RETRY_MAX) as usize;
    let Some(over) = attempts.get(most) else { return Ok(()) };
    let (count, took) = (most + 1, text::ms(lab.between(first, *over)));
    Err(lab.fail(
        RETRIED_TOO_FAST,
        format!("Your probe was refused {count} times in {took}."),
        &[*over],
    ))
}

async fn retries(lab: &Lab) -> Outcome {
    let (failing, other) =
        ([sites::add(lab).await?, sites::add(lab).await?], sites::add(lab).await?);
    lab.start_probe().await?;
    for site in failing.iter().chain([&other]) {
        sites::settles(lab, site, HELD_UP).await?;
    }
    let faults = refuse_both(lab, &failing).await?;
    let has_tried = async || {
        done_or(
            faults.iter().all(|it| !it.hits().is_empty()),
            "Your probe had not tried the writes of both Sites",
        )
    };
    lab.eventually_after(RETRY_MAX, HELD_UP, has_tried).await?;
    sites::rewrite_content(lab, &other).await?;
    lab.eventually(HELD_UP, async || sites::is_settled(lab, &other).await).await?;
    lab.let_time_pass(LONG_SPELL).await?;
    for fault in faults {
        kept_the_pace(lab, &fault)?;
        fault.release();
    }
    for site in &failing {
        sites::settles(lab, site, NEVER_RETRIED).await?;
    }
    Ok(())
}

async fn rest(lab: &Lab) -> Outcome {
    let site = settled_site(lab).await?;
    let all_but_watches = Filter::all().and(|request| request.verb != Verb::Watch);
    lab.eventually_after(QUIET, NEVER_AT_REST, async || {
        let last = lab.requests(0, &all_but_watches).pop();
        let complaint = format!("Your probe had not gone {} without a request", text::ms(QUIET));
        done_or(last.is_none_or(|(last, _)| lab.since(last) > QUIET), complaint)
    })
    .await?;

    lab.kill_probe().await?;
    let bans = [no_change::<Site>(lab), no_change::<Pod>(lab), no_change::<ConfigMap>(lab)];
    lab.start_probe().await?;
    lab.wait_hold_time().await?;
    bans.into_iter().for_each(|ban| lab.stop_enforcing(ban));
    lab.edit_status_saying(&site.name_any(), "wipes its status", |site: &mut Site| {
        site.status = None
    })
    .await?;
    sites::settles(lab, &site, STATUS_UNMENDED).await
}

fn no_change<K: Subject>(lab: &Lab) -> InvariantId {
    lab.never_write::<K>(NEVER_AT_REST, |write| {
        (write.effect != Effect::Nothing)
            .then(|| format!("At {{at}}, after a restart, your probe changed {}.", write.name))
    })
}

async fn degraded(lab: &Lab) -> Outcome {
    let failing = [settled_site(lab).await?, sites::add(lab).await?];
    sites::settles(lab, &failing[1], NEVER_RETRIED).await?;
    let began = lab.next_event_id();
    let faults = refuse_both(lab, &failing).await?;
    for site in &failing {
        lab.eventually_after(INERTIA * 2, NEVER_DEGRADED, async || {
            sites::is_degraded(lab, site).await
        })
        .await?;
    }
    faults.into_iter().for_each(|fault| _ = fault.release());
    for site in &failing {
        sites::settles(lab, site, NEVER_RETRIED).await?;
    }
    kept_calm(lab, began)?;

    // A second outage must restart the timer for Degraded.
    let began = lab.next_event_id();
    let faults = refuse_both(lab, &failing).await?;
    chances::wait_for(lab, || faults.iter().all(|fault| fault.hits().len() > 1)).await?;
    lab.wait_until_idle().await;
    kept_calm(lab, began)
}

fn kept_calm(lab: &Lab, began: EventId) -> Outcome {
    check_not_too_soon::<Site>(lab, began, |lasted| {
        format!("Its writes had been refused for only {lasted}.")
    })
}
