//! A whole hunt: which plans are tried, for how long, and what is kept of them.

use std::{
    cell::{Cell, RefCell},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use cluster::Backend;
use futures::{StreamExt, TryStreamExt};
use host::tools::Tools;
use lab::Program;
use trace::Trace;

use crate::{
    derive,
    grounds::Blueprint,
    judge::Wrong,
    plan::{Kind, Plan},
    progress::Progress,
    references::{Field, Quarry},
    report::{Ending, Replay, Report},
    scenario::Scenario,
    trial::{Outcome, Trials},
};

/// A cluster costs five seconds of CPU and half a gigabyte.
const MOST_CLUSTERS: usize = 4;
/// For each run that is at work in a shared cluster, so many may be under way and only waiting.
const WAITING: usize = 4;

pub struct Options<'a> {
    pub program: &'a Program,
    /// Whose program it is, for the traces.
    pub label: &'a str,
    pub tools: &'a Tools,
    pub backend: Backend,
    /// Empty for those of `hunt.toml`.
    pub kinds: &'a [Kind],
    /// The one plan to try, in place of those that the references give.
    pub plan: Option<Plan>,
    /// From the start of the hunt.
    pub budget: Option<Duration>,
    pub jobs: Option<usize>,
    pub shard: Option<host::Shard>,
    pub seed: u64,
    /// Whether to keep its progress to itself.
    pub is_silent: bool,
    pub replay: &'a Replay<'a>,
    /// The title of a chapter, if the book has it.
    pub chapter: &'a dyn Fn(u32) -> Option<String>,
}

/// Hunts until the plans or the budget run out, or `interrupt` comes. An error means that the
/// scenario or the set-up is broken. The results are saved in `report` as they come.
pub async fn hunt(
    scenario: &Scenario,
    options: &Options<'_>,
    report: &mut Report,
    interrupt: impl Future<Output = ()>,
) -> Result<()> {
    if let Some(plan) = &options.plan {
        ensure!(
            scenario.phase_of(plan.step).is_some(),
            "the plan is for step {}, and this scenario has none of that number",
            plan.step.unwrap_or_default()
        );
    }
    let (began, progress) = (Instant::now(), Progress::new(options.is_silent));
    let secrets = report.secrets.clone();
    let command = if let Program::Shell(command) = options.program { command } else { "" };
    // The printed commands would be of no use without their paths.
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
    let usual = std::thread::available_parallelism().map_or(1, usize::from) * 2;
    let clusters = if options.plan.is_some() { 2 } else { usual.min(MOST_CLUSTERS) };
    let jobs = options.jobs.map_or([usual, clusters], |jobs| [jobs; 2]);
    let Options { program, label, tools, backend, seed, .. } = *options;
    let (definitions, controllers) = (scenario.definitions.clone(), &scenario.settings.controllers);
    let blueprint = Blueprint { tools, backend, definitions, controllers };
    let secrets = &*report.borrow().secrets.clone();
    let save_failure = &|trace: &Trace| report.borrow().save_trace("no-fault.jsonl", trace);
    let may_crowd = options.jobs.is_none();
    let quarry = Quarry {
        scenario,
        program,
        label,
        blueprint,
        seed,
        jobs,
        may_crowd,
        secrets,
        save_failure,
    };
    let field = Field::survey(quarry, |doing| progress.say(doing)).await?;

    let kinds = if options.kinds.is_empty() { &scenario.settings.kinds } else { options.kinds };
    let derive = || derive::plans(scenario, &field.references, kinds, seed);
    let mut plans = options.plan.clone().map_or_else(derive, |plan| vec![plan]);
    let derived = plans.len();
    if let Some(shard) = options.shard {
        plans.retain(|plan| shard.contains(plan.number() as usize));
    }
    report.borrow_mut().begin(derived, &plans, &field.notes)?;
    report.borrow().save_trace("reference.jsonl", &field.references[0].trace)?;
    progress.begin(plans.len());

    let (trials, is_cut_short) = (Trials::new(&field, options.plan.is_some()), Cell::new(false));
    let try_out = async |plan: &Plan| {
        let has_failed = Cell::new(false);
        // A plan that has failed once is seen through, whatever the budget.
        let time_is_up = async {
            match deadline {
                Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
                None => std::future::pending().await,
            }
            if has_failed.get() {
                std::future::pending::<()>().await;
            }
        };
        let suspect = |wrong: &Wrong| {
            has_failed.set(true);
            report.borrow_mut().suspect(plan, wrong);
        };
        let outcome = tokio::select! {
            biased;
            () = time_is_up => {
                is_cut_short.set(true);
                return Ok(());
            }
            // Trouble with one plan's cluster is no reason to give up the others.
            outcome = trials.try_out(plan, suspect) => {
                outcome.unwrap_or_else(|error| Outcome::Void(format!("{error:#}")))
            }
        };
        let mut report = report.borrow_mut();
        if let Some(finding) = report.add(plan, outcome, options.replay, options.chapter)? {
            progress.tell(&format!("Found {}: {}", finding.code, finding.message));
            progress.tell(&format!("  {}", finding.cause));
            progress.tell(&format!("  To see it again: {}", finding.replay));
            report.first_finding.get_or_insert(began.elapsed());
        }
        progress.advance();
        anyhow::Ok(())
    };
    let at_once = if field.grounds.is_shared && may_crowd { jobs[0] * WAITING } else { jobs[1] };
    let state = || (report.borrow().findings.len(), report.borrow().suspects());
    tokio::select! {
        done = futures::stream::iter(&plans).map(Ok).try_for_each_concurrent(at_once, try_out) => done?,
        () = progress.keep_up(deadline, scenario.settings.patience, state) => {}
    }
    Ok(if is_cut_short.get() { Ending::OutOfTime } else { Ending::Complete })
}
