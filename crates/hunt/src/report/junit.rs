//! Renders the results of a hunt as JUnit XML. A hunt runs a controller under many plans (lists of
//! faults to inject), and each plan becomes a test case.

use maud::{PreEscaped, html};
use trace::{Verdict, text::printable};

use super::results::{Report, Status};

pub fn render(report: &Report) -> String {
    let count = |statuses: &[Status]| {
        report.entries.iter().filter(|it| statuses.contains(&it.status)).count()
    };
    let skipped = count(&[
        Status::Unconfirmed,
        Status::NeverFired,
        Status::DoesNotApply,
        Status::NotJudged,
        Status::NotRun,
    ]);
    // An incomplete hunt gets an error, because most CI systems show a suite with only skipped
    // tests as a success.
    let error = (report.verdict == Verdict::Inconclusive).then(|| report.summary());
    let errors = usize::from(error.is_some());
    let name = printable(&report.scenario);
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="workbook hunt" {
            testsuite name=(name) tests=(report.entries.len() + errors) failures=(count(&[Status::Failed]))
                errors=(errors) skipped=(skipped) time=(report.seconds) {
                @if let Some(summary) = &error {
                    "\n"
                    testcase classname=(name) name="the hunt is complete" {
                        error message=(summary) { (printable(&report.observations.join(" "))) }
                    }
                }
                @for entry in &report.entries {
                    @let details = printable(&entry.details);
                    "\n"
                    testcase classname={ (name) "." (entry.plan.kind_name()) } name=(entry.plan.id()) {
                        @match entry.status {
                            Status::Passed => {}
                            Status::Failed => failure message=(details) { (printable(&entry.plan.to_string())) }
                            other => skipped message=(other.word()) { (details) }
                        }
                    }
                }
            }
        }
    };
    xml.into_string() + "\n"
}
