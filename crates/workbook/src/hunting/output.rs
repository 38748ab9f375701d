//! Formats the results of `workbook hunt` for a terminal. A hunt runs a controller under many
//! *plans*, each a list of faults to inject. Each *finding* is one bug that a plan exposed, with
//! the fields that ended up different from a run with no fault.

use course::report::{advice_line, display_path, heading, paragraph, url_of};
use hunt::{Chapter, Finding, Report};
use trace::{
    terminal::{DIM, RED},
    text::{clip, count, printable},
};

const DIFFERENCES_SHOWN: usize = 6;

pub fn format_report(report: &Report, width: usize) -> String {
    let title = format!("A hunt in {}", report.scenario);
    let mut out = heading(
        report.verdict,
        &title,
        &format!("   {:.0} s, seed {}", report.seconds, report.seed),
    );
    out += &(paragraph(&report.summary(), width) + "\n");
    out.extend(report.findings.iter().map(|it| format_finding(it, width)));
    out.extend(report.observations.iter().map(|it| paragraph(it, width) + "\n"));
    out + &advice_line("all", &url_of(&report.page))
}

fn format_finding(finding: &Finding, width: usize) -> String {
    let more = match finding.also.len() {
        0 => String::new(),
        more => format!(", and by {}", count(more, "other plans")),
    };
    let mut out = format!(
        "  {RED}{}{RED:#}  {DIM}found by one {} plan{more}{DIM:#}\n",
        finding.code, finding.kind
    );
    out += &(paragraph(&finding.message, width)
        + &paragraph(&format!("The plan: {}", finding.cause), width)
        + "\n");
    for difference in finding.differences.iter().take(DIFFERENCES_SHOWN) {
        let [wanted, found] = difference.values().map(|it| clip(it, 50));
        let line =
            format!("{}  {}: wanted {wanted}, found {found}", difference.object, difference.path);
        out += &format!("  {DIM}│{DIM:#} {}\n", printable(&line));
    }
    match finding.differences.len() {
        0 => {}
        all if all > DIFFERENCES_SHOWN => {
            out += &format!("  {DIM}│ … {} more{DIM:#}\n\n", all - DIFFERENCES_SHOWN)
        }
        _ => out.push('\n'),
    }
    if let Some(Chapter { number, title, .. }) = &finding.chapter {
        out += &advice_line("read", &format!("chapter {number}, {title}"));
    }
    out += &(advice_line("page", &url_of(&finding.page))
        + &advice_line("plan", &display_path(&finding.plan)));
    out + &advice_line("again", &finding.replay) + "\n"
}
