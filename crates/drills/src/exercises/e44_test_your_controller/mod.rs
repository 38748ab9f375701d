//! The drill (test script) for exercise 44, in which the probe (the learner's program) is a test.
//!
//! The drill runs that test once for each of several Pool controllers, each in a lab of its own. It
//! must succeed for the correct ones, and fail for each that has a bug. The test asks for faults by
//! printing marks, which `harness` carries out.

mod controller;
mod harness;

use trace::EventKind;

use self::controller::Design;
use super::e18_over_creation as e18;
use crate::script::*;

pub const DRILL: Drill = Drill {
    exercise: 44,
    script: |lab| Box::pin(run(lab)),
    output_keywords: harness::REQUESTS,
    ..e18::DRILL
};

const CORRECT_REJECTED: FindingType = FindingType::new(
    "correct-rejected",
    "Which rule of the contract does that assertion test? A correct controller may do anything that the rules leave open.",
);
const BUG_MISSED: FindingType = FindingType::new(
    "bug-missed",
    "Does your test set up the situation that this rule is about? Does it look while the damage can still be seen?",
);

const ACCEPTS: Requirement =
    Requirement { code: "accepts", text: "Accepts a correct controller", points: 2, chapters: &[] };

macro_rules! catches {
    ($($rule:literal $design:ident $chapters:expr, $text:literal);+ $(;)?) => {
        &[$(RequirementTest::new(
            Requirement {
                code: concat!("rule-", $rule),
                text: concat!("Catches a bug under rule ", $rule),
                points: 14,
                chapters: &$chapters,
            },
            |lab| Box::pin(expect_failure(lab, Design::$design, concat!($rule, ": ", $text))),
        )),+]
    };
}

const BUGS: &[RequirementTest] = catches![
    1 NeverShrinks [18], "a Pool has exactly spec.replicas Pods";
    2 StatusIsDropped [15], "status.replicas is the number of its Pods";
    3 IgnoresLostPods [18], "a deleted Pod is replaced";
    4 CountsByLabel [17], "a Pod with no owner reference is left alone";
    5 NeverRetries [22], "a refused write is retried";
    6 TrustsItsCache [18], "a delayed watch causes no extra Pods";
    7 ActsBeforeSync [10], "a restart creates and deletes no Pods";
];

async fn run(lab: &Lab) -> Outcome {
    let correct = [
        RequirementTest::new(ACCEPTS, |lab| Box::pin(expect_success(lab, Design::Expectations))),
        RequirementTest::new(ACCEPTS, |lab| Box::pin(expect_success(lab, Design::FixedNames))),
    ];
    // The test's own timeouts must not expire while the cluster is still at work.
    let prepare = Lab::keep_real_time;
    if lab.test_requirements(&correct, prepare).await?.contains(&false) {
        BUGS.iter().for_each(|test| lab.fail_untested(test.requirement));
        return Ok(());
    }
    lab.test_requirements(BUGS, prepare).await.map(drop)
}

async fn expect_success(lab: &Lab, design: Design) -> Outcome {
    let exit = harness::run_test(lab, design).await?;
    if exit.has_passed {
        return Ok(());
    }
    let logs = lab.collect(0, |event| match event {
        EventKind::Log { line, .. } if !line.is_empty() && !line.starts_with("note: ") => {
            Some(line.clone())
        }
        _ => None,
    });
    let last = logs[logs.len().saturating_sub(4)..].iter().map(|(_, line)| line.trim());
    let kind =
        if design == Design::FixedNames { "fixed names" } else { "random names and expectations" };
    let message = format!(
        "Your test failed a correct controller, which uses {kind}. Its last output: {}",
        Vec::from_iter(last).join(" ")
    );
    Err(lab.fail(CORRECT_REJECTED, message, &[exit.event]))
}

async fn expect_failure(lab: &Lab, design: Design, rule: &str) -> Outcome {
    match harness::run_test(lab, design).await? {
        harness::Exit { has_passed: false, .. } => Ok(()),
        harness::Exit { event, .. } => {
            let message = format!("Your test passed a controller that breaks rule {rule}.");
            Err(lab.fail(BUG_MISSED, message, &[event]))
        }
    }
}
