//! Renders the index page of a hunt: its findings, and how each plan came out.

use host::files::file_name;
use maud::{Markup, html};
use trace::{html::document, text::printable};

use super::results::{Chapter, Finding, Report, Status};

pub fn summary_of(finding: &Finding) -> Markup {
    html! {
        section.finding {
            h2 { (finding.code) }
            p { (printable(&finding.message)) }
            p { b { "The plan: " } (printable(&finding.cause)) }
            @if let Some(Chapter { number, title, url, claim }) = &finding.chapter {
                @let name = html! { "Chapter " (number) " of Cache and Effect, " i { (title) } };
                p {
                    b { "Further reading: " }
                    @if let Some(url) = url { a href=(url) { (name) } } @else { (name) }
                    ". " (claim)
                    @if url.is_none() { " To get the book, run " code { "workbook init DIR" } "." }
                }
            }
        }
    }
}

pub fn render(report: &Report) -> String {
    let word = report.verdict.word();
    let mut entries = Vec::from_iter(&report.entries);
    entries.sort_by_key(|it| {
        (
            it.status != Status::Failed,
            matches!(it.status, Status::Passed | Status::DoesNotApply),
            it.plan.fault_list().last().map(|it| it.step),
            it.plan.kind(),
        )
    });
    let body = html! {
        h1 { span class=(word.to_lowercase()) { (word) } " A hunt in " (printable(&report.scenario)) }
        p { (report.summary()) }
        @for finding in &report.findings {
            (summary_of(finding))
            p { a href={ "pages/" (file_name(&finding.page)) } { "What the controller did" } }
        }
        @for observation in &report.observations { p { (printable(observation)) } }
        h2 { "Plans" }
        table {
            @for entry in entries {
                @let class = match entry.status { Status::Passed => "pass", Status::Failed => "fail", _ => "inconclusive" };
                tr {
                    td.tight.(class) { (entry.status.word()) }
                    td.tight { a href={ "plans/" (entry.plan.id()) ".toml" } { (entry.plan.kind_name()) } }
                    td { (printable(&entry.plan.to_string())) " " i { (printable(&entry.details)) } }
                }
            }
        }
    };
    document(&format!("{word} {}", report.scenario), &body)
}
