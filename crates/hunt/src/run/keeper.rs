//! Starts the program, and starts it again when it has exited or been killed, as a kubelet would.

use std::{collections::HashSet, time::Duration};

use lab::Outcome;
use proxy::Filter;
use trace::{EventId, EventKind, Verb};

use super::stage::{PROBE, Stage};
use crate::judge::{Code, Wrong};

/// Long enough for `go run` to compile.
const TIME_TO_CONNECT: Duration = Duration::from_secs(120);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// A program that exits this often in one phase is not going to stay.
const MOST_EXITS: usize = 3;

pub fn launch(stage: &Stage<'_>) -> Outcome {
    stage.started.set(stage.lab.launch(PROBE)?);
    stage.lab.allow_exit(PROBE);
    Ok(())
}

/// Whether the program is running, and has reached the server since it was last started.
pub fn is_up(stage: &Stage<'_>) -> bool {
    let connected = stage.lab.find(stage.started.get(), |it| matches!(it, EventKind::Request(_)));
    connected.is_some() && !stage.lab.has_exited(PROBE)
}

/// The finding for a program that has exited time and again in this phase.
pub fn will_not_stay(stage: &Stage<'_>) -> Option<Wrong> {
    let scenes = stage.lab.collect(0, |it| matches!(it, EventKind::Scene { .. }).then_some(()));
    let exits = stage.lab.collect(scenes.last().map_or(0, |it| it.0), |what| match what {
        EventKind::Exited { status, .. } => Some(status.clone()),
        _ => None,
    });
    let (last, status) = exits.last().filter(|_| exits.len() >= MOST_EXITS)?;
    let message =
        format!("In {} the controller {status} each time that it was started.", stage.title());
    Some(Wrong { about: vec![*last], ..Wrong::new(Code::KeepsExiting, message) })
}

/// Starts the program, and waits until it asks for nothing that it has not asked for before.
pub async fn start_and_learn(stage: &Stage<'_>, quiet: Duration) -> Outcome {
    launch(stage)?;
    let (mut read, mut known): (EventId, _) = (0, HashSet::new());
    while known.is_empty() || !is_up(stage) || stage.silence() < quiet {
        for (id, request) in stage.lab.requests(read, &Filter::all()) {
            if known.insert((request.verb as u8, request.resource, request.namespace)) {
                stage.stir();
            }
            read = id + 1;
        }
        if let Some(wrong) = will_not_stay(stage) {
            return Err(stage.went_wrong(wrong));
        }
        if stage.is_overdue(TIME_TO_CONNECT)? {
            let message = "The controller sent no request. Does it read KUBECONFIG?".into();
            return Err(stage.went_wrong(Wrong::new(Code::StepFails, message)));
        }
        stage.tick().await?;
    }
    Ok(())
}

pub async fn start(stage: &Stage<'_>) -> Outcome {
    launch(stage)?;
    warm_up(stage).await
}

/// The most that a start is waited for before the run goes on without it.
pub fn time_to_start(stage: &Stage<'_>) -> Duration {
    stage.norm.took[0] * 3 + Duration::from_secs(5)
}

/// Waits until the program has asked for the watches that it opens in a reference.
pub async fn warm_up(stage: &Stage<'_>) -> Outcome {
    let is_warm = || {
        let is_open = |watch| {
            let filter = stage.filter(watch).verb(Verb::Watch);
            !stage.lab.requests(stage.started.get(), &filter).is_empty()
        };
        is_up(stage) && stage.norm.watches.iter().all(is_open)
    };
    stage.until(time_to_start(stage), is_warm).await?;
    stage.stir();
    Ok(())
}

/// Kills the program, and removes its Leases, which its successor would otherwise wait out.
pub async fn kill(stage: &Stage<'_>) -> Outcome {
    stage.lab.kill_replica(PROBE).await?;
    let writes = stage.lab.requests(0, &Filter::resource("coordination.k8s.io", "leases").writes());
    let leases: HashSet<_> = writes.into_iter().map(|(_, it)| (it.namespace, it.name)).collect();
    for (namespace, name) in leases {
        let place = stage.place(&namespace);
        let leases = stage.objects(&place, "coordination.k8s.io", "leases")?;
        leases
            .with_caption("so that the next start need not wait")
            .delete_with(&name, &Default::default())
            .await?;
    }
    Ok(())
}

/// It ends only with an error.
pub async fn keep_running(stage: &Stage<'_>) -> Outcome {
    let mut backoff = Duration::from_millis(100);
    loop {
        stage.tick().await?;
        if stage.lab.has_exited(PROBE) {
            tokio::time::sleep(backoff).await;
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
        // A plan may have restarted it meanwhile.
        if stage.lab.has_exited(PROBE) {
            let started = stage.started.get();
            kill(stage).await?;
            if stage.started.get() == started {
                launch(stage)?;
            }
        }
    }
}
