//! Sets up the clusters and the network in which a controller is run, and runs it.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use cluster::Backend;
use explore::is_bookkeeping;
use futures::FutureExt;
use lab::{Program, ResourceType};
use tokio::sync::RwLock;

use crate::{
    catalog::Catalog,
    clusters::{ClusterConfig, ClusterPool, HuntCluster, Reservation},
    fault_free::{SaveTrace, ensure_passed, ensure_something_changed},
    network::PrivateNetwork,
    oracle::Baseline,
    progress::Progress,
    run::{self, Mode, RunInputs, RunRecord, symptoms},
    scenario::{Format, Network, Scenario, Workload},
    secrets::Secrets,
    state::{Ignored, Mask},
    survey::{Survey, name_of, resources_used_by, scope_warning},
};

/// The controller under test, its scenario, and where they are to run.
pub struct Target<'a> {
    pub scenario: &'a Scenario,
    pub program: &'a Program,
    /// The name of the program in the header of each trace, the record of a run.
    pub label: &'a str,
    /// The compiled `probe-clock`, if the controller can follow a clock that is moved forward.
    pub clock_library: Option<&'a Path>,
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

/// One run to make.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub workload: &'a Workload,
    pub mode: Mode<'a>,
    /// `None` for a run that is not judged by reference runs.
    pub baseline: Option<&'a Baseline>,
    /// A time to wait for the controller that is shorter than the settings allow.
    pub patience: Option<Duration>,
    /// Whether to pause between steps, as a reference run does.
    pub is_paced: bool,
}

impl<'a> Job<'a> {
    pub fn new(workload: &'a Workload, mode: Mode<'a>) -> Self {
        Self { workload, mode, baseline: None, patience: None, is_paced: false }
    }
}

pub struct Environment<'a> {
    pub target: Target<'a>,
    catalog: Catalog,
    kubectl: Option<PathBuf>,
    survey: RefCell<Survey>,
    pub clusters: ClusterPool,
    /// A run with no baseline takes a step to be over when nothing has changed for this long.
    pub quiet: Duration,
    network: Cell<Network>,
    /// Whether the controller has a fixed port, and no private network.
    runs_alone: Cell<bool>,
    /// A run holds this for writing if it must be alone, and otherwise for reading.
    machine: RwLock<()>,
    /// What the user should know about the set-up.
    pub notes: RefCell<Vec<String>>,
}

impl<'a> Environment<'a> {
    /// With no `saved` survey, makes one.
    pub async fn prepare(
        target: Target<'a>,
        saved: Option<Survey>,
        progress: &Progress,
    ) -> Result<Self> {
        let Target { scenario, program, .. } = target;
        let has_webhooks = scenario.deployment.webhooks.port.is_some();
        ensure!(
            !has_webhooks || target.cluster_config.backend == Backend::Embedded,
            "the API server of a kind cluster cannot call the controller's webhooks. Use --cluster \
             embedded, or turn them off: `webhooks = []` in hunt.toml."
        );
        let kubectl = match scenario.workload.steps.iter().any(|it| it.commands().next().is_some())
        {
            true => Some(target.cluster_config.tools.kubectl().await?),
            false => None,
        };
        progress.set_status("Starting a cluster");
        let (cluster, catalog) = HuntCluster::start(&target.cluster_config).await?;
        let survey = Survey::initial(&catalog, scenario);
        let mut environment = Self {
            target,
            catalog,
            kubectl,
            survey: survey.into(),
            clusters: ClusterPool::of(cluster),
            quiet: scenario.settings.quiet,
            network: Network::Host.into(),
            runs_alone: has_webhooks.into(),
            machine: RwLock::default(),
            notes: scenario.notes.clone().into(),
        };
        // A kuttl test was written for a controller that can reach this machine's network.
        let is_likely_to_have_ports = has_webhooks || scenario.format != Format::Kuttl;
        if matches!(program, Program::Shell(_))
            && (is_likely_to_have_ports || scenario.settings.network.is_some())
        {
            environment.use_private_network().await?;
        }
        let survey = match saved {
            Some(saved) => saved,
            None => environment.make_survey(progress).await?,
        };
        environment.adopt(survey, progress).await?;
        Ok(environment)
    }

    async fn make_survey(&mut self, progress: &Progress) -> Result<Survey> {
        let Target { scenario, secrets, save_failure, .. } = self.target;
        let mode = Survey::mode(scenario);
        progress.set_status("Running the scenario with no fault");
        let mut run = self.run(Job::new(&scenario.workload, mode)).await?;
        // If the run installed CRDs, start again with those installed first. Otherwise the garbage
        // collector would not know them for half a minute, and other clusters would lack them.
        let new = self.clusters.reserve().await.cluster().await.new_definitions().await?;
        if !new.is_empty() {
            self.note("The first run installed custom resources. With them in crds/, a hunt starts sooner.".into());
            self.target.cluster_config.definitions.extend(new);
            let (cluster, catalog) = HuntCluster::start(&self.target.cluster_config).await?;
            self.survey.replace(Survey::initial(&catalog, scenario));
            (self.clusters, self.catalog) = (ClusterPool::of(cluster), catalog);
            run = self.run(Job::new(&scenario.workload, mode)).await?;
        }
        if let Some(note) = scope_warning(&run, self.network.get()) {
            progress.print(&secrets.redactor().text(&note));
            self.note(note);
        }
        ensure_passed(scenario, &run, secrets, save_failure)?;
        ensure_something_changed(scenario, &run, secrets, save_failure)?;
        let survey = Survey::of(&run, scenario);
        if !survey.pods_finish {
            self.note(
                "A sample is finished once its Pods succeed, so all Pods were kept running.".into(),
            );
        }
        Ok(survey)
    }

    /// Makes room for concurrent runs, as far as the `survey` allows.
    async fn adopt(&mut self, survey: Survey, progress: &Progress) -> Result<()> {
        let Target { concurrency, cluster_config, .. } = &mut self.target;
        if let Some(reason) = &survey.needs_own_cluster {
            let is_alone = cluster_config.backend == Backend::Kind || self.runs_alone.get();
            let count = if is_alone { 1 } else { concurrency.clusters };
            progress.set_status(&format!(
                "Each run needs its own cluster, because of {reason}. Runs at once: {count}"
            ));
            self.clusters.grow_to(count, cluster_config).await?;
        } else {
            let slowdown =
                lab::Slowdown::measure(&self.clusters.reserve().await.cluster().await.cluster)
                    .await?;
            if concurrency.overlaps_waiting && slowdown.is_slow() {
                concurrency.shared_runs = slowdown.fit(concurrency.shared_runs);
                concurrency.overlaps_waiting = false;
            }
            self.clusters.share_among(concurrency.shared_runs);
        }
        self.quiet = self.quiet.max(survey.quiet);
        self.survey.replace(survey);
        Ok(())
    }

    pub fn survey(&self) -> Survey {
        self.survey.borrow().clone()
    }

    /// Whether `run` has kept to the resources and the namespace that the survey allows for.
    pub fn has_surveyed_all_of(&self, run: &RunRecord) -> bool {
        resources_used_by(run).is_subset(&self.survey.borrow().observed)
            && !(self.clusters.is_shared() && run.writes_outside_its_namespace())
    }

    pub fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// The mask before anything has been learned from runs.
    pub fn mask(&self) -> Mask {
        let scenario = self.target.scenario;
        Mask::new(Ignored::new(&scenario.settings.ignore), scenario.format != Format::Kuttl)
    }

    /// From now on runs get a private network, unless the settings or the system rule that out.
    async fn use_private_network(&self) -> Result<()> {
        match (self.target.scenario.settings.network, PrivateNetwork::check().await) {
            (Some(Network::Host), _) => {}
            (_, Ok(())) => {
                self.network.set(Network::Private);
                self.runs_alone.set(false);
            }
            (Some(Network::Private), Err(error)) => return Err(error.context("this system allows no private network")),
            (None, Err(error)) => self.note(format!(
                "This system allows no private network ({error:#}). So the controller can reach this machine's \
                 network, and if it has a fixed port, only one copy runs at a time."
            )),
        }
        Ok(())
    }

    /// Waits for a cluster, and makes the run. It is repeated if it shows that the set-up has to
    /// change, and once if it is inconclusive, as when the machine stalls.
    pub async fn run(&self, job: Job<'_>) -> Result<RunRecord> {
        let mut has_stalled = false;
        loop {
            let could_clash = self.network.get() == Network::Host && !self.runs_alone.get();
            let observed = self.survey.borrow().observed.clone();
            // Boxed, because the future is too deeply nested for the compiler otherwise.
            let run = self.run_once(job).boxed_local().await?;
            let used = resources_used_by(&run);
            if could_clash && symptoms::has_busy_port(&run.trace.events) {
                self.runs_alone.set(true);
                self.use_private_network().await?;
            } else if matches!(
                job.mode,
                Mode::Check { .. } | Mode::Fault { .. } | Mode::Control { .. }
            ) && !used.is_subset(&observed)
            {
                self.survey.borrow_mut().observed.extend(used);
            } else if !run.is_inconclusive || std::mem::replace(&mut has_stalled, true) {
                return Ok(run);
            }
        }
    }

    /// If the cluster cannot be reset, or the run cannot be set up in it, replaces the cluster and
    /// tries once more.
    async fn run_once(&self, job: Job<'_>) -> Result<RunRecord> {
        let reservation = self.clusters.reserve().await;
        let _turn = match self.runs_alone.get() {
            true => (Some(self.machine.write().await), None),
            false => (None, Some(self.machine.read().await)),
        };
        let cluster = reservation.cluster().await;
        match self.run_in(&cluster, &reservation, job).await {
            Ok(run) => Ok(run),
            Err(_) => {
                reservation.replace(cluster, &self.target.cluster_config).await?;
                self.run_in(&*reservation.cluster().await, &reservation, job).await
            }
        }
    }

    fn types_of(&self, names: &BTreeSet<(String, String)>) -> Vec<ResourceType> {
        self.catalog.watchable().into_iter().filter(|it| names.contains(&name_of(it))).collect()
    }

    async fn run_in(
        &self,
        cluster: &HuntCluster,
        reservation: &Reservation<'_>,
        job: Job<'_>,
    ) -> Result<RunRecord> {
        let Target { scenario, program, label, seed, secrets, concurrency, .. } = self.target;
        let (is_shared, survey) = (self.clusters.is_shared(), self.survey());
        let mut observed = self.types_of(&survey.observed);
        observed
            .retain(|it| !is_bookkeeping(&it.group, &it.plural) && (it.namespaced || !is_shared));
        let no_baseline = Baseline { mask: self.mask(), ..Baseline::default() };
        let inputs = RunInputs {
            scenario,
            workload: job.workload,
            program,
            label,
            seed,
            secrets,
            kubectl: self.kubectl.as_deref(),
            clock_library: self.target.clock_library,
            baseline: job.baseline.unwrap_or(&no_baseline),
            patience: job
                .patience
                .map_or(scenario.settings.patience, |it| it.min(scenario.settings.patience)),
            is_paced: job.is_paced,
            pods_finish: survey.pods_finish,
            network: self.network.get(),
            cluster,
            catalog: &self.catalog,
            is_shared,
            observed: &observed,
            existing: &cluster.originals_of(&survey.touched),
            on_idle: &|| {
                if concurrency.overlaps_waiting {
                    reservation.release_permit()
                }
            },
        };
        if !is_shared {
            cluster.reset().await?;
            // A survey observes far more than it uses, and any other run may be cancelled.
            if !survey.touched.is_empty() {
                cluster.mark_used(observed.iter().cloned());
            }
        }
        let run = run::run(inputs, job.mode).await?;
        cluster.mark_used(self.types_of(&resources_used_by(&run)));
        Ok(run)
    }
}
