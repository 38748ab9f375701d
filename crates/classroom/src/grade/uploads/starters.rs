//! Tells a student's work from the starter, which is the unedited code and notes of an exercise.

use std::collections::BTreeMap;

use anyhow::Result;
use course::{Course, Exercise, notes};

use super::code::{Code, significant_lines};

pub struct Starters<'a> {
    pub course: &'a Course,
    /// The code of each exercise's starter, by the exercise's number.
    pub code: BTreeMap<u32, Code>,
}

impl<'a> Starters<'a> {
    pub fn read(course: &'a Course) -> Result<Self> {
        let read = |it: &Exercise| Ok((it.number, course.starter_sources(it)?.code()));
        Ok(Self { course, code: course.exercises.iter().map(read).collect::<Result<_>>()? })
    }

    /// Whether `code` differs from the starter in more than comments and spacing.
    pub fn is_edited(&self, exercise: &Exercise, code: &Code) -> bool {
        let starter = &self.code[&exercise.number];
        !code.is_empty() && significant_lines(code) != significant_lines(starter)
    }

    /// Whether the student has written anything in `notes`. Notes that do not parse count as
    /// written.
    pub fn has_answers(&self, exercise: &Exercise, notes: Option<&String>) -> bool {
        notes.is_some_and(|text| match notes::parse_answers(self.course, exercise, text) {
            Ok(parsed) => parsed.unanswered.len() < 3 || parsed.unrecognised.is_some(),
            Err(_) => true,
        })
    }
}
