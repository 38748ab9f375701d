//! The results as JUnit XML, with a test case for each plan.

use maud::{PreEscaped, html};
use trace::{Verdict, text::printable};

use super::results::{Report, State};

pub fn of(report: &Report) -> String {
    let count =
        |states: &[State]| report.cases.iter().filter(|it| states.contains(&it.state)).count();
    let skipped = count(&[State::Unrepeated, State::NeverFired, State::Void, State::NotRun]);
    // Most CI systems show a suite with only skipped tests as a success.
    let error = (report.verdict == Verdict::Inconclusive).then(|| report.summary());
    let errors = usize::from(error.is_some());
    let name = printable(&report.scenario);
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="workbook hunt" {
            testsuite name=(name) tests=(report.cases.len() + errors) failures=(count(&[State::Failed]))
                errors=(errors) skipped=(skipped) time=(report.seconds) {
                @if let Some(summary) = &error {
                    "\n"
                    testcase classname=(name) name="the hunt is complete" {
                        error message=(summary) { (printable(&report.observations.join(" "))) }
                    }
                }
                @for case in &report.cases {
                    @let words = printable(&case.words);
                    "\n"
                    testcase classname={ (name) "." (case.plan.kind().name()) } name=(case.plan.id()) {
                        @match case.state {
                            State::Passed => {}
                            State::Failed => failure message=(words) { (printable(&case.plan.to_string())) }
                            other => skipped message=(other.word()) { (words) }
                        }
                    }
                }
            }
        }
    };
    xml.into_string() + "\n"
}
