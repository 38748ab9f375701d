//! One run of a scenario (a kuttl test case) against the controller under test: with no fault,
//! under a plan of injected faults, or as a control, which makes a fault's change to an object with
//! no race.
//!
//! Each run has its own `Lab`: a namespace and a fault-injecting proxy. The trace is the record of
//! the run, and a finding is a failure recorded in it.

mod asserts;
mod chainsaw;
mod commands;
mod context;
mod controller;
mod convergence;
mod injecting;
mod kubelet;
mod phases;
mod steps;

use std::{rc::Rc, time::Duration};

use anyhow::Result;
use cluster::Backend;
use explore::{
    ClusterState, Code, Injection, SideEffects, Traffic, Violation, confirm::RunOutcome,
};
use lab::{Grant, Lab, ResourceType, Setup};
use proxy::VisibleNamespace;
use trace::{Header, Recorder, Trace};

use self::context::{RunContext, RunProgress};
pub use self::{
    context::RunInputs,
    phases::{Mode, Phase},
};
use crate::oracle::FiredFault;

/// A finished run.
pub struct RunRecord {
    pub trace: Trace,
    /// The phases (the controller's start, then each step) that the run completed. A violation is
    /// about the phase after these.
    pub phases: Vec<Phase>,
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
}

impl RunRecord {
    pub fn traffic(&self) -> Traffic {
        Traffic::of(&self.trace.events)
    }
}

pub async fn run(inputs: RunInputs<'_>, mode: Mode<'_>) -> Result<RunRecord> {
    let (scenario, cluster, recorder) = (inputs.scenario, inputs.cluster, Recorder::default());
    let lab = open_lab(inputs, &recorder).await?;
    let (injection, control) = match mode {
        Mode::Fault { plan, control } => (Injection::new(plan), control),
        Mode::Control { plan, control } => (Injection::for_control(plan, control), None),
        Mode::Reference { .. } | Mode::Idle { .. } => (Injection::default(), None),
    };
    let (progress, mut phases) = (RunProgress::default(), Vec::new());
    let (mut final_state, mut fired, mut last_phase_duration) = Default::default();
    let script = async |lab: &Lab| {
        let run = RunContext::new(lab, &recorder, inputs, &injection, control, &progress);
        let needs_kubelet = scenario.settings.kubelet && cluster.backend != Backend::Kind;
        let outcome = tokio::select! {
            biased;
            outcome = phases::run_all(&run, mode, &mut phases) => outcome,
            error = controller::keep_running(&run) => error,
            error = kubelet::simulate(&run), if needs_kubelet => error,
        };
        (final_state, fired) = (run.cluster_state(), run.fired_faults());
        last_phase_duration = run.now() - progress.phase_began.get();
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
        (None, Some(finding)) if !injection.any_fired() => RunOutcome::NotJudged(format!(
            "the run failed before the fault fired. {}",
            finding.message
        )),
        // The only findings that the lab makes by itself are floods of requests or of output.
        (None, Some(finding)) => RunOutcome::Failed(violation.clone().unwrap_or_else(|| {
            Violation::new(Code::NeverRests, &finding.code, finding.message.clone())
        })),
    };
    Ok(RunRecord {
        trace,
        phases,
        last_phase_duration,
        final_state,
        fired,
        side_effects: injection.side_effects,
        violation,
        outcome,
        is_inconclusive: result.inconclusive_because.is_some(),
    })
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
        rules: scenario.rules.clone(),
        types_with_finalizers: &Vec::from_iter(observed.iter().filter(|it| it.namespaced).cloned()),
        extra_time: scenario.settings.patience * 8 + stated_time * 4,
        ..Setup::default()
    };
    let lab = Lab::open(&setup, inputs.cluster, inputs.program, inputs.seed, recorder).await?;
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
