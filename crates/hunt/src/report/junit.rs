//! The results as JUnit XML, with a test case for each plan.

use maud::{PreEscaped, html};
use trace::text::printable;

use super::results::{Report, State};

pub fn of(report: &Report) -> String {
    let count =
        |states: &[State]| report.cases.iter().filter(|it| states.contains(&it.state)).count();
    let skipped = count(&[State::Unrepeated, State::NeverFired, State::Void]);
    let name = printable(&report.scenario);
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="workbook hunt" {
            testsuite name=(name) tests=(report.cases.len()) failures=(count(&[State::Failed]))
                errors="0" skipped=(skipped) time=(report.seconds) {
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
