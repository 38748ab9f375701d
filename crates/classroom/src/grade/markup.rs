//! The pieces that a student's page and the class's have in common.

use maud::{Markup, html};
use trace::text::printable;

use super::results::{Column, Mark, Outcome};

pub fn quotation(words: &str) -> Markup {
    html! {
        blockquote {
            @for (nth, paragraph) in words.split("\n\n").enumerate() {
                @if nth > 0 { br; }
                (printable(&paragraph.trim().replace('\n', " ")))
            }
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
