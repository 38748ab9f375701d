//! The page about one student: theirs, which can be sent as it is, and the instructor's, with the code.

use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};
use trace::{Details, Trace, html, svg::Layout, text::printable};

use super::{
    code::Code,
    markup::{asked, heading, overrides, points, quotation, sentences, style, written_mark},
    results::{Column, Mark, Outcome, Results, Status, Student},
};

/// A longer file would take long to compare, and nobody would read it.
const MOST_LINES: usize = 3000;

/// The findings and timelines of each exercise.
pub fn runs(out: &Path, student: &Student) -> Result<Vec<Markup>> {
    student.exercises.iter().map(|mark| run(out, mark)).collect()
}

/// `code` is for the instructor, and has a part for each exercise.
pub fn page(
    results: &Results,
    student: &Student,
    questions: &[Vec<String>],
    runs: &[Markup],
    code: Option<&[Markup]>,
) -> String {
    let is_set = student.status == Status::Overridden;
    let remarks = [
        (!student.group.is_empty())
            .then(|| format!("This is the work of the group {}.", student.group)),
        student.problem.as_ref().map(|why| format!("Your submission could not be read: {why}.")),
        results
            .is_penalised(student)
            .then(|| format!("It was late, so {}% has been taken off.", results.late_penalty)),
        (!student.to_decide.is_empty())
            .then(|| "Your instructor has yet to confirm this grade.".to_owned()),
        results.scale.zip(student.total).map(|(most, total)| {
            format!("In the grade book that is {} of {most}.", results.scaled(total))
        }),
    ];
    let marks = || student.exercises.iter().zip(&results.exercises);
    let body = html! {
        h1 { (printable(&student.title())) ": " (points(&out_of(student.total, results.most), is_set, student)) }
        @if code.is_some() {
            p { "This page is for you. " a href={ "../" (student.feedback) } { "The student's own" } " has no code. " a href="../class.html" { "The class" } }
        }
        @for remark in remarks.iter().flatten().chain(&student.remarks) { p { (printable(remark)) } }
        @if !student.unused.is_empty() {
            section.finding {
                p { "Some of what you handed in was not used. " @if student.status == Status::Review { "Your instructor has yet to look at it, so this grade may rise." } }
                (sentences(&student.unused))
            }
        }
        @if !student.overrides.is_empty() { p.set { "* Set by your instructor. " (overrides(student)) } }
        @if !student.comment.is_empty() && student.comment != student.reason { (quotation(&student.comment)) }
        table {
            tr { th { "Exercise" } th { "Points" } th { "Why" } }
            @for (mark, column) in marks() {
                tr {
                    td { (heading(column)) }
                    td.tight.(style(mark)) { (points(&out_of(mark.points, column.most), mark.overridden, student)) }
                    td { (printable(&why(mark))) }
                }
            }
        }
        @for (at, (mark, column)) in marks().enumerate() {
            @let section = match code.map(|all| &all[at]).filter(|diff| !diff.0.is_empty()) {
                Some(diff) => html! { div.pair { div { (diff) } div { p { (printable(&why(mark))) } (runs[at]) } } },
                None => runs[at].clone(),
            };
            @let section = html! { (section) (answers(mark, column, &questions[at])) };
            @if !section.0.is_empty() { h2 id=(column.exercise) { (heading(column)) } (section) }
        }
    };
    html::document(&student.title(), &body)
}

fn out_of(points: Option<f64>, most: f64) -> String {
    points.map_or("no grade yet".into(), |points| format!("{points} of {most}"))
}

fn why(mark: &Mark) -> String {
    let checkers = match (mark.outcome, mark.finding()) {
        (Outcome::Failed, Some(found)) => found.code.clone(),
        _ => mark.explanation(),
    };
    if mark.overridden {
        format!("Set by your instructor. The checker said: {checkers}")
    } else {
        checkers
    }
}

fn run(out: &Path, mark: &Mark) -> Result<Markup> {
    let (Some(run), Some(command)) = (mark.telling_run(), mark.command()) else {
        return Ok(html! {});
    };
    let mut shown = html! {};
    if run.verdict != trace::Verdict::Pass || !run.promises.is_empty() {
        let trace = Trace::open(&out.join(&run.trace))?;
        let mut scenes = trace::scenes(&trace.events);
        scenes.retain(|scene| trace.header.ran() && scene.first_flagged_line().is_some());
        let details =
            if scenes.is_empty() { Details::default() } else { Details::of(&trace.events) };
        shown = html! {
            @for finding in course::report::findings(&trace) { (html::finding(finding)) }
            (html::requirements_table(&trace))
            @for scene in &scenes {
                h3 { (printable(&scene.title)) }
                (html::figure(scene, &scene.title, Layout::FULL, &details))
            }
        };
    }
    Ok(html! { (shown) p { "To repeat this run: " code { (command) } } })
}

fn answers(mark: &Mark, column: &Column, questions: &[String]) -> Markup {
    let all = questions.iter().zip(&mark.answers).enumerate();
    html! {
        @for (nth, (question, answer)) in all.filter(|(_, (_, answer))| !answer.is_empty()) {
            p {
                (asked(question))
                @match mark.choice.filter(|_| nth == 0) {
                    Some(true) => { " " span.pass { "Right." } }
                    Some(false) => { " " span.fail { "Wrong." } }
                    None => {}
                }
            }
            (quotation(answer))
            @if nth > 0 { (written_mark(mark.written[nth - 1].as_ref(), column.written[nth - 1])) }
        }
    }
}

/// How `theirs` differs from what they began with. Empty if it does not, or if there is none.
pub fn diff(start: &Code, theirs: &Code, deal: Option<&str>) -> Markup {
    let paths: std::collections::BTreeSet<&String> = start.keys().chain(theirs.keys()).collect();
    let paths: Vec<_> = paths
        .into_iter()
        .filter(|path| !theirs.is_empty() && start.get(*path) != theirs.get(*path))
        .collect();
    let class = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        Some('@') => "hunk",
        _ => "",
    };
    html! {
        @if let Some(deal) = deal.filter(|_| !paths.is_empty()) { p { (deal) } }
        @for path in paths {
            @let [old, new] = [start, theirs].map(|code| code.get(path).map_or("", String::as_str));
            h3 { code { (printable(path)) } }
            @if new.lines().count() > MOST_LINES {
                p { "It has more than " (MOST_LINES) " lines, and is not shown." }
            } @else {
                pre.diff {
                    @for line in diffy::create_patch(old, new).to_string().lines().skip(2) {
                        span class=(class(line)) { (printable(&line.replace('\t', "    "))) "\n" }
                    }
                }
            }
        }
    }
}
