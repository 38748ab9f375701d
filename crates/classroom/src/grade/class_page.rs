//! The instructor's page about the whole class.

use std::collections::BTreeMap;

use maud::{Markup, html};
use trace::text::printable;

use super::{
    markup::{asked, heading, quotation, style},
    results::{Column, Outcome, Results, Student},
    tables::number,
};

pub fn class(results: &Results, questions: &[Vec<String>]) -> String {
    let unscored: Vec<_> = results.students.iter().filter(|it| it.total.is_none()).collect();
    let body = html! {
        h1 { "The class" }
        p { (results.students.len()) " submissions, graded out of " (results.most.to_string()) "." }
        @if !unscored.is_empty() {
            h2 { "These need you" }
            ul {
                @for student in unscored {
                    li { (link(student)) ": " (printable(&student.standing())) }
                }
            }
        }
        h2 { "The commonest findings" }
        table {
            tr { th { "Exercise" } th { "Passed" } th { "Not attempted" } th { "Findings" } }
            @for (at, column) in results.exercises.iter().enumerate() {
                (findings(results, at, column))
            }
        }
        h2 { "Grades" }
        (grades(results))
        h2 { "Answers" }
        @for (at, (column, questions)) in results.exercises.iter().zip(questions).enumerate() {
            h3 { (heading(column)) }
            @for (nth, question) in questions.iter().enumerate() {
                (answers(results, at, nth, question))
            }
        }
    };
    trace::html::document("The class", &body)
}

fn link(student: &Student) -> Markup {
    html! { a href=(student.feedback) { (printable(&student.title())) } }
}

fn findings(results: &Results, at: usize, column: &Column) -> Markup {
    let marks = || results.students.iter().map(|student| &student.exercises[at]);
    let count = |outcomes: &[Outcome]| marks().filter(|it| outcomes.contains(&it.outcome)).count();
    let failed = marks().filter(|mark| mark.outcome == Outcome::Failed);
    let codes = tally(failed.filter_map(|mark| Some(mark.finding()?.code.as_str())));
    html! {
        tr {
            td { (heading(column)) }
            td { (count(&[Outcome::Passed])) }
            td { (count(&[Outcome::Untouched, Outcome::Absent])) }
            td {
                @for (nth, (found, count)) in codes.iter().enumerate() {
                    @if nth > 0 { br; }
                    (count) "\u{a0}" code { (printable(found)) }
                }
            }
        }
    }
}

fn grades(results: &Results) -> Markup {
    html! {
        table {
            tr {
                th { "Student" } th { "Total" } th { "Late" }
                @for column in &results.exercises { th { (column.exercise) } }
            }
            @for student in &results.students {
                tr {
                    td { (link(student)) }
                    td { b { (number(student.total)) } }
                    td { @if student.late { "late" } }
                    @for mark in &student.exercises {
                        td class=(style(mark)) { (number(mark.points)) }
                    }
                }
            }
        }
    }
}

/// The commonest first.
fn tally<T: Ord>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let mut counts: Vec<(T, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

/// The first question of an exercise is a choice, so like answers are counted together.
fn answers(results: &Results, at: usize, nth: usize, question: &str) -> Markup {
    let answers = results.students.iter().filter_map(|student| {
        let mark = &student.exercises[at];
        let answer = mark.answers.get(nth).filter(|answer| !answer.is_empty())?;
        Some((student, (answer, mark.choice == Some(true))))
    });
    html! {
        details.question {
            summary { (asked(question)) " (" (answers.clone().count()) ")" }
            @if nth == 0 {
                table {
                    @for ((answer, is_right), count) in tally(answers.map(|(_, it)| it)) {
                        tr.pass[is_right] {
                            td { (count) }
                            td { (asked(&answer.replace('\n', " / "))) @if is_right { " (right)" } }
                        }
                    }
                }
            } @else {
                @for (student, (answer, _)) in answers { (link(student)) (quotation(answer)) }
            }
        }
    }
}
