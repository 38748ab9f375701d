//! Tests a controller (the "probe") on generated cases, with no fault and with faults. A case that
//! fails is shrunk, so that the report shows the fewest objects and steps.
//!
//! Each attempt has a `Lab` (a test environment) and a controller process of its own, so a failed
//! one can be thrown away.

use fastrand::Rng;
use futures::{
    StreamExt, TryStreamExt,
    future::{join_all, try_join_all},
    stream,
};
use lab::{Attempt, Attempts, Lab, Outcome};
use trace::text::count;

use super::{
    Sweep,
    generator::{Case, Generator},
    runner::SweepRun,
    scenario::Scenario,
    session::Session,
};
use crate::faults::Kind;

/// How many generated cases are also run with a fault.
const CASES_WITH_A_FAULT: usize = 3;
/// How many smaller cases are tried at once.
const CONCURRENT_ATTEMPTS: usize = 4;

impl Sweep {
    /// Tests new probes on the cases that `generator` makes, beside the rest of the script. Call it
    /// once the probe's settings are made and its reaction time is measured. The concurrent changes
    /// for races are those of the first workload.
    pub fn start_generated_cases(self, lab: &Lab, generator: Generator) {
        let (seed, slowdown) = (lab.random_seed(), lab.slowdown);
        lab.start_in_background(async move |attempts| {
            let cases = generator.cases(&mut Rng::with_seed(seed));
            let attempt = attempts.run(seed, async |lab| {
                let session = self.start(lab, &generator, "The inputs are generated").await?;
                run_cases(&session, &cases).await?;
                self.run_with_faults(&session, &generator).await?;
                self.run_with_long_outage(&session, &generator).await?;
                session.check_nothing_changes().await
            });
            match attempt.await? {
                failed if failed.has_failed() => {
                    let at_once = slowdown.fit(CONCURRENT_ATTEMPTS);
                    self.shrink(attempts, at_once, seed, &generator, cases, failed).await
                }
                passed => Ok(passed),
            }
        });
    }

    async fn start<'a>(
        &'a self,
        lab: &'a Lab,
        generator: &Generator,
        title: &str,
    ) -> Outcome<Session<'a>> {
        lab.scene(title);
        let session = Session::new(lab, &self.model, self.retry_delay);
        session.enforce_invariants();
        (generator.set_up)(lab).await?;
        lab.start_probe().await?;
        Ok(session)
    }

    async fn run_with_faults(&self, session: &Session<'_>, generator: &Generator) -> Outcome {
        let (lab, races) = (session.lab, self.workloads[0].races);
        let scenario = |_| Scenario {
            races,
            ..generator.short_case(&mut Rng::with_seed(lab.random_seed())).scenario()
        };
        let mut jobs = Vec::new();
        for mut derived in try_join_all(
            (0..CASES_WITH_A_FAULT).map(scenario).map(|it| self.derive_jobs(session, it)),
        )
        .await?
        {
            // Only the first request is sure to be sent again.
            derived.retain(|job| job.is_at_a_first_request());
            jobs.extend(lab.shuffled(derived).pop());
        }
        self.run_until_fired(session, &jobs, usize::MAX).await
    }

    /// A controller that gives up after some retries gets through every short outage.
    async fn run_with_long_outage(&self, session: &Session<'_>, generator: &Generator) -> Outcome {
        if !self.faults.contains(&Kind::Outage)
            || !session.lab.can_move_clock("that it keeps retrying through a long outage")
        {
            return Ok(());
        }
        let scenario = Scenario { has_long_outage: true, ..generator.plainest_case().scenario() };
        let jobs = self.derive_jobs(session, scenario).await?;
        let first = jobs.into_iter().find(|job| job.kind() == Kind::Outage);
        self.run_until_fired(session, first.as_slice(), 1).await
    }

    /// Finds the first of `candidates` that fails by itself, and then smaller and smaller versions of
    /// it. Returns the last attempt that failed. Of cases that run together any may fail first, but
    /// this search has the same result each time.
    async fn shrink(
        &self,
        attempts: &Attempts<'_>,
        at_once: usize,
        seed: u64,
        generator: &Generator,
        mut candidates: Vec<Case>,
        mut failed: Attempt,
    ) -> Outcome<Attempt> {
        let run_alone = async |case: Case| {
            let objects = count(case.scenario().owners().len(), "objects");
            let steps = count(case.edit_count(), "steps");
            let title = format!("A generated case, shrunk to {objects} and {steps}");
            let attempt = attempts.run(seed, async |lab| {
                let session = self.start(lab, generator, &title).await?;
                run_cases(&session, std::slice::from_ref(&case)).await?;
                session.check_nothing_changes().await
            });
            let attempt = attempt.await?;
            Outcome::Ok(attempt.has_failed().then_some((case, attempt)))
        };
        loop {
            // Whole batches finish, so that every lab is cleaned up.
            let (mut batches, mut smallest) = (candidates.chunks(at_once), None);
            while smallest.is_none()
                && let Some(batch) = batches.next()
            {
                let results = join_all(batch.iter().cloned().map(&run_alone)).await;
                smallest = results.into_iter().find_map(Result::transpose).transpose()?;
            }
            let Some((case, attempt)) = smallest else { return Ok(failed) };
            (candidates, failed) = (case.smaller_cases(), attempt);
        }
    }
}

async fn run_cases(session: &Session<'_>, cases: &[Case]) -> Outcome {
    let runs = Vec::from_iter(cases.iter().map(|case| SweepRun::new(session, case.scenario())));
    let run_all_steps = stream::iter(&runs).map(async |run| {
        session.lab.schedule(&run.key, run.scenario.title.clone());
        run.perform_all(&run.scenario.steps).await
    });
    run_all_steps.buffer_unordered(session.concurrent_runs()).try_collect().await
}
