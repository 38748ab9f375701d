//! Renders the page of one finding. It leads from the symptom to the cause: what differs, the first
//! write at which the failing run left the usual one, and then every request and the output.

use anyhow::Result;
use explore::{Difference, is_bookkeeping};
use maud::{Markup, html};
use trace::{
    Details, Event, EventKind, Verb,
    html::{document, figure},
    svg::Layout,
    text::{clip, count, printable},
};

use super::{
    alignment::{Entry, Row, StepEntries, align, entries_of},
    index_page::summary_of,
    results::Finding,
};
use crate::{plan::Plan, plan_result::Comparison, run::symptoms};

const MAX_DIFFERENCES: usize = 50;
const MAX_ROWS: usize = 200;
/// A write that changed more fields than this has them folded.
const CHANGES_SHOWN: usize = 5;
/// How many of the last lines of the controller's output a page shows.
const MAX_LINES: usize = 300;

pub fn render(finding: &Finding, plan: &Plan, traces: &Comparison) -> Result<String> {
    let has_fault = plan.faults.is_some();
    let headings =
        if has_fault { ["With no race", "With the fault"] } else { ["Expected", "Found"] };
    let printed = Vec::from_iter(symptoms::output(&traces.failing.events).map(|(_, line)| line));
    let body = html! {
        p { a href="../index.html" { "All results of this hunt" } }
        h1 { span.fail { "FAIL" } @if has_fault { " with the fault " (plan.kind_name()) } @else { " with no fault" } }
        (summary_of(finding))
        (differences(&finding.differences, headings))
        p { (finding.look) }
        h2 { "The controller's writes" }
        (if has_fault { aligned_writes(traces, headings) } else { writes_with_no_fault(traces) })
        h2 { "Every request" }
        p { "In the timelines, p is the controller, s the API server, and d the hunt. Requests for Events, Leases and API discovery are left out." }
        (timelines(traces, has_fault.then_some(headings)))
        @if !printed.is_empty() {
            details {
                summary { "What the controller printed in the failing run" }
                pre { (printed[printed.len().saturating_sub(MAX_LINES)..].join("\n")) }
            }
        }
        h2 { "To reproduce it" }
        pre { (printable(&finding.replay)) }
        pre { (plan.to_toml()?) }
    };
    Ok(document(&format!("{}: {}", finding.code, finding.message), &body))
}

fn differences(differences: &[Difference], [wanted, found]: [&str; 2]) -> Markup {
    html! {
        @if !differences.is_empty() {
            table {
                tr { th { "Object" } th { "Field" } th { (wanted) } th { (found) } }
                @for difference in differences.iter().take(MAX_DIFFERENCES) {
                    tr {
                        td { (printable(&difference.object)) }
                        @for text in [&*difference.path].into_iter().chain(difference.values()) {
                            td { code { (printable(&clip(text, 300))) } }
                        }
                    }
                }
            }
        }
    }
}

fn aligned_writes(traces: &Comparison, headings: [&str; 2]) -> Markup {
    let [usual, failing] =
        [&traces.usual, &traces.failing].map(|it| entries_of(&it.events, &traces.mask));
    let steps = Vec::from_iter(failing.iter().map(|StepEntries { title, entries }| {
        let same_step = usual.iter().find(|it| it.title == *title);
        (title, align(same_step.map_or(&[], |it| &it.entries), entries))
    }));
    // Two correct runs can differ on the way to the same state, so only what follows the fault counts.
    let rows = steps.iter().flat_map(|(_, rows)| rows);
    let fault = rows.clone().find(|row| row.is_a_fault());
    let first = rows.skip_while(|row| !row.is_a_fault()).find(|row| row.diverges());
    let is = |row: &Row, other: Option<&Row>| other.is_some_and(|it| std::ptr::eq(row, it));
    html! {
        @if first.is_some() {
            p { "Equal writes stand side by side. " a href="#diverges" { "The first write that differs" } " is marked." }
        } @else {
            p { "After the fault, the controller made the same writes as with no race." }
        }
        @for (index, (title, rows)) in steps.iter().enumerate().filter(|(_, (_, rows))| !rows.is_empty()) {
            details open[index + 1 == steps.len() || rows.iter().any(|row| is(row, first) || is(row, fault))] {
                summary { (printable(title)) }
                table.writes {
                    tr { @for heading in headings { th { (heading) } } }
                    @for row in rows.iter().take(MAX_ROWS) {
                        @if is(row, first) { tr.first #diverges { td colspan="2" { "The runs diverge here" } } }
                        tr.differs[row.diverges()] {
                            @for entry in [&row.usual, &row.failing] {
                                td { @match entry {
                                    Some(entry) => (cell(entry, row.diverges())),
                                    None if row.diverges() => i { "no such write" },
                                    None => {}
                                } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn writes_with_no_fault(traces: &Comparison) -> Markup {
    let [usual, failing] =
        [&traces.usual, &traces.failing].map(|it| entries_of(&it.events, &traces.mask));
    let step = |title: &str, entries: &[Entry], is_open: bool| {
        html! {
            details open[is_open] {
                summary { (printable(title)) }
                table.writes {
                    @for entry in entries.iter().take(MAX_ROWS) { tr { td { (cell(entry, is_open)) } } }
                    @if !entries.iter().any(|it| matches!(it, Entry::Write { .. })) {
                        tr.differs[is_open] { td { i { "The controller changed nothing." } } }
                    }
                }
            }
        }
    };
    html! {
        @for (index, StepEntries { title, entries }) in failing.iter().enumerate() {
            (step(title, entries, index + 1 == failing.len()))
        }
        @if let Some(creation) = usual.last() {
            (step("for comparison, a run that only creates the object", &creation.entries, false))
        }
    }
}

fn cell(entry: &Entry, is_of_interest: bool) -> Markup {
    let change = |change: &Difference| {
        let [before, after] = change.values().map(|it| printable(&clip(it, 120)));
        html! { li { code { (printable(&change.path)) ": " @if change.wanted.is_some() { (before) " → " } (after) } } }
    };
    match entry {
        Entry::Action(text) => html! { span.set { "The hunt " (printable(text)) } },
        Entry::Failure { text, .. } => html! { span.set { (printable(text)) } },
        Entry::Write { verb, object, changes } => html! {
            b { (verb) " " (printable(object)) }
            @let list = html! { ul { @for it in changes.iter().take(MAX_DIFFERENCES) { (change(it)) } } };
            @if changes.len() > CHANGES_SHOWN || (*verb == "creates" && !is_of_interest && !changes.is_empty()) {
                details { summary { (count(changes.len(), "fields")) } (list) }
            } @else if !changes.is_empty() {
                (list)
            } @else if *verb == "changes" {
                " only in fields that are not compared"
            }
        },
    }
}

/// With `headings`, each scene of the failing run stands beside the same scene of the usual one.
fn timelines(traces: &Comparison, headings: Option<[&str; 2]>) -> Markup {
    let events = [&traces.usual, &traces.failing].map(|it| without_noise(&it.events));
    let [(usual, usual_details), (failing, details)] =
        events.each_ref().map(|it| (trace::scenes(it), Details::of(it)));
    html! {
        @for scene in &failing {
            details {
                summary { (scene.title) }
                @if let Some([left, right]) = headings {
                    div.pair {
                        div {
                            h3 { (left) }
                            @if let Some(same) = usual.iter().find(|it| it.title == scene.title) {
                                (figure(same, left, Layout::PAIR, &usual_details))
                            }
                        }
                        div { h3 { (right) } (figure(scene, right, Layout::PAIR, &details)) }
                    }
                } @else {
                    (figure(scene, &scene.title, Layout::WIDE, &details))
                }
            }
        }
    }
}

/// Blanks the events about bookkeeping and discovery. They keep their places, because events refer
/// to each other by position.
fn without_noise(events: &[Event]) -> Vec<Event> {
    let is_noise = |id: usize| match &events[id].kind {
        EventKind::Request(it) => it.verb == Verb::Other || is_bookkeeping(&it.group, &it.resource),
        EventKind::DrillWrite(it) => is_bookkeeping(&it.group, &it.resource),
        _ => false,
    };
    let mut events = events.to_vec();
    for (id, event) in events.iter_mut().enumerate() {
        let request = match &event.kind {
            EventKind::Reply(reply) => reply.request,
            EventKind::Delivered { watch: request, .. }
            | EventKind::WatchEnded { watch: request }
            | EventKind::Forwarded { request }
            | EventKind::FaultFired { request, .. } => *request,
            _ => id,
        };
        if is_noise(request) {
            event.kind = EventKind::Note { text: String::new() };
        }
    }
    events
}
