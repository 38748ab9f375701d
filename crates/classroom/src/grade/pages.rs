//! A page for each student, which can be sent as it is, and one for the instructor.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use course::{Course, notes};
use host::files::{entries, write};
use trace::{
    Details, Trace,
    html::{self, text},
    svg::Layout,
};

use super::{
    results::{Column, Mark, Outcome, Results, Status, Student},
    tables::number,
};

pub fn write_all(
    course: &Course,
    out: &Path,
    results: &Results,
    earlier: Option<&Results>,
) -> Result<()> {
    let questions =
        results.exercises.iter().map(|it| notes::questions(course, course.exercise(&it.name)?));
    let questions = questions.collect::<Result<Vec<_>>>()?;
    for student in &results.students {
        write(&out.join(&student.feedback), &feedback(out, results, student, &questions)?)?;
    }
    // A page from an earlier grading would be sent out with the others.
    for page in entries(&out.join("feedback")).unwrap_or_default() {
        let is_in =
            |results: &Results| results.students.iter().any(|it| out.join(&it.feedback) == page);
        if earlier.is_some_and(is_in) && !is_in(results) {
            std::fs::remove_file(page)?;
        }
    }
    write(&out.join("class.html"), &class(results, &questions))
}

fn quotation(words: &str) -> String {
    let paragraphs = words.split("\n\n").map(|it| text(&it.trim().replace('\n', " ")));
    format!("<blockquote>{}</blockquote>\n", paragraphs.collect::<Vec<_>>().join("<br>"))
}

fn out_of(points: Option<f64>, most: f64) -> String {
    points.map_or("no grade yet".into(), |points| format!("{points} of {most}"))
}

fn style(mark: &Mark) -> &'static str {
    match mark.outcome {
        Outcome::Passed => "pass",
        Outcome::Failed => "fail",
        Outcome::Untouched | Outcome::Absent => "",
        Outcome::Pending | Outcome::Inconclusive | Outcome::Unreadable => "inconclusive",
    }
}

fn feedback(
    out: &Path,
    results: &Results,
    student: &Student,
    questions: &[Vec<String>],
) -> Result<String> {
    let mut body =
        format!("<h1>{}: {}</h1>\n", text(&student.title()), out_of(student.total, results.most));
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
    body.extend(remarks.iter().flatten().map(|remark| format!("<p>{}</p>\n", text(remark))));
    body.extend((!student.comment.is_empty()).then(|| quotation(&student.comment)));

    let marks = || student.exercises.iter().zip(&results.exercises);
    body += "<table>\n<tr><th>Exercise<th>Points<th>Why\n";
    for (mark, column) in marks() {
        let why = match (mark.overridden, mark.outcome, mark.finding()) {
            (true, ..) => "Set by your instructor.".into(),
            (_, Outcome::Failed, Some(found)) => found.code.clone(),
            _ => mark.explanation(),
        };
        body += &format!(
            "<tr><td>{}. {}<td class=\"{}\">{}<td>{}\n",
            column.exercise,
            text(&column.title),
            style(mark),
            out_of(mark.points, column.most).replace(' ', "&nbsp;"),
            text(&why),
        );
    }
    body += "</table>\n";
    for ((mark, column), questions) in marks().zip(questions) {
        let section = run(out, mark)? + &answers(mark, questions);
        if !section.is_empty() {
            body += &format!("<h2>{}. {}</h2>\n{section}", column.exercise, text(&column.title));
        }
    }
    Ok(html::document(&student.title(), &body))
}

fn run(out: &Path, mark: &Mark) -> Result<String> {
    let (Some(run), Some(command)) = (mark.telling_run(), mark.command()) else {
        return Ok(String::new());
    };
    let trace = Trace::open(&out.join(&run.trace))?;
    let mut section: String = trace.findings().map(html::finding).collect();
    section += &html::promises(&trace);
    let scenes = trace::scenes(&trace.events);
    let (details, has_run) = (Details::of(&trace.events), trace.header.ran());
    for scene in scenes.iter().filter(|scene| has_run && scene.first_flag().is_some()) {
        section += &format!(
            "<h3>{}</h3>\n{}",
            text(&scene.title),
            html::figure(scene, &scene.title, Layout::WIDE, &details)
        );
    }
    Ok(section + &format!("<p>To repeat this run: <code>{command}</code></p>\n"))
}

fn answers(mark: &Mark, questions: &[String]) -> String {
    let verdict = mark.choice.map_or("", |right| {
        if right {
            " <span class=\"pass\">Right.</span>"
        } else {
            " <span class=\"fail\">Wrong.</span>"
        }
    });
    let answered = questions
        .iter()
        .zip(&mark.answers)
        .zip([verdict, "", ""])
        .filter(|((_, answer), _)| !answer.is_empty());
    answered
        .map(|((question, answer), verdict)| {
            format!("<p>{}{verdict}</p>\n{}", asked(question), quotation(answer))
        })
        .collect()
}

/// A question, with its Markdown code spans as code.
fn asked(question: &str) -> String {
    let part = |(part, nth): (&str, u32)| {
        if nth % 2 == 1 { format!("<code>{}</code>", text(part)) } else { text(part) }
    };
    question.split('`').zip(0..).map(part).collect()
}

fn link(student: &Student) -> String {
    format!("<a href=\"{}\">{}</a>", student.feedback, text(&student.title()))
}

fn class(results: &Results, questions: &[Vec<String>]) -> String {
    let mut body = format!(
        "<h1>The class</h1>\n<p>{} submissions, graded out of {}.</p>\n",
        results.students.len(),
        results.most
    );
    let unscored = results.students.iter().filter(|student| student.total.is_none());
    let unscored: String =
        unscored.map(|it| format!("<li>{}: {}\n", link(it), text(&it.standing()))).collect();
    if !unscored.is_empty() {
        body += &format!("<h2>These need you</h2>\n<ul>\n{unscored}</ul>\n");
    }

    body += "<h2>The commonest findings</h2>\n<table>\n<tr><th>Exercise<th>Passed<th>Not attempted<th>Findings\n";
    for (at, column) in results.exercises.iter().enumerate() {
        let marks = || results.students.iter().map(|student| &student.exercises[at]);
        let count =
            |outcomes: &[Outcome]| marks().filter(|mark| outcomes.contains(&mark.outcome)).count();
        let failed = marks().filter(|mark| mark.outcome == Outcome::Failed);
        let codes = tally(failed.filter_map(|mark| Some(mark.finding()?.code.as_str())));
        let codes: Vec<String> = codes
            .iter()
            .map(|(code, count)| format!("{count}&nbsp;<code>{}</code>", text(code)))
            .collect();
        body += &format!(
            "<tr><td>{}. {}<td>{}<td>{}<td>{}\n",
            column.exercise,
            text(&column.title),
            count(&[Outcome::Passed]),
            count(&[Outcome::Untouched, Outcome::Absent]),
            codes.join("<br>"),
        );
    }

    let columns: String =
        results.exercises.iter().map(|it| format!("<th>{}", it.exercise)).collect();
    body +=
        &format!("</table>\n<h2>Grades</h2>\n<table>\n<tr><th>Student<th>Total<th>Late{columns}\n");
    for student in &results.students {
        let cell = |mark: &Mark| format!("<td class=\"{}\">{}", style(mark), number(mark.points));
        let (cells, late): (String, _) =
            (student.exercises.iter().map(cell).collect(), if student.late { "late" } else { "" });
        body += &format!(
            "<tr><td>{}<td><b>{}</b><td>{late}{cells}\n",
            link(student),
            number(student.total)
        );
    }
    body += "</table>\n<h2>Answers</h2>\n";
    body.extend(
        results
            .exercises
            .iter()
            .zip(questions)
            .enumerate()
            .map(|(at, (column, questions))| all_answers(results, at, column, questions)),
    );
    html::document("The class", &body)
}

/// The commonest first.
fn tally<T: Ord>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let mut counts: Vec<(T, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

fn all_answers(results: &Results, at: usize, column: &Column, questions: &[String]) -> String {
    let mut out = format!("<h3>{}. {}</h3>\n", column.exercise, text(&column.title));
    for (nth, question) in questions.iter().enumerate() {
        let answers = results.students.iter().filter_map(|student| {
            let mark = &student.exercises[at];
            Some((student, mark.choice, mark.answers.get(nth).filter(|answer| !answer.is_empty())?))
        });
        let count = answers.clone().count();
        let shown: String = if nth == 0 {
            let row = |((answer, right), count): ((&String, _), usize)| {
                let style = if right == Some(true) { "pass" } else { "" };
                format!(
                    "<tr class=\"{style}\"><td>{count}<td>{}{}\n",
                    asked(&answer.replace('\n', " / ")),
                    if style.is_empty() { "" } else { " (right)" }
                )
            };
            let rows: String = tally(answers.map(|(_, right, answer)| (answer, right)))
                .into_iter()
                .map(row)
                .collect();
            format!("<table>\n{rows}</table>\n")
        } else {
            answers.map(|(student, _, answer)| link(student) + &quotation(answer)).collect()
        };
        out += &format!(
            "<details class=\"question\"><summary>{} ({count})</summary>\n{shown}</details>\n",
            asked(question)
        );
    }
    out
}
