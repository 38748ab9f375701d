//! The three questions of an exercise's `notes.md`, as the book asks them.
//!
//! The answers come from the solution's `notes.md`. A copy of the course that hides the answers has
//! the same questions, with no right choice, explanation or key point.

use anyhow::{Context, Result};

use crate::{AnswerChoice, Course, Exercise, MultipleChoice, notes, report::single_spaced};

/// A question that the learner answers in their own words.
pub struct Written {
    pub question: String,
    /// What a good answer says.
    pub key_points: Vec<String>,
}

pub struct Questions {
    pub first: MultipleChoice,
    pub written: Vec<Written>,
}

impl Questions {
    /// The questions of the exercise's notes.
    pub fn of(course: &Course, exercise: &Exercise) -> Result<Self> {
        let text = match notes::answer_key(course, exercise)? {
            Some(key) => key,
            None => notes::blank(course, exercise)?,
        };
        Self::parse(&text).with_context(|| format!("{} has no questions", exercise.name))
    }

    fn parse(notes: &str) -> Option<Self> {
        let mut sections = notes.split("\n## ").skip(1).filter_map(|it| it.split_once('\n'));
        let (question, body) = sections.next()?;
        let first = MultipleChoice { question: question.to_owned(), choices: choices(body) };
        let written = sections.map(|(question, body)| Written {
            question: question.to_owned(),
            key_points: body.split("\n- ").skip(1).map(single_spaced).collect(),
        });
        Some(Self { first, written: written.collect() })
    }
}

/// Parses a task list. A quotation under a choice explains it, and the paragraph after the list
/// explains the ticked one.
fn choices(body: &str) -> Vec<AnswerChoice> {
    let body = format!("\n{}", body.trim());
    let (list, reason) = body.split_once("\n\n").unwrap_or((&body, ""));
    let choice = |item: &str| {
        let (tick, rest) = item.split_once("] ")?;
        let (text, why_wrong) = rest.split_once("\n  > ").unwrap_or((rest, ""));
        let right = tick == "x";
        let explanation = single_spaced(if right { reason } else { why_wrong });
        Some(AnswerChoice { text: text.to_owned(), right, explanation })
    };
    list.split("\n- [").filter_map(choice).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(notes: &str) -> (Vec<(String, bool, String)>, Vec<String>) {
        let Questions { first, mut written } = Questions::parse(notes).unwrap();
        let choices = first.choices.into_iter().map(|it| (it.text, it.right, it.explanation));
        (choices.collect(), written.remove(0).key_points)
    }

    #[test]
    fn an_answer_key_explains_each_choice_and_lists_key_points() {
        let (choices, points) = summary(
            "# 1. A\n\n## 1. Which?\n\n- [ ] Red.\n  > Too warm.\n- [x] Green.\n\nIt is\ngrass.\n\n\
             ## 2. Why?\n\n- Sun and\n  rain.\n- Soil.\n",
        );
        assert_eq!(choices[0], ("Red.".into(), false, "Too warm.".into()));
        assert_eq!(choices[1], ("Green.".into(), true, "It is grass.".into()));
        assert_eq!(points, ["Sun and rain.", "Soil."]);
    }

    #[test]
    fn unanswered_notes_have_only_the_choices() {
        let (choices, points) = summary(
            "# 1. A\n\n## 1. Which?\n\n- [ ] Red.\n\n<!-- Tick one: [x] -->\n\n\
             ## 2. Why?\n\n<!-- Your answer. -->\n",
        );
        assert_eq!((choices, points), (vec![("Red.".into(), false, String::new())], vec![]));
    }
}
