//! The page of a finding, with the two runs side by side, and the page of a whole hunt.

use anyhow::Result;
use host::files::file_name;
use maud::{Markup, html};
use trace::{
    Details, EventKind, Scene, Trace,
    html::{document, figure},
    svg::Layout,
    text::{clip, printable},
};

use super::results::{Finding, Report, State};
use crate::plan::Plan;

const MOST_DIFFERENCES: usize = 50;
const MOST_LINES: usize = 300;

fn about(finding: &Finding) -> Markup {
    html! {
        section.finding {
            h2 { (finding.code) }
            p { (printable(&finding.message)) }
            p { b { "The fault. " } (printable(&finding.cause)) }
            @if let Some((number, title)) = finding.chapter.zip(finding.chapter_title.as_ref()) {
                p { b { "To read. " } "Chapter " (number) " of Cache and Effect, " i { (title) } "." }
            }
        }
    }
}

/// `traces` are the spoiled run, and one with no race.
pub fn finding(finding: &Finding, plan: &Plan, traces: &[Trace; 2]) -> Result<String> {
    let [spoiled, calm] =
        traces.each_ref().map(|it| (trace::scenes(&it.events), Details::of(&it.events)));
    let side = |heading: &str, scene: Option<&Scene>, details| {
        html! { div { h3 { (heading) } @if let Some(scene) = scene { (figure(scene, heading, Layout::PAIR, details)) } } }
    };
    let printed = Vec::from_iter(traces[0].events.iter().filter_map(|event| match &event.kind {
        EventKind::Log { line, .. } => Some(line.as_str()),
        _ => None,
    }));
    let has_news = |scene: &Scene| !scene.faults.is_empty() || scene.first_flagged_line().is_some();
    let body = html! {
        p { a href="../index.html" { "All of this hunt" } }
        h1 { span.fail { "FAIL" } " " (plan.kind().name()) }
        (about(finding))
        @if !finding.differences.is_empty() {
            table {
                tr { th { "Object" } th { "Field" } th { "With no race" } th { "With the fault" } }
                @for difference in finding.differences.iter().take(MOST_DIFFERENCES) {
                    tr {
                        td { (printable(&difference.object)) }
                        @for text in [&*difference.path].into_iter().chain(difference.sides()) {
                            td { code { (printable(&clip(text, 300))) } }
                        }
                    }
                }
            }
        }
        p { (finding.look) " In the timelines, p is the controller, s the API server, and d the hunt." }
        @for scene in &spoiled.0 {
            details open[has_news(scene)] {
                summary { (scene.title) }
                div.pair {
                    (side("With no race", calm.0.iter().find(|it| it.title == scene.title), &calm.1))
                    (side("With the fault", Some(scene), &spoiled.1))
                }
            }
        }
        @if !printed.is_empty() {
            details {
                summary { "What the controller printed, with the fault" }
                pre { (printed[printed.len().saturating_sub(MOST_LINES)..].join("\n")) }
            }
        }
        h2 { "To see it again" }
        pre { (printable(&finding.replay)) }
        pre { (plan.text()?) }
    };
    Ok(document(&format!("{}: {}", finding.code, finding.message), &body))
}

pub fn index(report: &Report) -> String {
    let word = report.verdict.word();
    let mut cases = Vec::from_iter(&report.cases);
    cases.sort_by_key(|it| {
        (it.state != State::Failed, it.state == State::Passed, it.plan.step, it.plan.kind())
    });
    let body = html! {
        h1 { span class=(word.to_lowercase()) { (word) } " A hunt in " (printable(&report.scenario)) }
        p { (report.summary()) }
        @for finding in &report.findings {
            (about(finding))
            p { a href={ "pages/" (file_name(&finding.page)) } { "The two runs, side by side" } }
        }
        @for observation in &report.observations { p { (printable(observation)) } }
        h2 { "Plans" }
        table {
            @for case in cases {
                @let class = match case.state { State::Passed => "pass", State::Failed => "fail", _ => "inconclusive" };
                tr {
                    td.tight.(class) { (case.state.word()) }
                    td.tight { a href={ "plans/" (case.plan.id()) ".toml" } { (case.plan.kind().name()) } }
                    td { (printable(&case.plan.to_string())) " " i { (printable(&case.words)) } }
                }
            }
        }
    };
    document(&format!("{word} {}", report.scenario), &body)
}
