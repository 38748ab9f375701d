//! The page for one student, which can be sent as it is.

use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};
use trace::{Details, Trace, html, svg::Layout, text::printable};

use super::{
    markup::{asked, heading, quotation, style},
    results::{Mark, Outcome, Results, Status, Student},
};

pub fn feedback(
    out: &Path,
    results: &Results,
    student: &Student,
    questions: &[Vec<String>],
) -> Result<String> {
    let is_penalised = student.late && results.late_penalty > 0.0;
    let remarks = [
        student.problem.as_ref().map(|why| format!("Your submission could not be read: {why}.")),
        (student.extra != 0.0)
            .then(|| format!("Your instructor's own points, {}, are included.", student.extra)),
        match student.status {
            Status::Overridden => Some("Your instructor has set the total.".into()),
            _ => is_penalised
                .then(|| format!("It was late, so {}% has been taken off.", results.late_penalty)),
        },
    ];
    let marks = || student.exercises.iter().zip(&results.exercises);
    let body = html! {
        h1 { (printable(&student.title())) ": " (out_of(student.total, results.most)) }
        @for remark in remarks.iter().flatten() { p { (printable(remark)) } }
        @if !student.comment.is_empty() { (quotation(&student.comment)) }
        table {
            tr { th { "Exercise" } th { "Points" } th { "Why" } }
            @for (mark, column) in marks() {
                tr {
                    td { (heading(column)) }
                    td class=(style(mark)) {
                        (out_of(mark.points, column.most).replace(' ', "\u{a0}"))
                    }
                    td { (printable(&why(mark))) }
                }
            }
        }
        @for ((mark, column), questions) in marks().zip(questions) {
            @let section = html! { (run(out, mark)?) (answers(mark, questions)) };
            @if !section.0.is_empty() { h2 { (heading(column)) } (section) }
        }
    };
    Ok(html::document(&student.title(), &body))
}

fn out_of(points: Option<f64>, most: f64) -> String {
    points.map_or("no grade yet".into(), |points| format!("{points} of {most}"))
}

fn why(mark: &Mark) -> String {
    match (mark.overridden, mark.outcome, mark.finding()) {
        (true, ..) => "Set by your instructor.".into(),
        (_, Outcome::Failed, Some(found)) => found.code.clone(),
        _ => mark.explanation(),
    }
}

fn run(out: &Path, mark: &Mark) -> Result<Markup> {
    let (Some(run), Some(command)) = (mark.telling_run(), mark.command()) else {
        return Ok(html! {});
    };
    let trace = Trace::open(&out.join(&run.trace))?;
    let (scenes, details) = (trace::scenes(&trace.events), Details::of(&trace.events));
    Ok(html! {
        @for finding in trace.findings() { (html::finding(finding)) }
        (html::promises(&trace))
        @for scene in scenes.iter().filter(|it| trace.header.ran() && it.first_flag().is_some()) {
            h3 { (printable(&scene.title)) }
            (html::figure(scene, &scene.title, Layout::WIDE, &details))
        }
        p { "To repeat this run: " code { (command) } }
    })
}

fn answers(mark: &Mark, questions: &[String]) -> Markup {
    let all = questions.iter().zip(&mark.answers).zip([mark.choice, None, None]);
    html! {
        @for ((question, answer), is_right) in all.filter(|((_, answer), _)| !answer.is_empty()) {
            p {
                (asked(question))
                @match is_right {
                    Some(true) => { " " span.pass { "Right." } }
                    Some(false) => { " " span.fail { "Wrong." } }
                    None => {}
                }
            }
            (quotation(answer))
        }
    }
}
