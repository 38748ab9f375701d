use std::{fs, path::Path, time::Duration};

use explore::{Code, Difference, PlannedFault, Violation, confirm::RunOutcome};
use trace::{Trace, Verdict};

use super::*;
use crate::{
    plan::Plan,
    plan_result::{Comparison, PlanResult},
    run::RunRecord,
    scenario::Selection,
};

fn violation() -> Violation {
    Violation::new(Code::StateDiffers, "Pod", "It stayed wrong.".into())
}

fn trace() -> Trace {
    Trace::parse(include_str!("../../../trace/tests/fixtures/format-1.jsonl")).unwrap()
}

fn survived() -> PlanResult {
    let run = RunRecord {
        trace: trace(),
        phases: Vec::new(),
        last_step: None,
        last_phase_duration: Duration::ZERO,
        final_state: Default::default(),
        fired: Vec::new(),
        side_effects: Default::default(),
        violation: None,
        outcome: RunOutcome::Survived(Duration::ZERO),
        is_inconclusive: false,
        refusals: Vec::new(),
    };
    PlanResult::Survived(Duration::ZERO, run.into())
}

fn found_with(violation: Violation) -> PlanResult {
    let traces = Comparison {
        failing: trace(),
        usual: trace(),
        mask: Default::default(),
        failed_step: None,
    };
    PlanResult::Failed(violation, traces.into())
}

fn found() -> PlanResult {
    found_with(violation())
}

/// The results of a hunt with three plans, of which the first `selected` are in its shard.
fn report(out: &Path, selected: u32, outcomes: Vec<PlanResult>, ending: Ending) -> Report {
    let restart = || serde_json::from_str(r#"{ "kind": "restart" }"#).unwrap();
    let plan = |step| {
        Plan::new(&Selection::WholeTest, [PlannedFault { step: Some(step), fault: restart() }])
    };
    let plans = Vec::from_iter((0..selected).map(plan));
    let mut report = Report::open("case", out, 1).unwrap();
    report.add_plans(3, &plans, &[]).unwrap();
    for (plan, outcome) in plans.iter().zip(outcomes) {
        report.add(plan, outcome, &|_, _| String::new(), &|_| None).unwrap();
    }
    report.close(ending, Duration::ZERO).unwrap();
    report
}

#[test]
fn only_a_complete_hunt_passes() {
    use {
        Ending::{Complete, OutOfTime},
        PlanResult::*,
        Verdict::*,
    };
    for (selected, outcomes, ending, verdict, words) in [
        (3, vec![survived(), survived(), NeverFired], Complete, Pass, "3 run, 2 fired"),
        (0, vec![], Complete, Pass, "this shard has none of them"),
        (3, vec![survived()], OutOfTime, Inconclusive, "2 plans still to run"),
        (3, vec![found()], OutOfTime, Fail, "The budget ran out"),
        (
            2,
            vec![survived(), NotJudged("it stalled".into())],
            Complete,
            Inconclusive,
            "could not be judged",
        ),
        (2, vec![survived(), Unconfirmed(violation())], Complete, Inconclusive, "did not repeat"),
        (3, vec![survived(), NeverFired, NeverFired], Complete, Inconclusive, "Most faults never"),
    ] {
        let (out, not_run) = (tempfile::tempdir().unwrap(), selected as usize - outcomes.len());
        let report = report(out.path(), selected, outcomes, ending);
        assert_eq!(report.verdict, verdict, "{words}");
        assert!(report.summary().contains(words), "{}", report.summary());
        let junit = fs::read_to_string(out.path().join("junit.xml")).unwrap();
        assert_eq!(junit.matches(r#"<skipped message="not run""#).count(), not_run, "{junit}");
        assert_eq!(junit.contains("<error "), verdict == Inconclusive, "{junit}");
    }
}

#[test]
fn symptoms_of_one_bug_are_one_finding() {
    let count = |object: &str, path, wanted, found| {
        Difference::in_count(object.into(), path, wanted, found)
    };
    let found = |code, differences: Vec<Difference>| {
        found_with(Violation::in_object(code, "", differences, String::new()))
    };
    let findings = |second| {
        let first = found(
            Code::ExtraCreate,
            vec![count("Pod a-*", "(times created)", 1, 2), count("Set a", "status.ready", 1, 2)],
        );
        let out = tempfile::tempdir().unwrap();
        let findings =
            report(out.path(), 2, vec![first, found(Code::StateDiffers, second)], Ending::Complete)
                .findings;
        Vec::from_iter(findings.iter().map(|it| it.also.len()))
    };
    assert_eq!(findings(vec![count("Pod b-*", Difference::NUMBER, 2, 3)]), [1]);
    assert_eq!(
        findings(vec![
            count("Pod a-*", Difference::NUMBER, 1, 0),
            count("Set a", "status.ready", 1, 0)
        ]),
        [0, 0]
    );
}

#[test]
fn a_later_hunt_keeps_the_findings_of_an_earlier_one() {
    let out = tempfile::tempdir().unwrap();
    let first = report(out.path(), 1, vec![found()], Ending::Complete);
    let busy = Report::open("case", out.path(), 1).err().unwrap();
    assert!(format!("{busy:#}").contains("another workbook command"), "{busy:#}");
    let (plan, page) = (first.findings[0].plan.clone(), fs::read(&first.findings[0].page).unwrap());
    drop(first);

    let second = report(out.path(), 1, vec![survived()], Ending::Complete);
    assert!(second.observations[0].contains("had 1 finding") && plan.exists());
    let junit = fs::read_to_string(out.path().join("earlier/1/junit.xml")).unwrap();
    assert!(junit.contains("<failure"));
    let kept = fs::read(out.path().join("earlier/1/hunt.json")).unwrap();
    let kept: serde_json::Value = serde_json::from_slice(&kept).unwrap();
    let kept = Path::new(kept["findings"][0]["page"].as_str().unwrap());
    assert!(kept.starts_with(out.path().join("earlier/1")) && fs::read(kept).unwrap() == page);
}

#[test]
fn a_users_own_file_is_never_replaced() {
    for name in ["index.html", "junit.xml", "hunt.json", "traces/reference.jsonl"] {
        let out = tempfile::tempdir().unwrap();
        // Another tool may write its own results over those of an earlier hunt.
        if !name.contains('/') {
            report(out.path(), 1, vec![survived()], Ending::Complete);
        }
        host::files::write(&out.path().join(name), "mine").unwrap();
        let error = Report::open("case", out.path(), 1).err().unwrap();
        assert!(error.to_string().contains("no hunt wrote it"), "{error}");
        assert_eq!(fs::read_to_string(out.path().join(name)).unwrap(), "mine");
    }
}
