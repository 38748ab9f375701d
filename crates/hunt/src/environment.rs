//! Sets up all that is needed to run a controller through a scenario (a kuttl test case) under a
//! plan of injected faults, and to judge the result: the clusters, and a baseline to compare with.
//!
//! A discovery run, which observes every resource, shows which resources the controller touches and
//! whether runs can share a cluster. Then several reference runs, with no fault, give the baseline.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use cluster::Backend;
use explore::{FaultFreeRun, Kind, Plan, RecordedStep, TrackedObject, is_bookkeeping};
use futures::future::try_join_all;
use lab::{Program, ResourceType};
use trace::{EventKind, text::clip};

use crate::{
    catalog::Catalog,
    clusters::{ClusterConfig, ClusterPool, HuntCluster, ObjectKey, Reservation},
    fault_free::{SaveTrace, ensure_passed, last_output, rejected_request},
    oracle::Baseline,
    run::{self, Mode, Phase, RunInputs, RunRecord},
    scenario::Scenario,
    secrets::Secrets,
    state::{Ignored, Mask},
};

const REFERENCE_RUNS: usize = 3;
/// The controller counts as idle after twice its longest pause in a reference, within these bounds.
const MIN_IDLE_THRESHOLD: Duration = Duration::from_millis(500);
const MAX_IDLE_THRESHOLD: Duration = Duration::from_secs(8);

/// The controller under test, its scenario, and where they are to run.
pub struct Target<'a> {
    pub scenario: &'a Scenario,
    pub program: &'a Program,
    /// The name of the program in the header of each trace, the record of a run.
    pub label: &'a str,
    pub cluster_config: ClusterConfig<'a>,
    pub seed: u64,
    pub concurrency: Concurrency,
    pub secrets: &'a Secrets,
    /// Saves the trace of a run that fails with no fault.
    pub save_failure: &'a SaveTrace<'a>,
}

#[derive(Clone, Copy)]
pub struct Concurrency {
    /// How many runs are at work at once, if they can share a cluster.
    pub shared_runs: usize,
    /// How many clusters there are, if each run needs its own.
    pub clusters: usize,
    /// Whether a run that is only waiting stops counting towards `shared_runs`. It does unless the
    /// user has chosen that number, or the cluster is slow.
    pub overlaps_waiting: bool,
}

pub struct Environment<'a> {
    pub target: Target<'a>,
    catalog: Catalog,
    kubectl: Option<PathBuf>,
    /// The resources whose objects make up the state.
    observed: Vec<ResourceType>,
    /// The objects that the discovery run touched. Those that existed before that run are part of
    /// each run's state from the start, so that a missing change is not taken for a missing object.
    touched: Vec<ObjectKey>,
    pub clusters: ClusterPool,
    pub baseline: Baseline,
    pub references: Vec<RunRecord>,
    /// What the user should know about the set-up.
    pub notes: Vec<String>,
}

impl<'a> Environment<'a> {
    pub async fn prepare(mut target: Target<'a>, show_progress: impl Fn(&str)) -> Result<Self> {
        let Target { scenario, program, label, seed, secrets, .. } = target;
        let has_commands = scenario.workload.steps.iter().any(|it| it.commands().next().is_some());
        let kubectl = match has_commands {
            true => Some(target.cluster_config.tools.kubectl().await?),
            false => None,
        };
        let mask = Mask::new(Ignored::new(&scenario.settings.ignore));
        let baseline = Baseline { mask, ..Baseline::default() };
        let (mut notes, quiet) = (scenario.notes.clone(), scenario.settings.quiet);
        let (cluster, catalog, discovery) = loop {
            show_progress("Starting a cluster");
            let (cluster, catalog) = HuntCluster::start(&target.cluster_config).await?;
            show_progress("Running the scenario with no fault");
            let mut observed = catalog.watchable();
            observed.retain(|it| !is_bookkeeping(&it.group, &it.plural));
            let inputs = RunInputs {
                scenario,
                workload: &scenario.workload,
                program,
                label,
                seed,
                secrets,
                kubectl: kubectl.as_deref(),
                baseline: &baseline,
                cluster: &cluster.cluster,
                catalog: &catalog,
                is_shared: false,
                observed: &observed,
                existing: &[],
                on_idle: &|| {},
            };
            let discovery = run::run(inputs, Mode::Reference { quiet: quiet * 2 }).await?;
            // If the run installed CRDs, start again with those installed first. Otherwise the
            // garbage collector would not know them for half a minute, and other clusters would
            // lack them.
            let (new, definitions) =
                (cluster.new_definitions().await?, &mut target.cluster_config.definitions);
            if new.is_empty() || definitions.len() > scenario.definitions.len() {
                break (cluster, catalog, discovery);
            }
            notes.push("The first run installed custom resources. With them in crds/, a hunt starts sooner.".into());
            definitions.extend(new);
        };
        ensure_passed(scenario, &discovery, secrets, target.save_failure)?;
        ensure!(
            !discovery.traffic().writes.is_empty(),
            "the controller changed nothing in this scenario, so there is nowhere to inject a fault. Does it \
             watch the namespace in $NAMESPACE, and do the steps give it work?{}{}",
            String::from_iter(scenario.notes.iter().map(|note| format!("\n{note}"))),
            last_output(&secrets.redactor().trace(&discovery.trace)?)
        );

        let mut observed = resources_used_by(&discovery, &catalog);
        let clusters = match outside_its_namespace(&discovery) {
            None => {
                observed.retain(|resource| resource.namespaced);
                let slowdown = lab::Slowdown::measure(&cluster.cluster).await?;
                let Concurrency { shared_runs, overlaps_waiting, .. } = &mut target.concurrency;
                if *overlaps_waiting && slowdown.is_slow() {
                    (*shared_runs, *overlaps_waiting) = (slowdown.fit(*shared_runs), false);
                }
                ClusterPool::shared(cluster, *shared_runs)
            }
            Some(reason) => {
                let is_kind_cluster = target.cluster_config.backend == Backend::Kind;
                let count = if is_kind_cluster { 1 } else { target.concurrency.clusters };
                show_progress(&format!(
                    "Each run needs its own cluster, because of {reason}. Runs at once: {count}"
                ));
                ClusterPool::exclusive(cluster, count, &target.cluster_config).await?
            }
        };
        let touched = discovery.final_state.all().into_iter().map(key_of).collect();
        let references = Vec::new();
        let mut environment = Self {
            target,
            catalog,
            kubectl,
            observed,
            touched,
            clusters,
            baseline,
            references,
            notes,
        };
        show_progress("Recording the reference runs");
        let quiet = quiet.max(longest_pause([&discovery]).mul_f64(1.3).min(quiet * 2));
        let runs = [(); REFERENCE_RUNS].map(|()| environment.run(Mode::Reference { quiet }));
        environment.references = try_join_all(runs).await?;
        environment.learn_baseline()?;
        Ok(environment)
    }

    fn learn_baseline(&mut self) -> Result<()> {
        let (runs, Target { scenario, secrets, save_failure, .. }) =
            (&self.references, &self.target);
        runs.iter().try_for_each(|run| ensure_passed(scenario, run, secrets, save_failure))?;
        let states =
            Vec::from_iter(runs.iter().map(|run| run.phases.iter().map(|it| &*it.state).collect()));
        let mask = std::mem::take(&mut self.baseline.mask).learn(&states);
        let (mut snapshots, mut durations) = (Vec::new(), Vec::new());
        for index in 0..runs[0].phases.len() {
            let phases = runs.iter().map(|run| &run.phases[index]);
            let each = phases.clone().map(|phase| mask.snapshot(&phase.state));
            snapshots.extend(each.reduce(|a, b| a.with_max_counts(b)));
            durations.extend(phases.map(|phase| phase.duration).max());
        }
        if let spots @ [_, ..] = &mask.blind_spots()[..] {
            let spots = clip(&spots.join(", "), 600);
            self.notes.push(format!(
                "These differ between the reference runs, so they are not compared: {spots}."
            ));
        }
        self.notes.extend(rejected_request(&runs[0]));
        let idle_threshold =
            (longest_pause(runs) * 2).clamp(MIN_IDLE_THRESHOLD, MAX_IDLE_THRESHOLD);
        let watches = self.read_references(|runs| {
            let mut watches = runs[0].initial_watches();
            watches.retain(|watch| runs.iter().all(|run| run.initial_watches().contains(watch)));
            watches
        });
        self.baseline = Baseline { mask, snapshots, durations, idle_threshold, watches };
        Ok(())
    }

    /// The plans of these kinds, with the likeliest to find a bug first.
    pub fn derive_plans(&self, kinds: &[Kind]) -> Vec<Plan> {
        self.read_references(|runs| explore::derive_by_priority(runs, kinds, self.target.seed))
    }

    fn read_references<T>(&self, read: impl FnOnce(&[FaultFreeRun<'_>]) -> T) -> T {
        let traffic = Vec::from_iter(self.references.iter().map(RunRecord::traffic));
        let namespaces = self.references.iter().map(|run| &*run.final_state.namespace);
        let stable_names = &explore::stable_names(traffic.iter().zip(namespaces));
        let step = |(index, phase): (usize, &Phase)| {
            let start = RecordedStep::start(phase.events.clone(), phase.state.clone());
            match self.target.scenario.workload.step_in(index) {
                Some(step) => RecordedStep {
                    number: Some(step.number),
                    applied: step.applied().cloned().collect(),
                    ..start
                },
                None => start,
            }
        };
        let runs = self.references.iter().zip(&traffic).map(|(run, traffic)| {
            let steps = run.phases.iter().enumerate().map(step).collect();
            FaultFreeRun { traffic, steps, stable_names, key: None }
        });
        read(&Vec::from_iter(runs))
    }

    /// Waits for a cluster, and runs the scenario. A run that is inconclusive, as when the machine
    /// stalls, is repeated once.
    pub async fn run(&self, mode: Mode<'_>) -> Result<RunRecord> {
        let run = self.run_once(mode).await?;
        if run.is_inconclusive { self.run_once(mode).await } else { Ok(run) }
    }

    /// Runs the scenario. If the cluster cannot be reset, or the run cannot be set up in it,
    /// replaces the cluster and tries once more.
    async fn run_once(&self, mode: Mode<'_>) -> Result<RunRecord> {
        let reservation = self.clusters.reserve().await;
        let cluster = reservation.cluster().await;
        match self.run_in(&cluster, &reservation, mode).await {
            Ok(run) => Ok(run),
            Err(_) => {
                reservation.replace(cluster, &self.target.cluster_config).await?;
                self.run_in(&*reservation.cluster().await, &reservation, mode).await
            }
        }
    }

    async fn run_in(
        &self,
        cluster: &HuntCluster,
        reservation: &Reservation<'_>,
        mode: Mode<'_>,
    ) -> Result<RunRecord> {
        let Target { scenario, program, label, seed, secrets, concurrency, .. } = self.target;
        let inputs = RunInputs {
            scenario,
            workload: &scenario.workload,
            program,
            label,
            seed,
            secrets,
            kubectl: self.kubectl.as_deref(),
            baseline: &self.baseline,
            cluster: &cluster.cluster,
            catalog: &self.catalog,
            is_shared: self.clusters.is_shared,
            observed: &self.observed,
            existing: &cluster.originals_of(&self.touched),
            on_idle: &|| {
                if concurrency.overlaps_waiting {
                    reservation.release_permit()
                }
            },
        };
        if !inputs.is_shared {
            let leases = ResourceType::v1("coordination.k8s.io", "leases");
            cluster.mark_used(self.observed.iter().cloned().chain([leases]));
            cluster.reset().await?;
        }
        let run = run::run(inputs, mode).await?;
        cluster.mark_used(resources_used_by(&run, &self.catalog));
        Ok(run)
    }
}

fn key_of(tracked: &TrackedObject) -> ObjectKey {
    let TrackedObject { group, resource, namespace, name, .. } = tracked.clone();
    ObjectKey { kind: tracked.kind().to_owned(), group, resource, namespace, name }
}

/// The longest time between two changes of the state within one step. The controller's start is
/// left out, because the controller may take any time to connect.
fn longest_pause<'r>(runs: impl IntoIterator<Item = &'r RunRecord>) -> Duration {
    let steps = runs.into_iter().flat_map(|run| run.phases.iter().skip(1));
    steps.map(|phase| phase.longest_pause).max().unwrap_or(Duration::ZERO)
}

/// The resources of which an object changed, those that the controller asked about, and Pods.
fn resources_used_by(run: &RunRecord, catalog: &Catalog) -> Vec<ResourceType> {
    let traffic = run.traffic();
    let changed = run.final_state.all().into_iter().map(|it| (&*it.group, &*it.resource));
    let requested = traffic.requests.iter().map(|(_, it)| (&*it.group, &*it.resource));
    let used = BTreeSet::from_iter(changed.chain(requested).chain([("", "pods")]));
    catalog.watchable().into_iter().filter(|it| used.contains(&(&it.group, &it.plural))).collect()
}

/// Describes something that the run touched outside its own namespace, if there is any.
fn outside_its_namespace(run: &RunRecord) -> Option<String> {
    let own = &run.final_state.namespace;
    // Only one Service in a cluster can have a given node port.
    let is_outside = |it: &&TrackedObject| {
        it.namespace != *own || it.object["spec"]["ports"][0]["nodePort"].is_u64()
    };
    let changed = run.final_state.all().into_iter().find(is_outside);
    let requested = run.trace.events.iter().find_map(|event| match &event.kind {
        EventKind::Request(it)
            if !["", own].contains(&&*it.namespace) && it.resource != "events" =>
        {
            Some(format!("the {} in the namespace {}", it.resource, it.namespace))
        }
        _ => None,
    });
    changed.map(|it| format!("the {} {}", it.kind(), it.name)).or(requested)
}
