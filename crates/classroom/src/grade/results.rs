//! `results.json`, from which every other output is made. See `docs/formats.md`.

use serde::{Deserialize, Serialize};
use trace::{Promise, Verdict};

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub most: f64,
    pub late_penalty: f64,
    pub exercises: Vec<Column>,
    pub students: Vec<Student>,
}

#[derive(Serialize, Deserialize)]
pub struct Column {
    pub exercise: u32,
    pub name: String,
    pub title: String,
    pub most: f64,
    pub seeds: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Student {
    pub id: String,
    pub name: String,
    pub late: bool,
    pub status: Status,
    pub problem: Option<String>,
    pub total: Option<f64>,
    pub extra: f64,
    pub comment: String,
    /// From the folder of results.
    pub feedback: String,
    /// In the order of [`Results::exercises`].
    pub exercises: Vec<Mark>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Graded,
    /// The instructor has set the total.
    Overridden,
    Pending,
    Inconclusive,
    Unreadable,
}

#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub exercise: u32,
    pub outcome: Outcome,
    pub points: Option<f64>,
    pub overridden: bool,
    /// Whether the fixed-choice answer is right, if there is one.
    pub choice: Option<bool>,
    pub answers: Vec<String>,
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Untouched,
    Absent,
    Pending,
    Inconclusive,
    Unreadable,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub seed: u64,
    pub verdict: Verdict,
    /// From the folder of results.
    pub trace: String,
    pub findings: Vec<Found>,
    pub promises: Vec<Promise>,
    /// The scene of the first finding, or else the last, counting from 1.
    pub scene: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub code: String,
    pub message: String,
}

impl Student {
    pub fn title(&self) -> String {
        if self.name == self.id { self.id.clone() } else { format!("{} ({})", self.name, self.id) }
    }

    /// The status, with its reason.
    pub fn standing(&self) -> String {
        let unscored = self.exercises.iter().filter(|mark| mark.points.is_none());
        let unscored: Vec<String> = unscored.map(|mark| mark.exercise.to_string()).collect();
        match self.status {
            Status::Graded => "graded".into(),
            Status::Overridden => "overridden".into(),
            Status::Pending => "pending".into(),
            Status::Inconclusive => format!("inconclusive: exercise {}", unscored.join(", ")),
            Status::Unreadable => {
                format!("unreadable: {}", self.problem.as_deref().unwrap_or_default())
            }
        }
    }
}

impl Mark {
    /// The run that best explains the mark.
    pub fn telling_run(&self) -> Option<&Run> {
        let with = |verdict| self.runs.iter().find(|run| run.verdict == verdict);
        with(Verdict::Inconclusive).or(with(Verdict::Fail)).or(self.runs.first())
    }

    pub fn finding(&self) -> Option<&Found> {
        self.telling_run()?.findings.first()
    }

    /// One sentence for the student.
    pub fn explanation(&self) -> String {
        match (self.outcome, self.finding()) {
            (Outcome::Failed, Some(Found { code, message })) => format!("{code}: {message}"),
            (Outcome::Failed, None) => "It failed.".into(),
            (Outcome::Passed, _) => "It passed on every seed.".into(),
            (Outcome::Untouched, _) => "The code is the starter's.".into(),
            (Outcome::Absent, _) => "No code for it was handed in.".into(),
            (Outcome::Pending, _) => "It has not been run yet.".into(),
            (Outcome::Inconclusive, _) => {
                "The grader could not reach a verdict. That is not held against you.".into()
            }
            (Outcome::Unreadable, _) => "The submission could not be read.".into(),
        }
    }

    pub fn command(&self) -> Option<String> {
        Some(format!("make check-exercise {} SEED={}", self.exercise, self.telling_run()?.seed))
    }
}

#[cfg(test)]
pub fn fixture() -> Results {
    serde_json::from_str(include_str!("../../../workbook/tests/fixtures/results-1.json")).unwrap()
}

#[cfg(test)]
mod tests {
    #[test]
    fn format_1_results_open_whole() {
        let stored = include_str!("../../../workbook/tests/fixtures/results-1.json");
        let stored: serde_json::Value = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(super::fixture()).unwrap(), stored);
    }
}
