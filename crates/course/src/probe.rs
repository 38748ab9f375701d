//! The program that a check runs, and how each sort is built.

use anyhow::Result;
use lab::Program;
use trace::Warning;

use crate::{
    Course, Exercise,
    builds::{self, Built},
    sources::Sources,
};

pub struct Build {
    /// The program, or the compiler's reasons for rejecting it.
    pub program: Result<Program, String>,
    pub warnings: Vec<Warning>,
}

/// Whose program to run.
#[derive(Clone, Copy)]
pub enum Probe<'a> {
    Learners,
    Starter,
    Solution,
    Command(&'a str),
}

impl<'a> Probe<'a> {
    /// The one that `--probe` and `--solution` ask for.
    pub fn choose(command: Option<&'a str>, solution: bool) -> Self {
        command.map_or(if solution { Self::Solution } else { Self::Learners }, Self::Command)
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Learners => "yours",
            Self::Starter => "starter",
            Self::Solution => "solution",
            Self::Command(_) => "command",
        }
    }

    /// For a program that ships with the course, its label on the stage and its sources.
    pub fn staged(
        &self,
        course: &Course,
        exercise: &Exercise,
    ) -> Result<Option<(String, Sources)>> {
        let sources = match self {
            Self::Learners | Self::Command(_) => return Ok(None),
            Self::Starter => Sources::read(&course.starter(exercise))?,
            Self::Solution => Sources::read(&course.solution(exercise)?)?,
        };
        Ok(Some((format!("{:02}-{}", exercise.number, self.label()), sources)))
    }

    pub async fn build(&self, course: &Course, exercise: &Exercise) -> Result<Build> {
        let (built, warnings) = match (self, self.staged(course, exercise)?) {
            (Self::Command(command), _) => {
                let program = Ok(Program::Shell((*command).to_owned()));
                return Ok(Build { program, warnings: Vec::new() });
            }
            (_, Some((label, sources))) => {
                (builds::staged(course, &label, &sources).await?, Vec::new())
            }
            (_, None) => builds::learners_crate(course, exercise).await?,
        };
        let program = match built {
            Built::Binary(path) => Ok(Program::Binary(path)),
            Built::Rejected(message) => Err(message),
        };
        Ok(Build { program, warnings })
    }
}
