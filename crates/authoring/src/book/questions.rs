//! Renders a chapter's questions as form fields, inside Markdown.
//!
//! The style sheet shows a choice's explanation once it is selected, so they work with no script.
//! `theme/workbook.js` keeps the answers in the browser, under the names of the fields. Those are
//! `NN-prediction`, `NN-1` to `NN-3`, and `NN-2-0` and so on for the key points of a question.

use anyhow::{Context, Result};
use course::{
    AnswerChoice, Course, Exercise, MultipleChoice,
    questions::{Questions, Written},
};

use super::markdown::fold;

pub fn prediction(exercise: &Exercise) -> Result<String> {
    let prediction = exercise.config.prediction.as_ref();
    let prediction = prediction.with_context(|| format!("{} has no prediction", exercise.name))?;
    Ok(multiple_choice(&format!("{:02}-prediction", exercise.number), "Prediction", prediction))
}

pub fn of_notes(course: &Course, exercise: &Exercise) -> Result<String> {
    let Questions { first, written } = Questions::of(course, exercise)?;
    let name = |number: usize| format!("{:02}-{number}", exercise.number);
    let mut out = format!(
        "Answer here, or in `{}/notes.md`. Only that file counts for `make progress` and for an \
         instructor.\n\n{}",
        exercise.path(),
        multiple_choice(&name(1), "Question 1", &first),
    );
    for (number, question) in (2..).zip(&written) {
        out += &free_text(&name(number), number, question);
    }
    Ok(out)
}

fn multiple_choice(name: &str, label: &str, asked: &MultipleChoice) -> String {
    let mut out = format!(
        "<div class=\"question\" role=\"radiogroup\" aria-label=\"{label}\" aria-live=\"polite\">\n\n{}\n\n",
        bold(&asked.question)
    );
    for (index, AnswerChoice { text, right, explanation }) in asked.choices.iter().enumerate() {
        out += &format!(
            "<label><input type=\"radio\" name=\"{name}\" value=\"{index}\"> <span>{text}</span></label>\n"
        );
        if !explanation.is_empty() {
            let (class, verdict) = if *right { ("right", "Right") } else { ("wrong", "No") };
            out +=
                &format!("<span class=\"feedback {class}\">**{verdict}.** {explanation}</span>\n");
        }
        out += "\n";
    }
    out + "</div>\n\n"
}

fn free_text(name: &str, number: usize, asked: &Written) -> String {
    let point = |(index, point)| {
        format!(
            "<label><input type=\"checkbox\" name=\"{name}-{index}\"> <span>{point}</span></label>\n\n"
        )
    };
    let points: String = asked.key_points.iter().enumerate().map(point).collect();
    let summary = "Answer first, then tick the key points that you made";
    format!(
        "<div class=\"question\">\n\n{}\n\n\
         <textarea name=\"{name}\" rows=\"3\" aria-label=\"Your answer to question {number}\"></textarea>\n\n{}</div>\n\n",
        bold(&asked.question),
        if points.is_empty() { String::new() } else { fold(summary, &points) },
    )
}

fn bold(text: &str) -> String {
    format!("<strong>{}</strong>", text.trim())
}
