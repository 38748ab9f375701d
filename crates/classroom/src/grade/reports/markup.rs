//! Pieces of HTML that the grader's pages about a student and about the class share.

use maud::{Markup, html};
use trace::text::printable;

use crate::grade::results::{
    ExerciseOutcome, ExerciseResult, GradedExercise, StudentResult, WrittenMark,
};

/// Quotes an answer or a comment. Fenced or indented code keeps its layout.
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

/// Points, with an asterisk and the reason if the instructor has overridden them.
pub fn points(text: &str, is_overridden: bool, student: &StudentResult) -> Markup {
    html! { @if is_overridden { span.set title=(printable(&student.reason)) { (text) "*" } } @else { (text) } }
}

/// What the instructor has overridden, and why.
pub fn overrides_note(student: &StudentResult) -> Markup {
    let reason = if student.reason.is_empty() { "none is given." } else { &student.reason };
    html! { (student.overrides.join(" ")) " The reason: " (printable(&reason.replace('\n', " "))) }
}

pub fn sentences(all: &[String]) -> Markup {
    html! { ul { @for sentence in all { li { (printable(sentence)) } } } }
}

/// The instructor's points and comment for a written answer, or a note that they are still due.
pub fn written_mark(mark: Option<&WrittenMark>, max_points: f64) -> Markup {
    html! {
        @match mark {
            Some(WrittenMark { points, comment }) => p.mark { b { (points) " of " (max_points) "." } " " (printable(&comment.replace('\n', " "))) },
            None => @if max_points > 0.0 { p.mark.inconclusive { "Not marked yet." } },
        }
    }
}

/// A question, with its Markdown code spans as code.
pub fn inline_code_spans(question: &str) -> Markup {
    html! {
        @for (nth, part) in question.split('`').map(printable).enumerate() {
            @if nth % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn heading(graded: &GradedExercise) -> String {
    printable(&format!("{}. {}", graded.exercise, graded.title))
}

pub fn css_class(result: &ExerciseResult) -> &'static str {
    match result.outcome {
        ExerciseOutcome::Passed => "pass",
        ExerciseOutcome::Failed => "fail",
        ExerciseOutcome::Untouched | ExerciseOutcome::Absent => "",
        ExerciseOutcome::Pending | ExerciseOutcome::Inconclusive | ExerciseOutcome::Unreadable => {
            "inconclusive"
        }
    }
}
