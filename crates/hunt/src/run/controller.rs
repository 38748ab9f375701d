//! Starts the controller under test, and restarts it when it exits, as a kubelet would.
//!
//! A run has phases: the controller's start, and then each step of the test. The baseline is what
//! the reference runs, which have no fault, have shown. The `lab` is the test environment.

use std::{collections::HashSet, time::Duration};

use explore::{Code, RequestSelector, Violation, is_bookkeeping};
use lab::{Outcome, ResourceType};
use proxy::Filter;
use trace::{EventKind, Verb};

use super::context::RunContext;
use crate::scenario::Format;

/// The controller's name in the record of the run. A probe is any program under test.
const NAME: &str = "probe";
/// How long the controller has to become ready. Time in which it is at work does not count, because
/// `go run` may be compiling, or a JVM loading its classes.
const TIME_TO_START: Duration = Duration::from_secs(12);
const MAX_TIME_TO_START: Duration = Duration::from_secs(120);
/// How often to look whether a starting controller is at work.
const SAMPLING_INTERVAL: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A controller that exits this often in one phase is in a crash loop.
const MAX_EXITS: usize = 3;

pub fn launch(run: &RunContext<'_>) -> Outcome {
    let wrapper = run.connections.network.as_ref().map_or(&[][..], |it| &it.wrapper);
    run.progress.launched.set(run.lab.launch_within(NAME, wrapper)?);
    run.lab.allow_exit(NAME);
    Ok(())
}

/// When the controller was last started.
pub fn launch_time(run: &RunContext<'_>) -> Duration {
    run.recorder.read(|events| events[run.progress.launched.get()].at())
}

/// Whether the controller is running, and has reached the server since it was last started.
pub fn is_up(run: &RunContext<'_>) -> bool {
    let request =
        run.lab.find(run.progress.launched.get(), |it| matches!(it, EventKind::Request(_)));
    request.is_some() && !run.lab.has_exited(NAME)
}

/// A violation if the controller has exited again and again in this phase.
pub fn crash_loop(run: &RunContext<'_>) -> Option<Violation> {
    let scenes = run.lab.collect(0, |it| matches!(it, EventKind::Scene { .. }).then_some(()));
    let exits = run.lab.collect(scenes.last().map_or(0, |(id, _)| *id), |event| match event {
        EventKind::Exited { status, .. } => Some(status.clone()),
        _ => None,
    });
    let (last, status) = exits.last().filter(|_| exits.len() >= MAX_EXITS)?;
    let phase = run.phase_title();
    let message = format!("In {phase} the controller {status} each time that it was started.");
    Some(Violation::new(Code::KeepsExiting, status, message).at(*last))
}

/// Starts the controller when there is no baseline yet to say which watches it opens. Waits until
/// it is ready, has sent no new sort of request, and has not changed the state, for `quiet`.
pub async fn start_without_baseline(run: &RunContext<'_>, quiet: Duration) -> Outcome {
    launch(run)?;
    let (began, mut next_event, mut known) =
        (run.now(), run.progress.launched.get(), HashSet::new());
    let settings = &run.inputs.scenario.settings;
    let stated = if settings.states("patience") { settings.patience } else { Duration::ZERO };
    let (mut limit, mut next_sample, mut is_serving) =
        (TIME_TO_START.max(stated), began + SAMPLING_INTERVAL, false);
    loop {
        for (id, request) in run.lab.requests(next_event, &Filter::all()) {
            if known.insert((request.verb as u8, request.resource, request.namespace)) {
                run.restart_timers();
            }
            next_event = id + 1;
        }
        if let Some(violation) = crash_loop(run) {
            return Err(run.report(violation));
        }
        is_serving = is_serving || serves_its_webhooks(run).await;
        let obstacle = match run.inputs.scenario.deployment.webhooks.port {
            _ if !is_up(run) => Some("it sent no request. Does it read KUBECONFIG? If it needs longer, set `patience` in hunt.toml.".into()),
            Some(port) if !is_serving => Some(format!(
                "nothing listened on its webhook port, {port}. If the port is another, set `webhook-port` in \
                 hunt.toml. If it serves no webhook, set `webhooks = []`."
            )),
            _ if !has_read_objects(run) => Some("it watched and listed nothing.".into()),
            _ if run.time_unchanged() >= quiet => return Ok(()),
            _ => None,
        };
        if obstacle.is_some() && run.now() >= next_sample {
            next_sample += SAMPLING_INTERVAL;
            // Only Linux shows whether a process is at work.
            let is_at_work =
                run.lab.is_at_work(NAME) || (known.is_empty() && !cfg!(target_os = "linux"));
            limit += if is_at_work { SAMPLING_INTERVAL } else { Duration::ZERO };
        }
        let limit =
            if obstacle.is_some() { limit.min(MAX_TIME_TO_START) } else { MAX_TIME_TO_START };
        if run.now() > began.max(run.lab.stall_free_since()) + limit + quiet {
            let obstacle = obstacle.as_deref().unwrap_or("it kept changing objects.");
            let message = format!("The controller never became ready: {obstacle}");
            return Err(run.report(Violation::new(Code::StepFails, "start", message)));
        }
        run.tick().await?;
    }
}

async fn serves_its_webhooks(run: &RunContext<'_>) -> bool {
    match &run.connections.webhooks {
        Some(webhooks) => webhooks.address.is_listening().await,
        None => true,
    }
}

/// Whether the controller has begun to look at objects. A kuttl test may be for a program that does
/// so only later, but any other is for one that would otherwise be stuck in its set-up.
fn has_read_objects(run: &RunContext<'_>) -> bool {
    let reads = Filter::all().and(|it| {
        matches!(it.verb, Verb::List | Verb::Watch) && !is_bookkeeping(&it.group, &it.resource)
    });
    run.inputs.scenario.format == Format::Kuttl
        || !run.lab.requests(run.progress.launched.get(), &reads).is_empty()
}

/// Starts the controller, and waits until it is ready, as far as is known what that means.
pub async fn start(run: &RunContext<'_>) -> Outcome {
    if run.inputs.baseline.durations.is_empty() {
        return start_without_baseline(run, run.inputs.scenario.settings.quiet).await;
    }
    launch(run)?;
    wait_for_watches(run).await
}

/// The longest that a start is waited for, before the run goes on without it.
pub fn time_to_start(run: &RunContext<'_>) -> Duration {
    run.inputs.baseline.durations[0] * 3 + Duration::from_secs(5)
}

/// Waits until the controller has asked for the watches that it opens in a reference run.
pub async fn wait_for_watches(run: &RunContext<'_>) -> Outcome {
    let is_open = |watch: &RequestSelector| {
        let filter = watch.filter(run.lab.namespace()).verb(Verb::Watch);
        !run.lab.requests(run.progress.launched.get(), &filter).is_empty()
    };
    let is_watching = || is_up(run) && run.inputs.baseline.watches.iter().all(is_open);
    run.lab.wait_at_most(time_to_start(run), is_watching).await?;
    run.restart_timers();
    Ok(())
}

/// Kills the controller, and deletes its Leases. Its next start would otherwise have to wait for
/// them to expire before it could become the leader.
pub async fn kill(run: &RunContext<'_>) -> Outcome {
    run.lab.kill_replica(NAME).await?;
    let resource = ResourceType::v1("coordination.k8s.io", "leases");
    let writes = run.lab.requests(0, &resource.filter().writes());
    let leases: HashSet<_> = writes.into_iter().map(|(_, it)| (it.namespace, it.name)).collect();
    for (namespace, name) in leases {
        let client = run.client(&namespace);
        let leases =
            client.objects(resource.clone()).with_caption("so that the next start need not wait");
        leases.delete_with(&name, &Default::default()).await?;
    }
    Ok(())
}

/// Restarts the controller whenever it exits. Returns only with an error.
pub async fn keep_running(run: &RunContext<'_>) -> Outcome {
    let mut backoff = Duration::from_millis(100);
    loop {
        run.tick().await?;
        if run.lab.has_exited(NAME) {
            tokio::time::sleep(backoff).await;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
        // A fault may have restarted it meanwhile.
        if run.lab.has_exited(NAME) {
            let launched = run.progress.launched.get();
            kill(run).await?;
            if run.progress.launched.get() == launched {
                launch(run)?;
            }
        }
    }
}
