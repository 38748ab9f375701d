//! A whole hunt, which runs a controller through a scenario (a kuttl test case) under many plans
//! (lists of faults to inject). Derives the plans from fault-free reference runs, tests them within
//! the time budget, and reports each confirmed failure as a finding.

use std::{
    cell::{Cell, RefCell},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use cluster::Backend;
use explore::{Kind, Plan, Violation};
use futures::{StreamExt, TryStreamExt};
use host::tools::Tools;
use lab::Program;
use trace::Trace;

use crate::{
    clusters::ClusterConfig,
    environment::{Concurrency, Environment, Target},
    progress::{Failures, Progress},
    report::{ChapterLookup, Ending, ReplayCommand, Report},
    scenario::Scenario,
    tester::{PlanResult, Tester},
};

/// The most clusters that a hunt starts by default. Each costs five seconds of CPU and half a
/// gigabyte.
const MAX_CLUSTERS: usize = 4;
/// In a shared cluster, how many plans may be in progress for each run that may be active. The
/// others are only waiting.
const WAITING_PER_ACTIVE_RUN: usize = 4;

pub struct Options<'a> {
    pub program: &'a Program,
    /// The name of the program in the header of each trace, the record of a run.
    pub label: &'a str,
    pub tools: &'a Tools,
    pub backend: Backend,
    /// The kinds of fault to inject. If it is empty, `hunt.toml` decides.
    pub kinds: &'a [Kind],
    /// The one plan to try, in place of those derived from the reference runs.
    pub plan: Option<Plan>,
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
    for step in options.plan.iter().flat_map(Plan::faults).filter_map(|fault| fault.step) {
        ensure!(
            scenario.workload.phase_of(Some(step)).is_some(),
            "the plan is for step {step}, and this scenario has no step with that number"
        );
    }
    let (began, progress) = (Instant::now(), Progress::new(options.is_silent));
    let secrets = report.secrets.clone();
    let command = if let Program::Shell(command) = options.program { command } else { "" };
    // Paths are never redacted, because the printed commands would be of no use without them.
    let paths = command.split_whitespace().filter(|word| Path::new(word).exists());
    paths.chain(report.page.to_str()).for_each(|path| secrets.add_public(path));
    secrets.add_scenario(scenario);
    secrets.add_command(command);
    let report = RefCell::new(report);
    let ending = tokio::select! {
        ending = search(scenario, options, began, &report, &progress) => ending,
        () = interrupt => Ok(Ending::Interrupted),
    };
    let ending = ending.map_err(|error| anyhow!(secrets.redactor().text(&format!("{error:#}"))))?;
    report.into_inner().close(ending, began.elapsed())
}

async fn search(
    scenario: &Scenario,
    options: &Options<'_>,
    began: Instant,
    report: &RefCell<&mut Report>,
    progress: &Progress,
) -> Result<Ending> {
    let deadline = options.budget.map(|budget| began + budget);
    let usual_jobs = std::thread::available_parallelism().map_or(1, usize::from) * 2;
    let usual_clusters = if options.plan.is_some() { 2 } else { usual_jobs.min(MAX_CLUSTERS) };
    let concurrency = Concurrency {
        shared_runs: options.jobs.unwrap_or(usual_jobs),
        clusters: options.jobs.unwrap_or(usual_clusters),
        overlaps_waiting: options.jobs.is_none(),
    };
    let Options { program, label, tools, backend, seed, .. } = *options;
    let (definitions, controllers) = (scenario.definitions.clone(), &scenario.settings.controllers);
    let cluster_config = ClusterConfig { tools, backend, definitions, controllers };
    let secrets = &*report.borrow().secrets.clone();
    let save_failure = &|trace: &Trace| report.borrow().save_trace("no-fault.jsonl", trace);
    let target = Target {
        scenario,
        program,
        label,
        cluster_config,
        seed,
        concurrency,
        secrets,
        save_failure,
    };
    let environment = Environment::prepare(target, |status| progress.set_status(status)).await?;

    let kinds = if options.kinds.is_empty() { &scenario.settings.kinds } else { options.kinds };
    let mut plans =
        options.plan.clone().map_or_else(|| environment.derive_plans(kinds), |plan| vec![plan]);
    let derived = plans.len();
    if let Some(shard) = options.shard {
        plans.retain(|plan| shard.contains(plan.stable_hash() as usize));
    }
    report.borrow_mut().begin(derived, &plans, &environment.notes)?;
    report.borrow().save_trace("reference.jsonl", &environment.references[0].trace)?;
    progress.begin(plans.len());

    let (tester, ran_out_of_time) =
        (Tester::new(&environment, options.plan.is_some()), Cell::new(false));
    let test = async |plan: &Plan| {
        let has_failed = Cell::new(false);
        // A plan that has failed once is tested to the end, whatever the budget.
        let time_is_up = async {
            match deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
            if has_failed.get() {
                std::future::pending::<()>().await;
            }
        };
        let on_first_failure = |violation: &Violation| {
            has_failed.set(true);
            report.borrow_mut().add_unconfirmed(plan, violation);
        };
        let result = tokio::select! {
            biased;
            () = time_is_up => {
                ran_out_of_time.set(true);
                return Ok(());
            }
            // Trouble with one plan's cluster is no reason to give up the others.
            result = tester.test(plan, on_first_failure) => {
                result.unwrap_or_else(|error| PlanResult::NotJudged(format!("{error:#}")))
            }
        };
        let mut report = report.borrow_mut();
        if let Some(finding) = report.add(plan, result, options.replay, options.chapter)? {
            progress.print(&format!("Found {}: {}", finding.code, finding.message));
            progress.print(&format!("  {}", finding.cause));
            progress.print(&format!("  To reproduce it: {}", finding.replay));
            report.first_finding.get_or_insert(began.elapsed());
        }
        progress.advance();
        anyhow::Ok(())
    };
    let at_once = match environment.clusters.is_shared && concurrency.overlaps_waiting {
        true => concurrency.shared_runs * WAITING_PER_ACTIVE_RUN,
        false => concurrency.clusters,
    };
    let failures = || Failures {
        findings: report.borrow().findings.len(),
        unconfirmed: report.borrow().unconfirmed_count(),
    };
    tokio::select! {
        done = futures::stream::iter(&plans).map(Ok).try_for_each_concurrent(at_once, test) => done?,
        () = progress.update_forever(deadline, scenario.settings.patience, failures) => {}
    }
    Ok(if ran_out_of_time.get() { Ending::OutOfTime } else { Ending::Complete })
}
