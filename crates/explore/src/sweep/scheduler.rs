//! Runs a whole sweep, which tests a controller with a fault at each of its requests in turn.
//!
//! Each workload (a script of steps that plays the cluster's user) first runs twice with no fault. Plans
//! (lists of faults) are derived from those runs, and as many run at once as can share the
//! controller. A key, the random name prefix of one run's objects, keeps the runs apart. A `Lab` is
//! the test environment, and a scene is a titled section of its record.

use std::{collections::HashSet, pin::pin, time::Duration};

use futures::{StreamExt, TryStreamExt, future::try_join_all, poll, stream};
use lab::{Lab, Outcome};
use proxy::{Action, FaultRule, Filter};
use trace::{EventKind, Verb};

use super::{
    Sweep, conflict,
    runner::{MIN_OUTAGE, SweepRun},
    scenario::Scenario,
    session::Session,
    workload::Workload,
};
use crate::{
    derive::{Derived, derive},
    faults::{Kind, Timing},
    injection::Injection,
    injector::RuleGuard,
    recorded::{FaultFreeRun, NamedChange, RecordedStep, Traffic},
    selector::NAMESPACE,
};

/// A plan whose fault has not fired (met its request) is run this many times in all. How many
/// reconciles a step takes depends on timing, so a request may be missing from one run and present
/// in the next.
const ATTEMPTS: usize = 3;
/// How long `run_with_watches_held` waits for the writes of all its runs to arrive, on top of
/// `Lab::time_to_react`, which grows with the controller's reaction time.
const TIME_TO_GATHER: Duration = Duration::from_secs(2);

/// A plan, and the scenario that it was derived from.
pub struct Job {
    scenario: Scenario,
    derived: Derived,
    /// A clause that describes the fault.
    pub fault: String,
}

impl Job {
    /// A clause that describes the workload and the fault.
    pub(super) fn title(&self) -> String {
        format!("{}, and {}", self.scenario.title, self.fault)
    }

    pub fn kind(&self) -> Kind {
        self.derived.plan.kind()
    }

    /// Whether its fault comes at the first request of some sort.
    pub(super) fn is_at_a_first_request(&self) -> bool {
        self.derived.request.as_ref().is_some_and(|(_, request)| request.nth == Some(1))
    }
}

impl Sweep {
    /// Runs the sweep as one scene, under the controller that is running. It first ends all earlier
    /// invariants and faults.
    pub async fn run(&self, lab: &Lab) -> Outcome {
        self.run_with(lab, usize::MAX).await
    }

    /// Like [`Sweep::run`], one plan at a time. If a controller reconciles every key on any change,
    /// a concurrent run would hide a missing retry.
    pub async fn run_sequentially(&self, lab: &Lab) -> Outcome {
        self.run_with(lab, 1).await
    }

    /// Runs one `workload` with no fault, as a scene of its own, under the model's invariants.
    pub async fn demonstrate(&self, lab: &Lab, title: &str, workload: Workload) -> Outcome {
        lab.scene(title);
        let session = Session::new(lab, &self.model, self.retry_delay);
        session.enforce_invariants();
        let run = SweepRun::new(&session, workload.into());
        for step in run.scenario.steps.chunks(1) {
            run.perform_all(step).await?;
            lab.wait_until_idle().await;
        }
        Ok(())
    }

    async fn run_with(&self, lab: &Lab, concurrency: usize) -> Outcome {
        lab.wait_until_idle().await;
        lab.clear_invariants_and_faults();
        lab.scene("A fault is injected at each request in turn");
        let session = &Session::new(lab, &self.model, self.retry_delay);
        session.enforce_invariants();

        let derived = self.workloads.iter().map(|it| self.repeatable_jobs(session, *it));
        let jobs = stream::iter(derived).buffered(session.concurrent_runs()).try_concat().await?;
        self.run_until_fired(session, &jobs, concurrency).await?;
        session.check_nothing_is_undone().await
    }

    pub(super) async fn run_until_fired(
        &self,
        session: &Session<'_>,
        jobs: &[Job],
        concurrency: usize,
    ) -> Outcome {
        let mut pending = Vec::from_iter(jobs);
        for _ in 0..ATTEMPTS {
            pending = run_jobs(session, pending, concurrency).await?;
        }
        pending.iter().for_each(|job| session.lab.report_never_fired(job.title()));
        Ok(())
    }

    /// The jobs that two runs of `workload` both give. How many reconciles a step takes depends on
    /// timing, and a fault at a request that the controller only sometimes sends would seldom fire.
    async fn repeatable_jobs(
        &self,
        session: &Session<'_>,
        workload: Workload,
    ) -> Outcome<Vec<Job>> {
        let derive = || self.derive_jobs(session, workload.into());
        let (mut jobs, again) = futures::try_join!(derive(), derive())?;
        jobs.retain(|job| again.iter().any(|other| other.derived.plan == job.derived.plan));
        Ok(jobs)
    }

    /// Conflicts come only where the controller must retry, and in the first workload that changes
    /// an existing object.
    fn has_conflicts(&self, scenario: &Scenario) -> bool {
        let first_edit = self.workloads.iter().find(|workload| workload.steps.len() > 1);
        !self.retry_delay.is_zero() && first_edit.is_some_and(|it| it.title == scenario.title)
    }

    /// Runs `scenario` with no fault, and derives plans from the requests for its last step.
    pub(super) async fn derive_jobs(
        &self,
        session: &Session<'_>,
        scenario: Scenario,
    ) -> Outcome<Vec<Job>> {
        let (lab, run) = (session.lab, SweepRun::new(session, scenario.clone()));
        lab.schedule(&run.key, scenario.title.clone());
        run.prepare().await?;
        let began = lab.next_event_id();
        run.perform_last_step().await?;
        run.converge().await?;
        // A write's watch event can overtake its reply, without which it would get no plans.
        lab.wait_for_forwarded_writes(began, run.requests()).await?;
        lab.check_invariants().await?;

        let traffic = &lab.events_and_history(|events, history| {
            Traffic::filtered(events, history, |id, event| match event {
                EventKind::Request(it) if id < began => it.verb == Verb::Watch || it.starts_list(),
                EventKind::Request(request) => request.mentions(&run.key),
                EventKind::Delivered { name, .. } => name.starts_with(&run.key),
                _ => false,
            })
        });
        let owner =
            Vec::from_iter(session.view(&run.key, |view| view.get(self.model.owner).cloned()));
        let races = scenario.races.iter();
        let mut concurrent_changes = Vec::from_iter(races.map(|it| NamedChange {
            title: it.title,
            resource: it.resource,
            verb: it.verb,
            refuses_the_write: it.refuses_the_write,
        }));
        if self.has_conflicts(&scenario) {
            concurrent_changes.extend(conflict::changes(&self.model));
        }
        let last_step = RecordedStep {
            number: SweepRun::LAST_STEP,
            events: began..lab.next_event_id(),
            state: session.state(),
            applied: owner,
            concurrent_changes,
        };
        let start = RecordedStep::start(0..began, session.state());
        let steps = vec![start, last_step];
        let recorded =
            FaultFreeRun { traffic, steps, stable_names: &HashSet::new(), key: Some(&run.key) };
        let mut derived = derive(&recorded, 1, self.faults);

        // A reconcile after the last write only finds that all is well. Whether it happens at all
        // depends on timing, so a fault in it would often never fire.
        let writes = traffic.requests.iter().filter(|(id, _)| traffic.writes.contains_key(id));
        let last_write = writes.map(|(id, _)| *id).max();
        let request = |derived: &Derived| derived.request.as_ref().map(|(id, _)| *id);
        derived.retain(|derived| request(derived) <= last_write);
        derived.sort_by_key(request);
        let job = |derived: Derived| {
            let fault = match &derived.request {
                Some((_, request)) if scenario.has_long_outage => {
                    format!("the {request} is refused, and so are dozens of retries")
                }
                _ => derived.plan.last().fault.to_string(),
            };
            let fault = fault.replace(NAMESPACE, lab.namespace());
            let fault = fault.replace(lab.second_namespace().namespace(), "the second namespace");
            Job { scenario: scenario.clone(), derived, fault }
        };
        Ok(derived.into_iter().map(job).collect())
    }
}

/// Returns the jobs whose fault never fired.
pub(super) async fn run_jobs<'j>(
    session: &Session<'_>,
    jobs: Vec<&'j Job>,
    concurrency: usize,
) -> Outcome<Vec<&'j Job>> {
    let (lost_replies, others): (Vec<_>, Vec<_>) =
        jobs.into_iter().partition(|job| job.kind() == Kind::LoseReply);
    let (isolated, disruptive): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|job| job.kind().properties().affects_one_object);
    let mut never_fired = Vec::new();
    for (jobs, concurrency) in
        [(isolated, concurrency.min(session.concurrent_runs())), (disruptive, 1)]
    {
        let run = async |job| Outcome::Ok((job, run_job(session, job).await?));
        let mut results = pin!(stream::iter(jobs).map(run).buffer_unordered(concurrency));
        while let Some((job, fired)) = results.try_next().await? {
            never_fired.extend((!fired).then_some(job));
        }
    }
    if !lost_replies.is_empty() {
        never_fired.extend(run_with_watches_held(session, lost_replies).await?);
    }
    Ok(never_fired)
}

/// A run under a plan, whose objects are ready for the last step.
struct Prepared<'a, 'j> {
    job: &'j Job,
    run: SweepRun<'a>,
    injection: Injection,
}

impl<'a, 'j> Prepared<'a, 'j> {
    async fn new(session: &'a Session<'a>, job: &'j Job) -> Outcome<Self> {
        let run = SweepRun::new(session, job.scenario.clone());
        session.lab.schedule(&run.key, job.title());
        run.prepare().await?;
        Ok(Self { job, run, injection: Injection::new(&job.derived.plan) })
    }

    async fn inject_during_step(&self) -> Outcome {
        self.injection.during_step(&self.run, SweepRun::LAST_STEP).await
    }

    /// Waits for the desired state. The failure reported on a timeout depends on whether a fault
    /// fired.
    async fn converge(&self) -> Outcome {
        if !self.injection.any_fired() {
            return self.run.converge().await;
        }
        let finding_type = self.job.kind().properties().finding_type;
        self.run.wait_for_wanted_state(finding_type, &self.job.title(), &|| false).await
    }
}

/// Runs one plan, and returns whether its fault fired.
async fn run_job(session: &Session<'_>, job: &Job) -> Outcome<bool> {
    let prepared = Prepared::new(session, job).await?;
    let Prepared { run, injection, .. } = &prepared;
    let began = session.lab.next_event_id();
    if injection.has_faults(SweepRun::LAST_STEP, Timing::DuringStep) {
        let mut faults = pin!(prepared.inject_during_step());
        // One poll puts the faults' rules into the proxy. The faults are not polled again until the
        // step's writes are done.
        if let std::task::Poll::Ready(outcome) = poll!(&mut faults) {
            return outcome.map(|()| injection.all_fired());
        }
        run.perform_last_step().await?;
        let ends_without_fault = async {
            let has_begun = || injection.is_active() || injection.any_fired();
            run.converge_unless(&has_begun).await?;
            run.wait_for_last_requests(&has_begun).await?;
            if injection.is_active() { std::future::pending().await } else { Outcome::Ok(()) }
        };
        tokio::select! {
            biased;
            outcome = faults => outcome?,
            outcome = ends_without_fault => outcome?,
        }
    } else {
        run.perform_last_step().await?;
        run.converge().await?;
        injection.after_step(run, SweepRun::LAST_STEP, began).await?;
    }
    prepared.converge().await?;
    Ok(injection.all_fired())
}

/// Runs plans that lose a reply. With working watches a controller would learn the outcome of the
/// write at once, so every watch is held from just before that write. One hold serves all the
/// plans. Returns the jobs whose fault never fired.
async fn run_with_watches_held<'j>(
    session: &Session<'_>,
    jobs: Vec<&'j Job>,
) -> Outcome<Vec<&'j Job>> {
    let lab = session.lab;
    let runs = stream::iter(jobs).map(|job| Prepared::new(session, job));
    let runs: Vec<_> = runs.buffered(session.concurrent_runs()).try_collect().await?;
    let workloads = async {
        let mut held_writes = Vec::new();
        for Prepared { job, run, .. } in &runs {
            let (_, write) = job.derived.request.as_ref().expect("a reply is to a request");
            held_writes.push(RuleGuard::new(run, Action::HoldRequest, write));
            run.perform_last_step().await?;
        }
        // A controller with few workers blocks on the first held writes, and meets the faults of
        // the other runs later.
        let is_ready =
            |(it, held): (&Prepared, &RuleGuard)| held.was_hit() || it.run.progress().is_ok();
        let all_ready = || runs.iter().zip(&held_writes).all(is_ready);
        lab.wait_at_most(TIME_TO_GATHER + lab.time_to_react(), all_ready).await?;

        lab.note("holds every watch");
        let held_watches = lab.inject(FaultRule::new(Action::HoldWatch, Filter::all()));
        try_join_all(held_writes.into_iter().map(|held| held.forward(lab))).await?;
        lab.let_time_pass(session.retry_delay + MIN_OUTAGE).await?;
        held_watches.with_caption_on_release("releases the watches").release();
        for prepared in &runs {
            prepared.converge().await?;
            prepared.run.wait_for_last_requests(&|| prepared.injection.any_fired()).await?;
        }
        Outcome::Ok(())
    };
    let faults = async {
        try_join_all(runs.iter().map(Prepared::inject_during_step)).await?;
        std::future::pending::<Outcome>().await
    };
    tokio::select! {
        biased;
        outcome = faults => outcome?,
        outcome = workloads => outcome?,
    }
    Ok(runs.iter().filter(|it| !it.injection.all_fired()).map(|it| it.job).collect())
}
