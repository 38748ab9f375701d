//! What the parts of one run share: the cluster's state so far, the timers and the faults to
//! inject.
//!
//! A run takes a controller through the steps of a workload, and an oracle compares it with a
//! baseline from fault-free runs. The `Lab` is the test environment, and the trace is its record
//! of events. A stall is a time in which the machine or the API server did not respond.

use std::{
    cell::{Cell, RefCell, RefMut},
    collections::BTreeMap,
    path::Path,
    rc::Rc,
    time::Duration,
};

use cluster::Backend;
use explore::{ClusterState, Injection, PlannedFault, Violation, is_bookkeeping, text};
use lab::{Lab, NamespaceClient, Outcome, Program, ResourceType, Stop};
use serde_json::Value;
use trace::{EventId, EventKind, ObservedObject, Recorder, history::Author};

use super::webhooks::ServedWebhooks;
use crate::{
    catalog::Catalog,
    clusters::HuntCluster,
    network::PrivateNetwork,
    oracle::{Baseline, ControlBaseline, FiredFault, Oracle},
    scenario::{Action, Format, Network, Scenario, Step, Workload, expand, expression::Bindings},
    secrets::Secrets,
    state::{Snapshot, is_infrastructure, is_system_namespace},
};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The least time in which a step on a sample must settle, however little patience the run has.
const MIN_TIME_FOR_A_SAMPLE: Duration = Duration::from_secs(15);
/// After a stall, a deadline is at least this far off.
const GRACE_AFTER_STALL: Duration = Duration::from_secs(10);

/// What a run is given.
#[derive(Clone, Copy)]
pub struct RunInputs<'a> {
    pub scenario: &'a Scenario,
    pub workload: &'a Workload,
    pub program: &'a Program,
    /// The name of the program in the trace's header.
    pub label: &'a str,
    pub seed: u64,
    pub secrets: &'a Secrets,
    /// The kubectl for the scenario's commands.
    pub kubectl: Option<&'a Path>,
    pub clock_library: Option<&'a Path>,
    pub baseline: &'a Baseline,
    /// How long the controller may take to reach the right state.
    pub patience: Duration,

    /// Whether to pause between steps, as a reference run does.
    pub is_paced: bool,
    /// Whether a Pod that is meant to run once succeeds. Otherwise it keeps running.
    pub pods_finish: bool,

    pub network: Network,
    pub cluster: &'a HuntCluster,
    pub catalog: &'a Catalog,
    /// Whether other runs are using the cluster, in other namespaces.
    pub is_shared: bool,
    /// The resources whose objects make up the state.
    pub observed: &'a [ResourceType],
    /// The objects that were there before the run, and that the controller is known to change.
    pub existing: &'a [ObservedObject],
    /// Called when the run has nothing to do but wait.
    pub on_idle: &'a dyn Fn(),
}

/// An event in which the state changed. Its time is on the trace's clock.
#[derive(Clone, Copy)]
pub struct StateChange {
    pub event: EventId,
    pub at: Duration,
    /// The resourceVersion of the changed object.
    pub version: u64,
}

#[derive(Default)]
struct Tracker {
    state: Rc<ClusterState>,
    /// The first event that `state` does not include yet.
    next_event: EventId,
    /// The changes in the current phase.
    changes: Rc<Vec<StateChange>>,
}

/// What changes as the run goes on. Times are on the trace's clock.
#[derive(Default)]
pub struct RunProgress {
    /// 0 is the controller's start, and each step of the scenario is one more.
    pub phase: Cell<usize>,
    pub phase_began: Cell<Duration>,
    /// The server's resourceVersion at the start of each phase.
    pub versions: RefCell<Vec<u64>>,
    /// When the controller was last given something to do, such as a step or a fault.
    pub last_stimulus: Cell<Duration>,
    /// The longest time from a stimulus to the controller's last change, since a fault fired.
    pub recovery: Cell<Duration>,
    /// The controller's latest start.
    pub launched: Cell<EventId>,
    pub violation: RefCell<Option<Violation>>,
    /// The outputs of a Chainsaw test's operations so far, by the index of their step in the test.
    pub outputs: RefCell<BTreeMap<usize, Bindings>>,
    /// What those operations have done so far, as plain actions, by the operation's id.
    pub performed: RefCell<BTreeMap<usize, Vec<Action>>>,
    /// Why steps could not be performed: mostly what the server or a webhook said of an object.
    pub refusals: RefCell<Vec<String>>,
}

/// How the controller is connected to the API server, and the server to its webhooks.
pub struct Connections {
    pub network: Option<PrivateNetwork>,
    pub webhooks: Option<ServedWebhooks>,
}

pub struct RunContext<'a> {
    pub lab: &'a Lab,
    pub recorder: &'a Recorder,
    pub inputs: RunInputs<'a>,
    pub injection: &'a Injection,
    pub control: Option<&'a ControlBaseline>,
    pub progress: &'a RunProgress,
    pub connections: &'a Connections,
    tracker: RefCell<Tracker>,
}

impl<'a> RunContext<'a> {
    pub fn new(
        lab: &'a Lab,
        recorder: &'a Recorder,
        inputs: RunInputs<'a>,
        injection: &'a Injection,
        control: Option<&'a ControlBaseline>,
        progress: &'a RunProgress,
        connections: &'a Connections,
    ) -> Self {
        let state = ClusterState::new(lab.namespace()).with_existing(inputs.existing.to_vec());
        let tracker = Tracker { state: state.into(), ..Tracker::default() }.into();
        let context =
            Self { lab, recorder, inputs, injection, control, progress, connections, tracker };
        for (name, value) in &inputs.scenario.deployment.env {
            lab.set_env(name, value.replace(explore::NAMESPACE, lab.namespace()));
        }
        for (name, value) in context.variables() {
            if value != lab.namespace() {
                inputs.secrets.add_variable(&name, &value);
            }
            lab.set_env(&name, value);
        }
        if let Some(webhooks) = &connections.webhooks {
            lab.set_env("TMPDIR", webhooks.folder.path().display());
        }
        context
    }

    /// `NAMESPACE`, and the `env` of `hunt.toml`, in which the user's own variables are expanded.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let lossy = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        let namespace = ("NAMESPACE".to_owned(), self.lab.namespace().to_owned());
        let inherited = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
        // Each start and each command replaces this path with that of its own kubeconfig.
        let kubeconfig = ("KUBECONFIG".to_owned(), lab::usual_kubeconfig());
        let known = inherited.chain([namespace.clone(), kubeconfig]).collect();
        let env = self.inputs.scenario.settings.env.iter();
        env.map(|(name, value)| (name.clone(), expand(value, &known))).chain([namespace]).collect()
    }

    pub fn now(&self) -> Duration {
        self.recorder.now()
    }

    pub fn step(&self) -> Option<&'a Step> {
        self.inputs.workload.step_in(self.progress.phase.get())
    }

    pub fn phase_title(&self) -> String {
        self.inputs.workload.title_of(self.progress.phase.get())
    }

    /// Begins a phase, and returns its first event.
    pub async fn begin_phase(&self, phase: usize) -> Outcome<EventId> {
        let version =
            self.lab.objects(ResourceType::v1("", "configmaps")).sync_watch_cache().await?;
        self.catch_up().changes = Rc::default();
        self.progress.versions.borrow_mut().push(version);
        self.progress.phase.set(phase);
        self.progress.phase_began.set(self.now());
        self.restart_timers();
        self.lab.scene(&self.phase_title());
        Ok(self.lab.next_event_id())
    }

    fn catch_up(&self) -> RefMut<'_, Tracker> {
        let mut tracker = self.tracker.borrow_mut();
        // The events are copied out first, because the proxy's threads wait for the recorder's
        // lock.
        let observations = self.recorder.read(|events| {
            let first = std::mem::replace(&mut tracker.next_event, events.len());
            Vec::from_iter(events.iter().enumerate().skip(first).filter_map(|(id, it)| {
                match &it.kind {
                    EventKind::Observed(observed) if self.is_part_of_state(observed) => {
                        let version = lab::version_of(&observed.object).parse().unwrap_or(0);
                        Some((StateChange { event: id, at: it.at(), version }, observed.clone()))
                    }
                    _ => None,
                }
            }))
        });
        for (change, observed) in observations {
            let (after, is_removed) = (observed.object.clone(), observed.gone);
            let before = Rc::make_mut(&mut tracker.state).observe(change.event, observed);
            let before = before.as_deref().filter(|_| !is_removed);
            // With samples, a controller that reports the time of each poll must still go quiet.
            let ignores_times = self.inputs.scenario.format == Format::Samples;
            if self.inputs.baseline.mask.ignored.has_other_changes(before, &after, ignores_times) {
                Rc::make_mut(&mut tracker.changes).push(change);
            }
        }
        tracker
    }

    fn is_part_of_state(
        &self,
        ObservedObject { group, resource, object, .. }: &ObservedObject,
    ) -> bool {
        let is_about_nodes =
            ["nodes", "csinodes", "certificatesigningrequests"].contains(&&**resource);
        let belongs_to_kind_cluster = self.inputs.cluster.cluster.backend == Backend::Kind
            && (is_system_namespace(text(&object["metadata"]["namespace"])) || is_about_nodes);
        !(belongs_to_kind_cluster || is_infrastructure(object) || is_bookkeeping(group, resource))
    }

    pub fn cluster_state(&self) -> Rc<ClusterState> {
        self.catch_up().state.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.inputs.baseline.mask.snapshot(&self.cluster_state())
    }

    /// The changes to the state in this phase.
    pub fn changes(&self) -> Rc<Vec<StateChange>> {
        self.catch_up().changes.clone()
    }

    pub fn fired_faults(&self) -> Vec<FiredFault> {
        let fired = |it: &PlannedFault| {
            Some(FiredFault {
                phase: self.inputs.workload.phase_of(it.step)?,
                tolerance: it.fault.tolerance(),
            })
        };
        self.injection.fired().filter_map(fired).collect()
    }

    pub fn oracle(&self) -> Oracle<'a> {
        let (baseline, phase) = (self.inputs.baseline, self.progress.phase.get());
        Oracle { baseline, phase, fired: self.fired_faults(), control: self.control }
    }

    /// Records that the controller has just been given something to do. Its idle time and its
    /// deadline are counted from now.
    pub fn restart_timers(&self) {
        self.progress.last_stimulus.set(self.now());
    }

    /// For how long the state has not changed. Time in which the machine stalled does not count.
    pub fn time_unchanged(&self) -> Duration {
        let last_change = self.changes().last().map_or(Duration::ZERO, |change| change.at);
        let since =
            last_change.max(self.progress.last_stimulus.get()).max(self.lab.stall_free_since());
        self.now().saturating_sub(since)
    }

    /// Whether `timeout` has passed since the last stimulus. An error if stalls make that
    /// unknowable.
    pub fn is_overdue(&self, timeout: Duration) -> Outcome<bool> {
        let (now, due) = (self.now(), self.progress.last_stimulus.get() + timeout);
        if self.injection.is_active() {
            return Ok(false);
        }
        if now > due + timeout + GRACE_AFTER_STALL * 3 {
            return Err(Stop::Stalled("the machine or the API server kept stalling"));
        }
        Ok(now > due.max(self.lab.stall_free_since() + timeout.min(GRACE_AFTER_STALL)))
    }

    /// How long the controller has for this phase.
    pub fn timeout(&self) -> Duration {
        let RunInputs { scenario, baseline, patience, .. } = self.inputs;
        let stated = self.step().and_then(|it| it.timeout);
        match baseline.durations.get(self.progress.phase.get()) {
            Some(usual) => patience + *usual,
            // A sample has no timeout of its own, and its deletion may be as slow as a recovery.
            None if scenario.format == Format::Samples => patience.max(MIN_TIME_FOR_A_SAMPLE),
            None if patience < scenario.settings.patience => patience,
            None => stated.unwrap_or(scenario.settings.time_for_a_step()),
        }
    }

    /// Sleeps for one polling interval. Fails if the controller has sent too many requests, or
    /// printed too many lines.
    pub async fn tick(&self) -> Outcome {
        self.lab.check_probes()?;
        tokio::time::sleep(POLL_INTERVAL).await;
        Ok(())
    }

    /// Records `violation`. The caller must return the result, which ends the run.
    pub fn report(&self, violation: Violation) -> Stop {
        let flagged = violation.event.and_then(|event| self.row_for(event));
        let stop = self.lab.fail(
            violation.code().finding_type(),
            violation.message.clone(),
            flagged.as_slice(),
        );
        self.progress.violation.replace(Some(violation));
        stop
    }

    /// The event to highlight in the run's timeline for `event`. The observation of a change has no
    /// row there, but the write that made the change has.
    fn row_for(&self, event: EventId) -> Option<EventId> {
        let version = self.recorder.read(|events| match &events[event].kind {
            EventKind::Observed(it) => lab::version_of(&it.object).parse::<u64>().ok(),
            _ => None,
        });
        let Some(version) = version else { return Some(event) };
        let revisions = self.lab.history(|history| history.revisions());
        let revision = revisions.into_iter().find(|revision| revision.version == version)?;
        (revision.author != Author::Cluster).then_some(revision.event)
    }

    /// The type of a manifest, and a client for the namespace that it belongs in.
    pub fn locate(&self, manifest: &Value) -> anyhow::Result<(ResourceType, NamespaceClient)> {
        let resource =
            self.inputs.catalog.by_kind(text(&manifest["apiVersion"]), text(&manifest["kind"]))?;
        Ok((resource, self.client(text(&manifest["metadata"]["namespace"]))))
    }

    /// An administrator's client. An empty `namespace` means the run's own.
    pub fn client(&self, namespace: &str) -> NamespaceClient {
        self.lab.in_namespace(if namespace.is_empty() { self.lab.namespace() } else { namespace })
    }
}
