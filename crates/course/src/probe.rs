//! Chooses and builds the probe, the program under test that a check of an exercise runs against
//! the cluster.

use std::path::PathBuf;

use anyhow::Result;
use lab::Program;
use trace::Warning;

use crate::{
    Course, Exercise,
    builds::{self, BuildOutcome},
    sources::Sources,
};

pub struct Build {
    /// The program, or the compiler's error output.
    pub program: Result<Program, String>,
    pub warnings: Vec<Warning>,
}

/// Which program to check.
#[derive(Clone, Copy)]
pub enum Probe<'a> {
    /// The learner's own crate.
    Learner,
    /// The unedited code that the exercise begins with.
    Starter,
    Solution,
    /// A shell command, for a probe in another language.
    Command(&'a str),
}

impl<'a> Probe<'a> {
    /// The probe that the options `--probe` and `--solution` select.
    pub fn from_options(command: Option<&'a str>, solution: bool) -> Self {
        command.map_or(if solution { Self::Solution } else { Self::Learner }, Self::Command)
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Learner => "yours",
            Self::Starter => "starter",
            Self::Solution => "solution",
            Self::Command(_) => "command",
        }
    }

    pub async fn build(&self, course: &Course, exercise: &Exercise) -> Result<Build> {
        let build_cached = async |folder: PathBuf| {
            let label = format!("{:02}-{}", exercise.number, self.label());
            builds::build_cached(course, &label, &Sources::read(&folder)?).await
        };
        let (built, warnings) = match self {
            Self::Command(command) => {
                let program = Ok(Program::Shell((*command).to_owned()));
                return Ok(Build { program, warnings: Vec::new() });
            }
            Self::Starter => (build_cached(course.starter(exercise)).await?, Vec::new()),
            Self::Solution => (build_cached(course.solution(exercise)?).await?, Vec::new()),
            Self::Learner => builds::build_learner_crate(course, exercise).await?,
        };
        let program = match built {
            BuildOutcome::Binary(path) => Ok(Program::Binary(path)),
            BuildOutcome::CompileError(message) => Err(message),
        };
        Ok(Build { program, warnings })
    }
}
