//! One run of a workload against the controller under test: with no fault,
//! under a plan of injected faults, or as a control, which makes a fault's change to an object with
//! no race.
//!
//! Each run has its own `Lab`: a namespace and a fault-injecting proxy. The trace is the record of
//! the run, and a finding is a failure recorded in it.

mod asserts;
mod backoff;
mod chainsaw;
mod checking;
mod commands;
mod context;
mod controller;
mod convergence;
mod injecting;
mod kubelet;
mod phases;
mod steps;
pub mod symptoms;
mod webhooks;

use std::{rc::Rc, time::Duration};

use anyhow::Result;
use cluster::Backend;
use explore::{
    ClusterState, Code, Injection, SideEffects, TrackedObject, Traffic, Violation,
    confirm::RunOutcome,
};
use lab::{Grant, Lab, ResourceType, Setup};
use proxy::VisibleNamespace;
use trace::{EventKind, Header, Recorder, Trace};

pub use self::{
    context::RunInputs,
    phases::{Mode, Phase},
};
use self::{
    context::{Connections, RunContext, RunProgress},
    webhooks::ServedWebhooks,
};
use crate::{
    network::{Address, PrivateNetwork},
    oracle::FiredFault,
    scenario::Network,
};

/// A finished run.
pub struct RunRecord {
    pub trace: Trace,
    /// The phases (the controller's start, then each step) that the run completed. A violation is
    /// about the phase after these.
    pub phases: Vec<Phase>,
    /// The number of the step in which the run ended.
    pub last_step: Option<u32>,
    /// How long the latest phase had been going on when the run ended.
    pub last_phase_duration: Duration,
    pub final_state: Rc<ClusterState>,
    pub fired: Vec<FiredFault>,
    pub side_effects: SideEffects,
    pub violation: Option<Violation>,
    /// What the run says about its plan.
    pub outcome: RunOutcome,
    /// The machine or the cluster stalled, so the run says nothing at all.
    pub is_inconclusive: bool,
    /// Why steps could not be performed: mostly what the server or a webhook said of an object.
    pub refusals: Vec<String>,
}

impl RunRecord {
    pub fn traffic(&self) -> Traffic {
        Traffic::of(&self.trace.events)
    }

    pub fn writes_outside_its_namespace(&self) -> bool {
        let traffic = self.traffic();
        let mut writes = traffic.requests.iter().filter(|(id, _)| traffic.writes.contains_key(id));
        writes.any(|(_, request)| request.namespace != self.final_state.namespace)
    }

    /// Describes something that the run touched outside its own namespace, if there is any.
    pub fn outside_its_namespace(&self) -> Option<String> {
        let own = &self.final_state.namespace;
        // Only one Service in a cluster can have a given node port.
        let is_outside = |it: &&TrackedObject| {
            it.namespace != *own || it.object["spec"]["ports"][0]["nodePort"].is_u64()
        };
        let changed = self.final_state.all().into_iter().find(is_outside);
        let requested = self.trace.events.iter().find_map(|event| match &event.kind {
            EventKind::Request(it)
                if !["", own].contains(&&*it.namespace)
                    && it.verb.writes()
                    && it.resource != "events" =>
            {
                Some(format!("the {} in the namespace {}", it.resource, it.namespace))
            }
            _ => None,
        });
        changed.map(|it| format!("the {} {}", it.kind(), it.name)).or(requested)
    }
}

/// The longest time between two changes of the state within one step. The controller's start is
/// left out, because the controller may take any time to connect.
pub fn longest_pause<'r>(runs: impl IntoIterator<Item = &'r RunRecord>) -> Duration {
    let steps = runs.into_iter().flat_map(|run| run.phases.iter().skip(1));
    steps.map(|phase| phase.longest_pause).max().unwrap_or(Duration::ZERO)
}

pub async fn run(inputs: RunInputs<'_>, mode: Mode<'_>) -> Result<RunRecord> {
    let (scenario, cluster, recorder) =
        (inputs.scenario, &inputs.cluster.cluster, Recorder::default());
    let lab = open_lab(inputs, &recorder).await?;
    let connections = connect(inputs, &lab).await?;
    let (injection, control) = match mode {
        Mode::Fault { plan, control } => (Injection::new(plan), control),
        Mode::Control { plan, control } => (Injection::for_control(plan, control), None),
        _ => (Injection::default(), None),
    };
    let (progress, mut phases) = (RunProgress::default(), Vec::new());
    let (mut final_state, mut fired, mut last_phase_duration) = Default::default();
    let script = async |lab: &Lab| {
        let run =
            RunContext::new(lab, &recorder, inputs, &injection, control, &progress, &connections);
        let needs_kubelet = scenario.settings.kubelet && cluster.backend != Backend::Kind;
        let outcome = tokio::select! {
            biased;
            outcome = phases::run_all(&run, mode, &mut phases) => outcome,
            error = controller::keep_running(&run) => error,
            error = kubelet::simulate(&run), if needs_kubelet => error,
        };
        (final_state, fired) = (run.cluster_state(), run.fired_faults());
        last_phase_duration = run.now() - progress.phase_began.get();
        if let Some(webhooks) = &connections.webhooks {
            webhooks.unregister().await?;
        }
        outcome
    };
    let result = lab.run(script).await;
    recorder.take_secret_objects().iter().for_each(|object| inputs.secrets.add_object(object));

    let header = Header {
        format: trace::FORMAT,
        exercise: 0,
        title: match mode {
            Mode::Fault { plan, .. } => format!("{}: {plan}", scenario.name),
            _ => format!("{}, with no race", scenario.name),
        },
        probe: inputs.label.to_owned(),
        cluster: cluster.backend.to_string(),
        seed: inputs.seed,
        verdict: result.verdict,
        seconds: result.seconds,
    };
    let trace = Trace { header, events: recorder.read(<[_]>::to_vec) };
    let violation = progress.violation.take();
    let outcome = match (&result.inconclusive_because, trace.findings().next()) {
        (Some(reason), _) => RunOutcome::NotJudged(format!("the run could not finish: {reason}.")),
        (None, None) if injection.all_fired() => RunOutcome::Survived(progress.recovery.get()),
        (None, None) => RunOutcome::NeverFired,
        (None, Some(finding)) if !injection.any_fired() && !matches!(mode, Mode::Check { .. }) => {
            RunOutcome::NotJudged(format!(
                "the run failed before the fault fired. {}",
                finding.message
            ))
        }
        // The only findings that the lab makes by itself are floods of requests or of output.
        (None, Some(finding)) => RunOutcome::Failed(violation.clone().unwrap_or_else(|| {
            Violation::new(Code::NeverRests, &finding.code, finding.message.clone())
        })),
    };
    Ok(RunRecord {
        trace,
        phases,
        last_step: inputs.workload.step_in(progress.phase.get()).map(|it| it.number),
        last_phase_duration,
        final_state,
        fired,
        side_effects: injection.side_effects,
        violation,
        outcome,
        is_inconclusive: result.inconclusive_because.is_some(),
        refusals: progress.refusals.take(),
    })
}

async fn connect(inputs: RunInputs<'_>, lab: &Lab) -> Result<Connections> {
    let (cluster, port) = (inputs.cluster, inputs.scenario.deployment.webhooks.port);
    let network = match inputs.network {
        Network::Private => Some(PrivateNetwork::new(&lab.open_sockets()?, port)?),
        Network::Host => None,
    };
    let Some(port) = port else { return Ok(Connections { network, webhooks: None }) };
    let address = network.as_ref().map_or(Address::Port(port), PrivateNetwork::webhook_address);
    let admin = cluster.admin.clone();
    let webhooks =
        ServedWebhooks::new(address, &cluster.webhook_identity, admin, lab.namespace()).await?;
    cluster.conversions.add(&webhooks.address);
    Ok(Connections { network, webhooks: Some(webhooks) })
}

async fn open_lab(inputs: RunInputs<'_>, recorder: &Recorder) -> Result<Lab> {
    let RunInputs { scenario, observed, is_shared, .. } = inputs;
    let observe = |resource: &ResourceType| match Grant::to(resource.clone()).history_only() {
        grant if is_shared => grant,
        grant => grant.everywhere(),
    };
    let stated_time: Duration = inputs.workload.steps.iter().map(|step| step.stated_time()).sum();
    let setup = Setup {
        grants: &Vec::from_iter(observed.iter().map(observe)),
        rules: scenario.deployment.rules.clone(),
        clock_library: inputs.clock_library,
        types_with_finalizers: &Vec::from_iter(observed.iter().filter(|it| it.namespaced).cloned()),
        extra_time: scenario.settings.patience * 8 + stated_time * 4,
        ..Setup::default()
    };
    let lab =
        Lab::open(&setup, &inputs.cluster.cluster, inputs.program, inputs.seed, recorder).await?;
    // The cluster's own controllers follow the real clock, so only `backoff` moves this one.
    lab.keep_real_time();
    if is_shared {
        // A controller that watches all namespaces must not see the objects of the other runs.
        let namespaced = inputs.catalog.watchable().into_iter().filter(|it| it.namespaced);
        let visible = |it: ResourceType| VisibleNamespace {
            requests: it.filter(),
            namespace: lab.namespace().to_owned(),
        };
        lab.proxy().restrict_namespaces(namespaced.map(visible).collect());
    }
    Ok(lab)
}
