//! The pieces that a student's page and the class's have in common.

use maud::{Markup, html};
use trace::text::printable;

use super::results::{Column, Mark, Outcome, Student, Written};

/// Somebody's words. What is fenced or indented keeps its shape.
pub fn quotation(words: &str) -> Markup {
    let (mut blocks, mut is_fenced) = (Vec::<(bool, String)>::new(), false);
    for line in words.lines().map(|line| printable(&line.replace('\t', "    "))) {
        let is_fence = line.trim_start().starts_with("```") && line.matches("```").count() == 1;
        is_fenced ^= is_fence;
        let is_code = is_fenced || line.starts_with("    ");
        match blocks.last_mut() {
            _ if is_fence || (line.is_empty() && !is_fenced) => {
                blocks.push((is_fenced, String::new()))
            }
            Some((was_code, text)) if *was_code == is_code => *text += &(line + "\n"),
            _ => blocks.push((is_code, line + "\n")),
        }
    }
    html! {
        blockquote {
            @for (is_code, text) in blocks.iter().filter(|(_, text)| !text.trim().is_empty()) {
                @if *is_code { pre { (text.trim_end()) } } @else { p.words { (text.trim_end()) } }
            }
        }
    }
}

/// Points, with a sign and the reason if the instructor has set them.
pub fn points(text: &str, is_set: bool, student: &Student) -> Markup {
    html! { @if is_set { span.set title=(printable(&student.reason)) { (text) "*" } } @else { (text) } }
}

/// What the instructor has set, and why.
pub fn overrides(student: &Student) -> Markup {
    let reason = if student.reason.is_empty() { "none is given." } else { &student.reason };
    html! { (student.overrides.join(" ")) " The reason: " (printable(&reason.replace('\n', " "))) }
}

pub fn sentences(all: &[String]) -> Markup {
    html! { ul { @for sentence in all { li { (printable(sentence)) } } } }
}

pub fn written_mark(mark: Option<&Written>, most: f64) -> Markup {
    html! {
        @match mark {
            Some(Written { points, comment }) => p.mark { b { (points) " of " (most) "." } " " (printable(&comment.replace('\n', " "))) },
            None => @if most > 0.0 { p.mark.inconclusive { "Not marked yet." } },
        }
    }
}

/// A question, with its Markdown code spans as code.
pub fn asked(question: &str) -> Markup {
    html! {
        @for (nth, part) in question.split('`').map(printable).enumerate() {
            @if nth % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn heading(column: &Column) -> String {
    printable(&format!("{}. {}", column.exercise, column.title))
}

pub fn style(mark: &Mark) -> &'static str {
    match mark.outcome {
        Outcome::Passed => "pass",
        Outcome::Failed => "fail",
        Outcome::Untouched | Outcome::Absent => "",
        Outcome::Pending | Outcome::Inconclusive | Outcome::Unreadable => "inconclusive",
    }
}
