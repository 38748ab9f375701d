//! A whole hunt. It sets up the clusters, and then either replays one saved plan, or works through
//! its stages: the checks of samples with no fault, single faults, and pairs of faults.

use std::{
    cell::RefCell,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use cluster::Backend;
use explore::Kind;
use host::tools::Tools;
use lab::Program;
use trace::Trace;

use crate::{
    campaign::{Campaign, Reporting},
    clusters::ClusterConfig,
    environment::{Concurrency, Environment, Target},
    fault_free::{SaveTrace, ensure_passed},
    lifecycle,
    plan::Plan,
    progress::Progress,
    report::{ChapterLookup, Ending, ReplayCommand, Report},
    saved::Saved,
    scenario::{Format, Sample, Scenario, Selection},
    secrets::Secrets,
    survey::Survey,
    tester::Tester,
};

/// The most clusters that a hunt starts by default. Each costs five seconds of CPU and half a
/// gigabyte.
const MAX_CLUSTERS: usize = 6;
const RUNS_PER_CORE: usize = 3;

pub struct Options<'a> {
    pub program: &'a Program,
    /// The name of the program in the header of each trace, the record of a run.
    pub label: &'a str,
    pub tools: &'a Tools,
    /// The compiled `probe-clock`, if the program is one whose clock can be moved.
    pub clock_library: Option<&'a Path>,
    pub backend: Backend,
    /// The kinds of fault to inject. If it is empty, `hunt.toml` decides.
    pub kinds: &'a [Kind],
    /// The most faults in one plan: 0, 1 or 2.
    pub max_faults: u8,
    /// The file of the one plan to try, in place of those that a hunt derives.
    pub plan: Option<&'a Path>,
    /// The time limit, from the start of the hunt.
    pub budget: Option<Duration>,
    pub jobs: Option<usize>,
    /// The share of the plans to run, when several machines divide them.
    pub shard: Option<host::Shard>,
    pub seed: u64,
    /// Whether to print no progress.
    pub is_silent: bool,
    pub replay: &'a ReplayCommand<'a>,
    pub chapter: &'a ChapterLookup<'a>,
}

/// Hunts until the plans or the budget run out, or `interrupt` comes. An error means that the
/// scenario or the set-up is broken. The results are saved in `report` as they come.
pub async fn hunt(
    scenario: &Scenario,
    options: &Options<'_>,
    report: &mut Report,
    interrupt: impl Future<Output = ()>,
) -> Result<()> {
    let (began, secrets) = (Instant::now(), report.secrets.clone());
    let command = if let Program::Shell(command) = options.program { command } else { "" };
    // Paths are never redacted, because the printed commands would be of no use without them.
    let paths = command.split_whitespace().filter(|word| Path::new(word).exists());
    paths.chain(report.page.to_str()).for_each(|path| secrets.add_public(path));
    secrets.add_scenario(scenario);
    secrets.add_command(command);

    let Options { replay, chapter, .. } = *options;
    let (progress, deadline) =
        (Progress::new(options.is_silent), options.budget.map(|it| began + it));
    let reporting =
        Reporting { report: RefCell::new(report), progress, began, deadline, replay, chapter };
    let save_failure =
        &|trace: &Trace| reporting.report.borrow().save_trace("no-fault.jsonl", trace);
    let search =
        Search { scenario, options, secrets: &secrets, reporting: &reporting, save_failure };
    let work = async {
        match options.plan {
            Some(file) => search.replay(file).await,
            None => search.explore().await,
        }
    };
    let ending = tokio::select! {
        ending = work => ending,
        () = interrupt => Ok(Ending::Interrupted),
    };
    let ending = ending.map_err(|error| anyhow!(secrets.redactor().text(&format!("{error:#}"))))?;
    reporting.report.into_inner().close(ending, began.elapsed())
}

struct Search<'a, 'r> {
    scenario: &'a Scenario,
    options: &'a Options<'a>,
    secrets: &'a Secrets,
    reporting: &'a Reporting<'r>,
    save_failure: &'a SaveTrace<'a>,
}

impl<'a> Search<'a, '_> {
    async fn prepare(&self, saved: Option<Survey>) -> Result<Environment<'a>> {
        let Self { scenario, options, secrets, save_failure, .. } = *self;
        let Options { program, label, tools, clock_library, backend, seed, jobs, .. } = *options;
        let usual_jobs =
            std::thread::available_parallelism().map_or(1, usize::from) * RUNS_PER_CORE;
        // Half of the free memory is left for the controllers and for other programs.
        let room =
            host::linux::available_megabytes().map_or(4, |free| (free as usize / 1000).max(1));
        let usual_clusters =
            if options.plan.is_some() { 2 } else { usual_jobs.min(MAX_CLUSTERS).min(room) };
        let concurrency = Concurrency {
            shared_runs: jobs.unwrap_or(usual_jobs),
            clusters: jobs.unwrap_or(usual_clusters),
            overlaps_waiting: jobs.is_none(),
        };
        let cluster_config = ClusterConfig {
            tools,
            backend,
            definitions: scenario.deployment.definitions.clone(),
            controllers: scenario.controllers(),
            webhooks: &scenario.deployment.webhooks.admission,
        };
        let target = Target {
            scenario,
            program,
            label,
            clock_library,
            cluster_config,
            seed,
            concurrency,
            secrets,
            save_failure,
        };
        Environment::prepare(target, saved, &self.reporting.progress).await
    }

    /// Records the reference runs of a test, all of which must pass.
    async fn record_test(&self, tester: &Tester<'_>, selection: &Selection) -> Result<()> {
        self.reporting.progress.set_status("Recording the reference runs");
        match &*tester.reference(selection).await? {
            Ok(reference) => {
                reference.notes().into_iter().for_each(|note| tester.environment.note(note));
                let report = self.reporting.report.borrow();
                report.save_trace("reference.jsonl", &reference.runs[0].trace).map(drop)
            }
            Err(failed) => ensure_passed(self.scenario, failed, self.secrets, self.save_failure),
        }
    }

    async fn explore(&self) -> Result<Ending> {
        let Self { scenario, options, .. } = *self;
        ensure!(
            options.max_faults > 0 || scenario.format == Format::Samples,
            "--faults 0 checks a project's samples, and this scenario is a test with steps"
        );
        let environment = self.prepare(None).await?;
        let tester = Tester::new(&environment, false);
        let campaign = Campaign::new(&tester, self.reporting);
        let workloads = if scenario.format == Format::Samples {
            if options.max_faults > 0 {
                self.reporting.progress.print(
                    "First the samples are checked with no fault. Plans with faults follow.",
                );
            }
            lifecycle::check_samples(&campaign).await?
        } else {
            self.record_test(&tester, &Selection::WholeTest).await?;
            vec![Selection::WholeTest]
        };

        let kinds = if options.kinds.is_empty() { &scenario.settings.kinds } else { options.kinds };
        let mut plans = match campaign.ending() {
            Ending::Complete if options.max_faults > 0 => {
                self.derive(&tester, &workloads, kinds).await?
            }
            _ => Vec::new(),
        };
        let derived = plans.len();
        if derived == 0
            && options.max_faults > 0
            && scenario.format == Format::Samples
            && campaign.ending() == Ending::Complete
        {
            self.reporting
                .report
                .borrow_mut()
                .add_untested("No fault was injected into any sample.".into());
        }
        let hash = |plan: &Plan| plan.faults.as_ref().map_or(0, explore::Plan::stable_hash);
        plans.retain(|plan| options.shard.is_none_or(|shard| shard.contains(hash(plan) as usize)));
        let pairs = campaign.run(derived, &plans, |plan, run| match options.max_faults > 1 {
            true => tester.derive_pairs(plan, run, kinds),
            false => Vec::new(),
        });
        let pairs = take_turns(pairs.await?.into_iter().flatten().collect());
        campaign.run(pairs.len(), &pairs, |_, _| ()).await?;
        Ok(campaign.ending())
    }

    /// The plans with one fault, for each of the `workloads` in turn.
    async fn derive(
        &self,
        tester: &Tester<'_>,
        workloads: &[Selection],
        kinds: &[Kind],
    ) -> Result<Vec<Plan>> {
        if self.scenario.format == Format::Samples {
            self.reporting.progress.set_status("Recording the reference runs");
        }
        let references =
            futures::future::try_join_all(workloads.iter().map(|it| tester.reference(it))).await?;
        let mut for_each_workload = Vec::new();
        for (workload, reference) in workloads.iter().zip(references) {
            let reference = match &*reference {
                Ok(reference) => reference,
                Err(failed) => {
                    let why = String::from_iter(failed.trace.findings().map(|it| &*it.message));
                    self.reporting.report.borrow_mut().add_untested(format!(
                        "{workload} They fail with no fault, so none was injected. {why}"
                    ));
                    continue;
                }
            };
            reference.notes().into_iter().for_each(|note| tester.environment.note(note));
            let mut derived = reference.derive(kinds, self.options.seed);
            if let Selection::Sample { .. } = workload {
                // All samples share the controller's start, and one's set-up is another's workload.
                let is_first = for_each_workload.is_empty();
                derived.retain(|it| it.last().step.map_or(is_first, |step| step != Sample::SET_UP));
                if is_first {
                    self.reporting
                        .report
                        .borrow()
                        .save_trace("reference.jsonl", &reference.runs[0].trace)?;
                }
            }
            let plan = |faults| Plan { workload: workload.clone(), faults: Some(faults) };
            for_each_workload.push(derived.into_iter().map(plan).collect());
        }
        Ok(take_turns(for_each_workload))
    }

    async fn replay(&self, file: &Path) -> Result<Ending> {
        let plan = Plan::open(file)?;
        let workload = self.scenario.workload_of(&plan.workload)?;
        plan.fault_list()
            .iter()
            .filter_map(|it| it.step)
            .try_for_each(|step| workload.ensure_has(step))?;
        let is_for_a_sample = matches!(plan.workload, Selection::Sample { .. });
        ensure!(plan.faults.is_some() || is_for_a_sample, "{} has no faults", file.display());

        let own_folder = self.reporting.report.borrow().page.with_file_name("");
        if let Some(saved) = Saved::find(&plan, &[&own_folder, &file.with_file_name("..")]) {
            let environment = self.prepare(Some(saved.survey.clone())).await?;
            let tester = Tester::new(&environment, true);
            if tester.adopt(&plan, saved).await? {
                return self.replay_with(&tester, &plan).await;
            }
            self.reporting.progress.print(
                "With no fault, the controller no longer does what it did when the plan was saved.",
            );
        }
        self.replay_with(&Tester::new(&self.prepare(None).await?, true), &plan).await
    }

    async fn replay_with(&self, tester: &Tester<'_>, plan: &Plan) -> Result<Ending> {
        if plan.faults.is_some() {
            self.record_test(tester, &plan.workload).await?;
        }
        let campaign = Campaign::new(tester, self.reporting);
        campaign.run(1, std::slice::from_ref(plan), |_, _| ()).await?;
        Ok(campaign.ending())
    }
}

/// The first item of each list, then the second of each, and so on.
fn take_turns<T>(lists: Vec<Vec<T>>) -> Vec<T> {
    let mut all = Vec::from_iter(lists.into_iter().flat_map(|list| list.into_iter().enumerate()));
    all.sort_by_key(|(position, _)| *position);
    all.into_iter().map(|(_, item)| item).collect()
}
