//! Runs a workload several times with no fault. These reference runs give the baseline that runs
//! under faults are compared with, and the requests that the faults are derived from.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use explore::{FaultFreeRun, Kind, RecordedStep};
use futures::future::try_join_all;
use trace::text::clip;

use crate::{
    environment::{Environment, Job},
    fault_free::rejected_request,
    oracle::Baseline,
    run::{Mode, Phase, RunRecord, longest_pause},
    scenario::{Selection, Workload},
};

pub const REFERENCE_RUNS: usize = 3;
/// The controller counts as idle after twice its longest pause in a reference, within these bounds.
const MIN_IDLE_THRESHOLD: Duration = Duration::from_millis(500);
const MAX_IDLE_THRESHOLD: Duration = Duration::from_secs(8);

pub struct Reference {
    pub workload: Workload,
    pub baseline: Baseline,
    pub runs: Vec<RunRecord>,
    /// The object names and label selectors that every run had.
    stable_names: HashSet<String>,
}

impl Reference {
    /// The inner error is a run that failed. `patience` shortens the time that each step has.
    pub async fn record(
        environment: &Environment<'_>,
        selection: &Selection,
        patience: Option<Duration>,
    ) -> Result<Result<Self, Box<RunRecord>>> {
        let workload = environment.target.scenario.workload_of(selection)?;
        let job =
            Job { patience, ..Job::new(&workload, Mode::Reference { quiet: environment.quiet }) };
        let mut runs = try_join_all([(); REFERENCE_RUNS].map(|()| environment.run(job))).await?;
        if let Some(failed) = runs.iter().position(|run| run.trace.findings().next().is_some()) {
            return Ok(Err(Box::new(runs.swap_remove(failed))));
        }

        let states =
            Vec::from_iter(runs.iter().map(|run| run.phases.iter().map(|it| &*it.state).collect()));
        let mask = environment.mask().learn(&states);
        let (mut snapshots, mut durations) = (Vec::new(), Vec::new());
        for index in 0..runs[0].phases.len() {
            let phases = runs.iter().map(|run| &run.phases[index]);
            let each = phases.clone().map(|phase| mask.snapshot(&phase.state));
            snapshots.extend(each.reduce(|a, b| a.with_max_counts(b)));
            durations.extend(phases.map(|phase| phase.duration).max());
        }
        let idle_threshold =
            (longest_pause(&runs) * 2).clamp(MIN_IDLE_THRESHOLD, MAX_IDLE_THRESHOLD);
        let traffic = Vec::from_iter(runs.iter().map(RunRecord::traffic));
        let namespaces = runs.iter().map(|run| &*run.final_state.namespace);
        let stable_names = explore::stable_names(traffic.iter().zip(namespaces));
        let baseline =
            Baseline { mask, snapshots, durations, idle_threshold, ..Baseline::default() };
        let mut reference = Self { workload, baseline, runs, stable_names };
        reference.baseline.watches = reference.read(&reference.runs, |runs| {
            let mut watches = runs[0].initial_watches();
            watches.retain(|watch| runs.iter().all(|run| run.initial_watches().contains(watch)));
            watches
        });
        Ok(Ok(reference))
    }

    /// The reference with a `baseline` that an earlier hunt has learned. `None` unless one run with
    /// no fault matches it, and uses only the resources that were observed then.
    pub async fn check(
        environment: &Environment<'_>,
        selection: &Selection,
        mut baseline: Baseline,
    ) -> Result<Option<Self>> {
        let workload = environment.target.scenario.workload_of(selection)?;
        if baseline.snapshots.len() != workload.steps.len() + 1
            || baseline.durations.len() != baseline.snapshots.len()
        {
            return Ok(None);
        }
        baseline.mask.ignored = environment.mask().ignored;
        let mode = Mode::Idle { phase: workload.steps.len(), wait: Duration::ZERO };
        let job = Job {
            workload: &workload,
            mode,
            baseline: Some(&baseline),
            patience: Some(Duration::from_secs(2)),
            is_paced: baseline.needs_pauses.get(),
        };
        let run = environment.run(job).await?;
        let matches =
            run.trace.findings().next().is_none() && environment.has_surveyed_all_of(&run);
        Ok(matches.then(|| Self {
            workload,
            baseline,
            runs: vec![run],
            stable_names: HashSet::new(),
        }))
    }

    /// What the user should know about these runs.
    pub fn notes(&self) -> Vec<String> {
        let spots = clip(&self.baseline.mask.blind_spots().join(", "), 600);
        let blind =
            format!("These differ between the reference runs, so they are not compared: {spots}.");
        (!spots.is_empty())
            .then_some(blind)
            .into_iter()
            .chain(rejected_request(&self.runs[0]))
            .collect()
    }

    /// The plans of these kinds that have one fault, with the likeliest to find a bug first.
    pub fn derive(&self, kinds: &[Kind], seed: u64) -> Vec<explore::Plan> {
        self.read(&self.runs, |runs| explore::derive_by_priority(runs, kinds, seed))
    }

    /// The plans that add a second fault to `first`, which the controller survived in `run`.
    pub fn derive_pairs(
        &self,
        first: &explore::Plan,
        run: &RunRecord,
        kinds: &[Kind],
    ) -> Vec<explore::Plan> {
        self.read(&self.runs, |usual| {
            self.read(std::slice::from_ref(run), |with_first| {
                explore::derive_pairs(first.last(), &with_first[0], &run.trace.events, usual, kinds)
            })
        })
    }

    fn read<T>(&self, runs: &[RunRecord], read: impl FnOnce(&[FaultFreeRun<'_>]) -> T) -> T {
        let traffic = Vec::from_iter(runs.iter().map(RunRecord::traffic));
        let step = |(index, phase): (usize, &Phase)| {
            let start = RecordedStep::start(phase.events.clone(), phase.state.clone());
            let Some(step) = self.workload.step_in(index) else { return start };
            RecordedStep {
                number: Some(step.number),
                applied: step.applied().cloned().collect(),
                ..start
            }
        };
        let runs = runs.iter().zip(&traffic).map(|(run, traffic)| {
            let steps = run.phases.iter().enumerate().map(step).collect();
            FaultFreeRun { traffic, steps, stable_names: &self.stable_names, key: None }
        });
        read(&Vec::from_iter(runs))
    }
}
