//! Runs a script to its end, and from there to a verdict.

use std::time::Duration;

use futures::future::join_all;
use trace::{INCONCLUSIVE, Verdict, What};

use crate::{Lab, Outcome, Rule, Stop, tidying};

const NO_VERDICT: Rule = Rule::new(
    INCONCLUSIVE,
    "That says nothing about your probe. If the machine is busy, let it settle, then check again.",
);

/// How a run ended. The reasons are in the trace.
pub struct Ending {
    pub verdict: Verdict,
    /// From the probe's first start to the verdict, to the millisecond.
    pub seconds: f64,
}

impl Lab {
    /// Runs `script`, ends the probe, records the findings, and tidies the cluster.
    pub async fn run(self, script: impl AsyncFnOnce(&Self) -> Outcome) -> Ending {
        let hangs = async {
            while self.recorder.now() < self.scene_began.get() + self.longest_scene {
                self.heartbeat.beat_here().await;
            }
        };
        let outcome = tokio::select! {
            outcome = script(&self) => outcome,
            () = hangs => Err(Stop::Stalled("the cluster stopped answering")),
        };
        let verdict = match self.end_trial(outcome).await {
            Err(Stop::Stalled(reason)) => self.has_no_verdict(reason),
            Err(Stop::Inconclusive(reason)) => self.has_no_verdict(&reason),
            Err(Stop::Failed) => unreachable!("`Stop::Failed` comes only with a finding"),
            Ok(_) if self.find(0, |what| matches!(what, What::Finding(_))).is_some() => {
                Verdict::Fail
            }
            Ok(_) => Verdict::Pass,
        };
        let started = self.find(0, |what| matches!(what, What::Started { .. }));
        let took = started.map_or(Duration::ZERO, |started| self.since(started));
        drop((self.proxy, self.witness));
        let spaces = self.members.iter().map(|member| &member.space).chain([&self.space]);
        join_all(spaces.map(|space| tidying::remove(space, &self.finalized))).await;
        Ending { verdict, seconds: (took.as_secs_f64() * 1000.0).round() / 1000.0 }
    }

    /// Ends the probe and every "never", records the findings, and says whether there were none.
    /// An error means that the trial proves nothing.
    pub(crate) async fn end_trial(&self, outcome: Outcome) -> Outcome<bool> {
        let outcome = outcome.and_then(|()| self.check_probes());
        if self.rule_is_broken() {
            // The timeline should show the whole of the damage, and what the probe does next.
            self.lull().await;
        }
        for probe in self.running.take() {
            probe.kill().await;
        }
        self.settle().await;
        let findings = self.judge.borrow_mut().conclude(&self.recorder);
        let is_kept = findings.is_empty();
        match outcome {
            Err(stop @ Stop::Stalled(_)) => return Err(stop),
            Err(stop) if is_kept => return Err(stop),
            _ => findings.into_iter().for_each(|it| _ = self.recorder.record(What::Finding(it))),
        }
        Ok(is_kept)
    }

    fn has_no_verdict(&self, reason: &str) -> Verdict {
        let message = format!("The drill could not finish: {reason}.");
        let finding = self.recorder.read(|events| NO_VERDICT.finding(&message, Vec::new(), events));
        self.recorder.record(What::Finding(finding));
        Verdict::Inconclusive
    }
}
