//! One run of the scenario: with no fault, with a plan's, or as a control for one.

mod at_rest;
mod commands;
mod during;
mod expectations;
mod keeper;
mod kubelet;
mod resting;
mod rival;
mod stage;
mod steps;

use std::{ops::Range, rc::Rc, time::Duration};

use anyhow::Result;
use cluster::{Backend, Cluster};
use lab::{Grant, Lab, Outcome, ResourceType, Setup};
use trace::{Header, Recorder, Trace};

pub use self::stage::Cast;
use self::stage::Stage;
use crate::{
    judge::{Control, Norm, Wrong},
    plan::Plan,
    state::World,
};

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// No fault. A step ends when its asserts hold and nothing has changed for this long.
    Reference(Duration),
    Spoiled(&'a Plan, Option<&'a Control>),
    /// The plan's change, made when all is at rest.
    Control(&'a Plan),
    /// The rival's change, made at the plan's moment. The program is killed before its write, and
    /// so comes to that write again knowing of the change.
    Informed(&'a Plan),
    /// No fault, and a wait after this phase, to see what time alone does.
    Idle(usize, Duration),
}

/// The start, or a step, that a run has played to its end.
pub struct Phase {
    pub events: Range<usize>,
    pub world: Rc<World>,
    pub took: Duration,
    /// The longest time from one change to the next.
    pub longest_silence: Duration,
    pub asserts_hold: bool,
}

pub struct Run {
    pub trace: Trace,
    pub phases: Vec<Phase>,
    /// As the run left it.
    pub world: Rc<World>,
    /// Whether the fault took effect, or the control's change was made.
    pub fired: bool,
    /// It is about the phase after the last of `phases`.
    pub wrong: Option<Wrong>,
    /// The longest that a phase took, from the end of the fault on.
    pub recovery: Duration,
    /// The time that the latest phase had.
    pub last_took: Duration,
    pub rival: stage::Aftermath,
}

/// Where a run takes place.
pub struct Venue<'a> {
    pub cluster: &'a Cluster,
    /// The kinds whose objects make up the state.
    pub witnessed: &'a [ResourceType],
    pub is_shared: bool,
    /// Called when the run has nothing to do but wait.
    pub make_way: &'a dyn Fn(),
}

pub async fn play(cast: Cast<'_>, venue: Venue<'_>, norm: &Norm, role: Role<'_>) -> Result<Run> {
    let Venue { cluster, witnessed, is_shared, make_way } = venue;
    let watch = |kind: &ResourceType| match Grant::to(kind.clone()).history_only() {
        grant if is_shared => grant,
        grant => grant.everywhere(),
    };
    let setup = Setup {
        grants: &Vec::from_iter(witnessed.iter().map(watch)),
        rules: cast.scenario.rules.clone(),
        types_with_finalizers: &Vec::from_iter(
            witnessed.iter().filter(|it| it.namespaced).cloned(),
        ),
        extra_time: cast.scenario.settings.patience * 8
            + cast.scenario.steps.iter().map(|it| it.stated_time()).sum::<Duration>() * 4,
        ..Setup::default()
    };
    let recorder = Recorder::default();
    let lab = Lab::open(&setup, cluster, cast.program, cast.seed, &recorder).await?;
    if is_shared {
        let namespaced = cast.catalog.all().into_iter().filter(|it| it.namespaced);
        let visible = namespaced.map(|it| proxy::VisibleNamespace {
            requests: it.filter(),
            namespace: lab.namespace().to_owned(),
        });
        lab.proxy().restrict_namespaces(visible.collect());
    }

    let (mut phases, mut left) = (Vec::new(), None);
    let on_kind = cluster.backend == Backend::Kind;
    let script = async |lab: &Lab| {
        let stage = Stage::new(lab, &recorder, cast, norm, cluster, make_way);
        let outcome = tokio::select! {
            biased;
            outcome = script(&stage, role, &mut phases) => outcome,
            stop = keeper::keep_running(&stage) => stop,
            stop = kubelet::serve(&stage), if cast.scenario.settings.kubelet && !on_kind => stop,
        };
        left = Some(stage.strike());
        outcome
    };
    let ending = lab.run(script).await;
    recorder.take_secret_objects().iter().for_each(|object| cast.secrets.add_object(object));
    let header = Header {
        format: trace::FORMAT,
        exercise: 0,
        title: match role {
            Role::Spoiled(plan, _) => format!("{}: {plan}", cast.scenario.name),
            _ => format!("{}, with no race", cast.scenario.name),
        },
        probe: cast.label.to_owned(),
        cluster: cluster.backend.to_string(),
        seed: cast.seed,
        verdict: ending.verdict,
        seconds: ending.seconds,
    };
    let trace = Trace { header, events: recorder.read(<[_]>::to_vec) };
    let stage::Remains { world, fired, wrong, recovery, last_took, rival } =
        left.unwrap_or_default();
    Ok(Run { trace, phases, world, fired, wrong, recovery, last_took, rival })
}

async fn script<'a>(stage: &Stage<'a>, role: Role<'a>, phases: &mut Vec<Phase>) -> Outcome {
    let scenario = stage.cast.scenario;
    let (plan, control) = match role {
        Role::Spoiled(plan, control) => (Some(plan), control),
        Role::Control(plan) | Role::Informed(plan) => (Some(plan), None),
        _ => (None, None),
    };
    let spoiled_phase = plan.and_then(|plan| scenario.phase_of(plan.step));
    let count = control.map_or(scenario.steps.len() + 1, |it| it.phases.len());
    stage.set_standard(plan.zip(spoiled_phase), control);
    for phase in 0..count {
        let first = stage.begin(phase).await?;
        let (due, is_last) = (plan.filter(|_| spoiled_phase == Some(phase)), phase + 1 == count);
        let perform = async || match (scenario.step_in(phase), role) {
            (Some(step), _) => steps::perform(stage, step).await,
            (None, Role::Reference(quiet)) => keeper::start_and_learn(stage, quiet).await,
            (None, _) => keeper::start(stage).await,
        };
        let mut asserts_hold = true;
        match (role, due) {
            (Role::Reference(quiet), _) => {
                perform().await?;
                resting::as_a_reference(stage, quiet).await?;
            }
            (Role::Spoiled(..), Some(plan)) if !plan.comes_at_rest() => {
                let settle = async {
                    perform().await?;
                    resting::as_the_norm(stage, true).await
                };
                during::under(stage, during::strike(stage, &plan.fault), settle).await?;
            }
            (Role::Informed(_), Some(plan)) => {
                let settle = async {
                    perform().await?;
                    asserts_hold = resting::as_a_control(stage).await?;
                    Ok(())
                };
                during::under(stage, during::inform(stage, &plan.fault), settle).await?;
            }
            (Role::Control(_) | Role::Informed(_), None) if stage.fired.get() => {
                perform().await?;
                asserts_hold = resting::as_a_control(stage).await?;
            }
            _ => {
                perform().await?;
                resting::as_the_norm(stage, is_last && stage.fired.get()).await?;
            }
        }
        match (role, due) {
            (Role::Spoiled(..), Some(plan)) if plan.comes_at_rest() => {
                at_rest::spoil(stage, plan).await?;
                resting::as_the_norm(stage, true).await?;
            }
            (Role::Control(_), Some(plan)) => {
                rival::with_no_race(stage, plan, first).await?;
                asserts_hold = resting::as_a_control(stage).await?;
            }
            (Role::Idle(after, time), _) if after == phase => {
                (stage.make_way)();
                stage.lab.let_time_pass(time).await?;
                resting::as_the_norm(stage, true).await?;
                return Ok(());
            }
            _ => {}
        }
        let (took, longest_silence) = stage.end();
        let (events, world) = (first..stage.lab.next_event_id(), stage.world());
        phases.push(Phase { events, world, took, longest_silence, asserts_hold });
        if due.is_some() && (!stage.fired.get() || stage.rival.get().ends_the_scenario) {
            break;
        }
    }
    Ok(())
}
