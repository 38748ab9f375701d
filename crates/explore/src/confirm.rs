//! Repeats a run of a controller under one plan, which is a list of faults to inject. Races are not
//! deterministic, so one run proves neither a bug nor a fix.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;

use crate::violation::Violation;

/// A plan that has failed is run again up to this many times. A bug that shows in four runs of five
/// then escapes confirmation less than once in 600 tries.
pub const CONFIRMATIONS: usize = 4;

/// How one run of a plan came out.
#[derive(Clone, Debug)]
pub enum RunOutcome {
    /// The controller reached the right state, this long after the fault had ended.
    Survived(Duration),
    Failed(Violation),
    /// The controller never sent the request that a fault was waiting for.
    NeverFired,
    /// The run says nothing about the fault, for this reason.
    NotJudged(String),
}

/// Runs a plan until one run fails, `times` runs survive, or `times` runs do neither. Returns the
/// last run.
pub async fn until_decided<Run>(
    times: usize,
    run_once: impl AsyncFn() -> Result<(RunOutcome, Run)>,
) -> Result<(RunOutcome, Run)> {
    let (mut survived, mut undecided) = (0, 0);
    loop {
        let (outcome, run) = run_once().await?;
        match outcome {
            RunOutcome::Failed(_) => return Ok((outcome, run)),
            RunOutcome::Survived(_) => survived += 1,
            RunOutcome::NeverFired | RunOutcome::NotJudged(_) => undecided += 1,
        }
        if survived == times || undecided == times {
            return Ok((outcome, run));
        }
    }
}

/// Repeats a plan that has failed once, until some symptom has occurred twice, and returns that
/// run. A symptom is a violation without its object names and values. One bug can have several, so
/// the repeated symptom need not be that of the `first` failure.
pub async fn failure<Run>(
    first: &Violation,
    run_once: impl AsyncFn() -> Result<(RunOutcome, Run)>,
) -> Result<Option<(Violation, Run)>> {
    let mut symptoms = HashSet::from([first.symptom.clone()]);
    for _ in 0..CONFIRMATIONS {
        if let (RunOutcome::Failed(violation), run) = run_once().await?
            && !symptoms.insert(violation.symptom.clone())
        {
            return Ok(Some((violation, run)));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::executor::block_on;

    use super::*;
    use crate::Code;

    fn violation(subject: char) -> Violation {
        Violation::new(Code::StepFails, subject, String::new())
    }

    /// One run for each character: `+` survives, `-` never fires, `?` is not judged, and a letter
    /// fails with that symptom. Each run is identified by its position, from 1.
    fn runs(script: &str) -> impl AsyncFn() -> Result<(RunOutcome, usize)> {
        let count = Cell::new(0);
        async move || {
            let outcome = match script.chars().nth(count.replace(count.get() + 1)).unwrap() {
                '+' => RunOutcome::Survived(Duration::ZERO),
                '-' => RunOutcome::NeverFired,
                '?' => RunOutcome::NotJudged(String::new()),
                letter => RunOutcome::Failed(violation(letter)),
            };
            Ok((outcome, count.get()))
        }
    }

    #[test]
    fn only_runs_whose_fault_fired_count_as_survived() {
        let decide = |script| block_on(until_decided(3, runs(script))).unwrap();
        assert!(matches!(decide("+++"), (RunOutcome::Survived(_), 3)));
        assert!(matches!(decide("+-?++"), (RunOutcome::Survived(_), 5)));
        assert!(matches!(decide("++a"), (RunOutcome::Failed(_), 3)));
        assert!(matches!(decide("++---"), (RunOutcome::NeverFired, 5)));
    }

    #[test]
    fn a_failure_is_confirmed_by_any_symptom_that_occurs_twice() {
        let confirm = |script| {
            let confirmed = block_on(failure(&violation('a'), runs(script))).unwrap();
            confirmed.map(|(violation, run)| (violation.symptom, run))
        };
        assert_eq!(confirm("+++a"), Some((violation('a').symptom, 4)));
        assert_eq!(confirm("b+b"), Some((violation('b').symptom, 3)));
        assert_eq!(confirm("bc+-"), None);
    }
}
