//! The drill (test script) for exercise 43: a webhook that reads a cache.
//!
//! The probe (the learner's program) is a validating webhook that refuses Runners beyond their
//! Quota, and a controller that grants CPUs to them. The script gets Runners past the webhook in the
//! ways that no webhook can prevent, and the controller must still keep to the Quota. It also calls
//! the webhook before each of its caches has synced.

use std::cell::Cell;

use kube::ResourceExt;
use lab::{IGNORE_FAILURES, Webhook};
use probe::quota::{Quota, QuotaSpec, Runner, RunnerSpec};
use serde_json::{Value, json};
use trace::{EventKind, text::count};

use crate::{
    models::quotas::{self, MODEL, RETRY},
    script::*,
};

pub const DRILL: Drill = Drill {
    grants: &[
        Grant::within_namespace("lab.example", "quotas"),
        Grant::within_namespace("lab.example", "runners"),
    ],
    output_keywords: &["LISTENING"],
    ..Drill::new(43, |lab| Box::pin(run(lab)))
};

const GRANTS_WRONG: FindingType = FindingType::new(
    "grants-wrong",
    "No fault was active by then. Which Runners did your last reconcile consider, and how many CPUs did it think were free?",
);
const NEVER_READY: FindingType = FindingType::new(
    "never-ready",
    "Every list had been answered. What is your readiness check waiting for?",
);
const WRONGLY_ALLOWED: FindingType = FindingType::new(
    "wrongly-allowed",
    "Your stores were up to date. Which Runners did your webhook count?",
);
const WRONGLY_DENIED: FindingType = FindingType::new(
    "wrongly-denied",
    "Read your webhook's reason. Which Runners did it count, and does this request ask for anything more?",
);
const ALLOWED_BEFORE_SYNC: FindingType = FindingType::new(
    "allowed-before-sync",
    "What did that store hold when the call came, and why was your probe sent the call?",
);

pub(super) const SWEEP: Sweep = Sweep {
    model: MODEL,
    workloads: quotas::WORKLOADS,
    faults: &[FaultKind::Outage, FaultKind::Race],
    retry_delay: RETRY,
};

async fn run(lab: &Lab) -> Outcome {
    quotas::configure(lab);
    lab.scene("Runners are created one at a time");
    let (team, other) = (Team::create(lab).await?, Team::create(lab).await?);
    let example = json!(team.runner('m', 2));
    lab.create(team.runner('m', 2)).await?;
    lab.create(other.runner('m', 1)).await?;
    let webhook = &lab.register_webhook(resource_type_of::<Runner>(), example).await?;
    let started = webhook.start_probe().await?;
    lab.measure_reaction_time(started, GRANTS_WRONG, async || MODEL.check(lab, &team.name).await)
        .await?;
    SWEEP.start_generated_cases(lab, quotas::generator());
    team.wait_until_serving(webhook).await?;
    team.expect_denied(team.runner('x', 3), "2 of the Quota's 4 CPUs were taken").await?;
    other.expect_allowed(other.runner('n', 1), "only 1 of the Quota's 4 CPUs was taken").await?;

    two_at_once(&team, webhook).await?;
    before_sync::<Runner>(&team, webhook).await?;
    before_sync::<Quota>(&team, webhook).await?;

    lab.scene("The webhook is down, with each failurePolicy");
    webhook.kill_probe().await?;
    team.send(team.runner('x', 3)).await?;
    lab.note("uses failurePolicy: Ignore");
    team.send(ignoring_failures(team.runner('a', 3))).await?;
    webhook.start_probe().await?;
    team.wait_until_serving(webhook).await?;

    lab.scene("Runners are edited");
    team.expect_allowed(team.runner('a', 2), "that is less than it had asked for before").await?;
    team.expect_denied(team.runner('m', 3), "the Runners already asked for more than the Quota")
        .await?;
    other.expect_allowed(other.runner('m', 3), "the other Runner asks for only 1 of 4").await?;

    dry_runs(lab).await?;
    webhook.unregister().await?;
    stale_status(lab).await?;
    SWEEP.run(lab).await
}

/// Neither Runner is stored until the webhook has answered both calls.
async fn two_at_once(team: &Team<'_>, webhook: &Webhook<'_>) -> Outcome {
    let lab = team.lab;
    lab.scene("Two Runners are created at once");
    let (since, held) = (lab.note("holds the webhook's answers"), webhook.hold_answers().await);
    let release = async {
        let answers =
            || lab.collect(since, |it| matches!(it, EventKind::WebhookAnswer(_)).then_some(()));
        best_effort::wait_for(lab, || answers().len() == 2).await?;
        lab.note("releases the answers");
        drop(held);
        Outcome::Ok(())
    };
    let (first, second) = (team.send(team.runner('n', 2)), team.send(team.runner('o', 2)));
    if let (Some(refusal), Some(_), ()) = tokio::try_join!(first, second, release)? {
        let message =
            format!("Both Runners were refused, although there was room for one: {refusal}");
        return Err(lab.fail(WRONGLY_DENIED, message, &[]));
    }
    team.settle().await
}

/// Asks for too much while the list of `K` is held. The probe may be unready, deny, or wait.
async fn before_sync<K: TypedResource>(team: &Team<'_>, webhook: &Webhook<'_>) -> Outcome {
    let (lab, plural) = (team.lab, K::plural(&()));
    webhook.kill_probe().await?;
    lab.scene(&format!("A restart, while the list of {plural} is held"));
    let (list, is_answered) = (lab.hold_list::<K>(), Cell::new(false));
    webhook.start_probe().await?;
    list.fired().await?;
    lab.give_probe_time_to_react().await?;
    let (since, runner) = (lab.next_event_id(), team.runner('x', 1));
    let create = async { team.send(runner.clone()).await.inspect(|_| is_answered.set(true)) };
    let release = async {
        lab.wait_at_most(lab.time_to_react(), || is_answered.get()).await.map(|()| list.release())
    };
    if tokio::try_join!(create, release)?.0.is_none() {
        let message = format!(
            "At {{event_time}} your webhook allowed a Runner in a full Quota, before it had the list of {plural}."
        );
        return Err(lab.fail(ALLOWED_BEFORE_SYNC, message, &team.answers(since)));
    }
    team.wait_until_serving(webhook).await
}

/// Compares the webhook with its rule, for each small request in Quotas that have room, are full, and
/// are exceeded with CPUs still free.
async fn dry_runs(lab: &Lab) -> Outcome {
    lab.clear_invariants_and_faults();
    lab.scene("Dry runs, of many sizes");
    for sizes in [&[][..], &[1, 2], &[4], &[3, 3], &[5]] {
        // Runners are allowed while they have no Quota.
        let team = Team { lab, name: lab.random_name("q") };
        let existing = Vec::from_iter(('m'..).zip(sizes.iter().copied()));
        for (letter, cpus) in &existing {
            team.expect_allowed(team.runner(*letter, *cpus), "its Quota does not exist yet")
                .await?;
        }
        lab.create(Quota::new(&team.name, QuotaSpec { cpus: 4 })).await?;
        team.settle().await?;
        for (letter, old) in existing.into_iter().take(1).chain([('x', 0)]) {
            for cpus in (1..=6).filter(|it| *it != old) {
                let (since, total) = (lab.next_event_id(), sizes.iter().sum::<u32>() - old + cpus);
                let is_allowed =
                    lab.all::<Runner>().dry_run(&json!(team.runner(letter, cpus))).await?.is_none();
                if is_allowed != (cpus < old || total <= 4) {
                    let (mistake, verb) = if is_allowed {
                        (WRONGLY_ALLOWED, "allowed")
                    } else {
                        (WRONGLY_DENIED, "did not allow")
                    };
                    let message = format!(
                        "At {{event_time}} your webhook {verb} a dry run that took a Runner from {old} to {cpus} CPUs. The Quota has 4, and its Runners asked for {sizes:?}."
                    );
                    return Err(lab.fail(mistake, message, &team.answers(since)));
                }
            }
        }
    }
    Ok(())
}

/// The second Runner comes first by name and by size, and the cached Quota lacks the first one's grant.
async fn stale_status(lab: &Lab) -> Outcome {
    lab.scene("Two Runners arrive while the Quota watch is held");
    let team = Team::create(lab).await?;
    team.settle().await?;
    let watch = lab.hold_watch::<Quota>();
    for runner in [team.runner('m', 3), team.runner('a', 2)] {
        lab.create(runner).await?;
        lab.give_probe_time_to_react().await?;
    }
    watch.release();
    team.settle().await
}

fn ignoring_failures(mut runner: Runner) -> Runner {
    runner.metadata.labels = Some([(IGNORE_FAILURES.into(), String::new())].into());
    runner
}

/// A Quota of 4 CPUs, and its Runners.
struct Team<'a> {
    lab: &'a Lab,
    name: String,
}

impl<'a> Team<'a> {
    async fn create(lab: &'a Lab) -> Outcome<Self> {
        let name = lab.random_name("q");
        MODEL.invariants.iter().for_each(|invariant| _ = invariant.enforce_for(lab, &name));
        lab.create(Quota::new(&name, QuotaSpec { cpus: 4 })).await?;
        Ok(Self { lab, name })
    }

    fn runner(&self, letter: char, cpus: u32) -> Runner {
        Runner::new(
            &format!("{}-{letter}", self.name),
            RunnerSpec { quota: self.name.clone(), cpus },
        )
    }

    /// Creates or edits `runner`. Returns the server's message if that is refused.
    async fn send(&self, runner: Runner) -> Outcome<Option<String>> {
        let (name, caption) = (runner.name_any(), count(runner.spec.cpus as usize, "CPUs"));
        let runners = self.lab.all::<Runner>().with_caption(&caption);
        let resize = |stored: &Value| {
            let mut edited = stored.clone();
            edited["spec"] = json!(runner.spec);
            Ok(edited)
        };
        let written = match runners.get(&name).await? {
            Some(_) => runners.edit(&name, &resize).await,
            None => runners.create(json!(runner)).await,
        };
        let Err(error) = written else { return Ok(None) };
        let kube::Error::Api(status) = error.downcast()? else {
            return Err(Stop::Stalled("the API server did not answer"));
        };
        self.lab.note(format!("is refused: {}", status.message));
        Ok(Some(status.message))
    }

    fn answers(&self, since: trace::EventId) -> Vec<trace::EventId> {
        Vec::from_iter(self.lab.find(since, |it| matches!(it, EventKind::WebhookAnswer(_))))
    }

    async fn expect_allowed(&self, runner: Runner, because: &str) -> Outcome {
        self.expect(runner, WRONGLY_DENIED, "did not allow", because).await?;
        self.lab.wait_until_idle().await;
        Ok(())
    }

    async fn expect_denied(&self, runner: Runner, because: &str) -> Outcome {
        self.expect(runner, WRONGLY_ALLOWED, "allowed", because).await
    }

    async fn expect(
        &self,
        runner: Runner,
        mistake: FindingType,
        verb: &str,
        because: &str,
    ) -> Outcome {
        let (since, name, cpus) =
            (self.lab.next_event_id(), runner.name_any(), count(runner.spec.cpus as usize, "CPUs"));
        if self.send(runner).await?.is_some() == (mistake.code == WRONGLY_ALLOWED.code) {
            return Ok(());
        }
        let message = format!(
            "At {{event_time}} your webhook {verb} {name} with {cpus}, although {because}."
        );
        Err(self.lab.fail(mistake, message, &self.answers(since)))
    }

    async fn settle(&self) -> Outcome {
        let check = async || MODEL.check(self.lab, &self.name).await;
        self.lab.eventually_allowing(RETRY, GRANTS_WRONG, check).await?;
        self.lab.wait_until_idle().await;
        Ok(())
    }

    /// Waits until the probe is ready, and has had time to read its lists.
    async fn wait_until_serving(&self, webhook: &Webhook<'_>) -> Outcome {
        self.lab.eventually(NEVER_READY, async || Ok(webhook.is_ready().await)).await?;
        self.lab.watching::<Quota>().await?;
        self.lab.watching::<Runner>().await?;
        self.settle().await
    }
}
