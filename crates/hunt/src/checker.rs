//! Tests a controller on a project's samples with no fault. Each plan here is a few actions on
//! one sample, after each of which the state is compared with a *fresh* one: that of a run in which
//! the object was created as it now is.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result, bail};
use explore::{
    Code, TrackedObject, Violation,
    confirm::{CONFIRMATIONS, RunOutcome},
};
use futures::future::try_join_all;
use serde_json::Value;

use crate::{
    environment::{Environment, Job},
    fault_free::rejected_request,
    once_map::OnceMap,
    oracle::{
        Authorship, FreshState, Judgement, NoFaultOracle, PhaseEnd, find, health, lacks_pods,
    },
    plan::Plan,
    plan_result::{Comparison, PlanResult, REPLAYS, Symptoms},
    reference::REFERENCE_RUNS,
    run::{Mode, RunRecord},
    scenario::{Child, Sample, Selection},
    state::Mask,
};

/// How long a first try waits for a wrong state to come right. Only a second waits for `patience`.
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
/// Children that run once or hold data, and so are rightly not created again.
const NOT_RESTORED: [&str; 3] = ["Job", "PersistentVolumeClaim", "ControllerRevision"];

/// How thoroughly a plan is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// With one fresh run, and little patience. A pass is final, and a failure may be wrong.
    FirstTry,
    Full,
}

pub struct Checker<'a> {
    environment: &'a Environment<'a>,
    /// By the sample's file, the manifest and the number of the run.
    fresh_runs: OnceMap<(String, String, usize), RunRecord>,
    symptoms: Symptoms,
}

impl<'a> Checker<'a> {
    pub fn new(environment: &'a Environment<'a>) -> Self {
        Self { environment, fresh_runs: OnceMap::default(), symptoms: Symptoms::default() }
    }

    /// `count` runs that only create `sample`, from `manifest`.
    async fn fresh(
        &self,
        sample: &Sample,
        manifest: &Value,
        count: usize,
    ) -> Result<Vec<Rc<RunRecord>>> {
        let one = async |number| {
            let key = (sample.id.file.clone(), manifest.to_string(), number);
            let mode = Mode::Check { quiet: self.environment.quiet, judge: &|_| Judgement::Right };
            let run = async || {
                let run = self.environment.run(Job::new(&sample.creation(manifest), mode)).await?;
                // An error is not cached, and a half-finished state must not become the standard.
                match &run.outcome {
                    RunOutcome::NotJudged(reason) => bail!("{reason}"),
                    _ => Ok(run),
                }
            };
            self.fresh_runs.get_or_compute(key, run).await
        };
        try_join_all((0..count).map(one)).await
    }

    /// The objects that the controller creates for `sample` and should create again if they are
    /// deleted, one of each kind.
    pub async fn children_of(&self, sample: &Sample) -> Result<Vec<Child>> {
        let runs = self.fresh(sample, &sample.manifest, REFERENCE_RUNS).await?;
        let (state, authorship) = (&runs[0].final_state, authorship_in(&runs[0]));
        let Some(owner) = find(&sample.id, state) else { return Ok(Vec::new()) };
        let is_a_child = |it: &TrackedObject| {
            authorship.has_created(it)
                && it.owner_uids().any(|uid| uid == owner.uid)
                && !NOT_RESTORED.contains(&it.kind())
                && it.object["status"]["phase"] != "Succeeded"
        };
        let keys = learn(self.environment.mask(), &runs)
            .snapshot_of(state, is_a_child)
            .objects
            .into_keys();
        let mut children = Vec::from_iter(keys.map(|it| Child { kind: it.kind, name: it.name }));
        children.dedup_by(|a, b| a.kind == b.kind);
        Ok(children)
    }

    /// Whether the controller works on the sample of `plan`, within what an earlier survey has shown.
    pub async fn matches_survey(&self, plan: &Plan) -> Result<bool> {
        let Selection::Sample { of, .. } = &plan.workload else { return Ok(false) };
        let sample = self.environment.target.scenario.sample(of)?;
        let run = &self.fresh(sample, &sample.manifest, REFERENCE_RUNS).await?[0];
        let has_started = !run.phases.is_empty();
        Ok(has_started
            && !run.traffic().writes.is_empty()
            && self.environment.has_surveyed_all_of(run))
    }

    /// Runs `plan`, and if it fails, makes sure that the failure repeats with the full patience.
    pub async fn test(
        &self,
        plan: &Plan,
        is_replay: bool,
        on_first_failure: impl Fn(&Violation),
    ) -> Result<PlanResult> {
        if is_replay {
            let mut results =
                try_join_all([(); REPLAYS].map(|()| self.run(plan, Effort::Full))).await?;
            results.sort_by_key(|it| {
                (matches!(it, PlanResult::Failed(..)), !matches!(it, PlanResult::Survived(..)))
            });
            return results.pop().context("there was no run");
        }
        let first = match self.run(plan, Effort::FirstTry).await? {
            PlanResult::Failed(violation, _) => violation,
            result => return Ok(result),
        };
        on_first_failure(&first);
        let mut is_confirmed = self.symptoms.lock(&first.symptom).await;
        if *is_confirmed {
            return Ok(PlanResult::Duplicate(first));
        }
        let mut seen = vec![first.symptom.clone()];
        for _ in 0..CONFIRMATIONS {
            match self.run(plan, Effort::Full).await? {
                PlanResult::Failed(violation, traces) if seen.contains(&violation.symptom) => {
                    *is_confirmed = violation.symptom == first.symptom;
                    return Ok(PlanResult::Failed(violation, traces));
                }
                PlanResult::Failed(other, _) => seen.push(other.symptom),
                // A first try does not wait for a slow controller, so its wrong state proves nothing.
                // But an event, such as a panic, has happened for certain, and may be rare.
                result if seen.len() == 1 && !first.code().is_about_an_event() => {
                    return Ok(result);
                }
                _ => {}
            }
        }
        Ok(PlanResult::Unconfirmed(first))
    }

    /// Runs `plan` once.
    pub async fn run(&self, plan: &Plan, effort: Effort) -> Result<PlanResult> {
        let Selection::Sample { of, steps } = &plan.workload else {
            bail!("the plan has no faults")
        };
        let sample = self.environment.target.scenario.sample(of)?;
        let fresh =
            async |manifest: Option<Value>| match manifest.filter(|it| *it != sample.manifest) {
                Some(edited) if effort == Effort::FirstTry => self.fresh(sample, &edited, 1).await,
                edited => {
                    self.fresh(sample, edited.as_ref().unwrap_or(&sample.manifest), REFERENCE_RUNS)
                        .await
                }
            };
        let for_each_step = try_join_all(sample.manifests(steps)?.into_iter().map(fresh)).await?;
        // The first step always creates the sample as it is.
        let base = for_each_step.first().context("the plan has no step")?;
        let (mut mask, mut fresh_runs) = (self.environment.mask(), Vec::new());
        for runs in &for_each_step {
            // A confirmation must not look at the run that the first try has seen.
            let (fresh, base) = (&runs[runs.len() - 1], &base[base.len() - 1]);
            // A panic or a loop is a bug whatever the input. One in the sample itself is reported
            // by the plan's own run.
            if let RunOutcome::Failed(violation) = &fresh.outcome
                && violation.code() != Code::StepFails
                && !Rc::ptr_eq(fresh, base)
            {
                let message = format!(
                    "With the object created that way from the start: {}",
                    violation.message
                );
                let violation = Violation { message, ..violation.clone() };
                return Ok(PlanResult::Failed(
                    violation,
                    Comparison::of(fresh, &base.trace, &mask),
                ));
            }
            if let Some(reason) =
                why_invalid(sample, fresh, base, self.environment.clusters.is_shared())
            {
                return Ok(PlanResult::DoesNotApply(reason));
            }
            mask = learn(mask, runs);
            fresh_runs.push(fresh.clone());
        }

        let fresh_states = Vec::from_iter(fresh_runs.iter().map(|run| {
            let state =
                FreshState { state: run.final_state.clone(), authorship: authorship_in(run) };
            Some(state).filter(|_| matches!(run.outcome, RunOutcome::Survived(_)))
        }));
        let position = |number| steps.iter().position(|it| it.step == number);
        let judge = |end: &PhaseEnd<'_>| {
            let Some(index) = position(end.step.number) else { return Judgement::Right };
            // The first creation is a fresh run itself.
            let fresh = fresh_states[index].as_ref().filter(|_| index > 0);
            NoFaultOracle { sample: &sample.id, mask: &mask }.judge(
                &steps[index].action,
                end,
                fresh,
            )
        };
        let workload = sample.workload(steps)?;
        let mut job =
            Job::new(&workload, Mode::Check { quiet: self.environment.quiet, judge: &judge });
        job.patience = (effort == Effort::FirstTry).then_some(SHORT_PATIENCE);
        let run = Rc::new(self.environment.run(job).await?);
        if let (Some(refusal), Some(Code::StepFails)) =
            (run.refusals.first(), run.violation.as_ref().map(|it| it.code()))
        {
            return Ok(PlanResult::DoesNotApply(refusal.clone()));
        }
        let last_step = workload.step_in(run.phases.len()).and_then(|it| position(it.number));
        let fresh = last_step
            .map_or(base.first(), |index| fresh_runs.get(index))
            .context("no fresh run")?;
        Ok(PlanResult::of_one_run(run.outcome.clone(), run, |run| {
            Comparison::of(run, &fresh.trace, &mask)
        }))
    }
}

fn authorship_in(run: &RunRecord) -> Authorship {
    Authorship::of(run.traffic().writes.values())
}

/// Extends `mask` by what differs between these runs of one workload.
fn learn(mask: Mask, runs: &[Rc<RunRecord>]) -> Mask {
    mask.learn(&Vec::from_iter(runs.iter().map(|run| vec![&*run.final_state])))
}

/// Why an edited manifest is no valid input, judging by its `fresh` run beside the sample's own.
/// With invalid input a controller rightly keeps what it has, and creates nothing new.
fn why_invalid(
    sample: &Sample,
    fresh: &RunRecord,
    base: &RunRecord,
    shares_cluster: bool,
) -> Option<String> {
    let creates_something = |run: &RunRecord| {
        let (authorship, state) = (authorship_in(run), &run.final_state);
        let since = find(&sample.id, state).map(|it| it.created);
        state.existing().any(|it| authorship.has_created(it) && Some(it.created) > since)
    };
    let rejected = rejected_request(fresh);
    match fresh.refusals.first() {
        _ if fresh.violation.as_ref().is_some_and(|it| it.code() != Code::StepFails) => None,
        Some(refusal) => Some(refusal.clone()),
        None if shares_cluster && fresh.writes_outside_its_namespace() => {
            Some("With this value the controller writes outside the run's namespace.".into())
        }
        None if rejected.is_some() && rejected_request(base).is_none() => rejected,
        None if !health(&sample.id, &fresh.final_state)
            .is_superset(&health(&sample.id, &base.final_state)) =>
        {
            Some(
                "An object that is created with this value has other conditions than the sample."
                    .into(),
            )
        }
        None if lacks_pods(&fresh.final_state) && !lacks_pods(&base.final_state) => {
            Some("With this value, Pods cannot be created or do not become ready.".into())
        }
        None if creates_something(base) && !creates_something(fresh) => {
            Some("The controller creates nothing for an object that has this value.".into())
        }
        None => None,
    }
}
