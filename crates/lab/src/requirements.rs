//! Scores the probe (the program under test) on several requirements. Each test of a requirement
//! gets its own `Lab` (a test run, with a namespace and a probe process), so that one failure does
//! not hide the other results.

use futures::{StreamExt, future::LocalBoxFuture, stream::FuturesOrdered};
use tokio::sync::Semaphore;
use trace::EventKind;

use crate::{Lab, Outcome};

pub type Script = fn(&Lab) -> LocalBoxFuture<'_, Outcome>;

/// One thing that the probe must do to get points.
#[derive(Clone, Copy)]
pub struct Requirement {
    /// An identifier that does not change between releases.
    pub code: &'static str,
    pub text: &'static str,
    pub points: u32,
    /// The chapters of the course's book that teach the requirement.
    pub chapters: &'static [u32],
}

/// One test of a requirement. If a requirement has several, it is met only if all of them pass.
#[derive(Clone, Copy)]
pub struct RequirementTest {
    pub requirement: Requirement,
    pub script: Script,
}

impl RequirementTest {
    pub const fn new(requirement: Requirement, script: Script) -> Self {
        Self { requirement, script }
    }
}

impl Lab {
    /// Runs `tests` concurrently, each after `prepare`, and returns whether each passed. Their
    /// events are appended to this run's record one test after another, each followed by its
    /// result.
    pub async fn test_requirements(
        &self,
        tests: &[RequirementTest],
        prepare: fn(&Lab),
    ) -> Outcome<Vec<bool>> {
        let (attempts, own_permit) = (&self.attempts(), &Semaphore::new(1));
        let run_test = |RequirementTest { requirement, script }: RequirementTest| {
            let seed = self.random_seed();
            async move {
                let _permit = tokio::select! {
                    biased;
                    Ok(permit) = own_permit.acquire() => permit,
                    permit = self.slowdown.wait_for_room() => permit,
                };
                let attempt = attempts.run(seed, async |lab| {
                    lab.scene(requirement.text);
                    prepare(lab);
                    script(lab).await
                });
                Outcome::Ok((requirement, attempt.await?))
            }
        };
        let mut running: FuturesOrdered<_> = tests.iter().copied().map(run_test).collect();
        let mut results = Vec::new();
        while let Some(finished) = running.next().await {
            let (requirement, attempt) = finished?;
            let met = !attempt.has_failed();
            self.adopt(&attempt);
            self.record_result(requirement, met, true);
            results.push(met);
        }
        Ok(results)
    }

    /// Records `requirement` as not met, without testing it.
    pub fn fail_untested(&self, requirement: Requirement) {
        self.record_result(requirement, false, false);
    }

    fn record_result(
        &self,
        Requirement { code, text, points, chapters }: Requirement,
        met: bool,
        tested: bool,
    ) {
        let (code, text, chapters) = (code.to_owned(), text.to_owned(), chapters.to_vec());
        let result = trace::RequirementResult { code, text, points, chapters, met, tested };
        self.recorder.record(EventKind::RequirementResult(result));
    }
}
