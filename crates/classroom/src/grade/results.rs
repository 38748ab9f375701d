//! `results.json`, from which every other output is made. See `docs/formats.md`.

use serde::{Deserialize, Serialize};
use trace::{RequirementResult, Verdict};

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    pub most: f64,
    pub late_penalty: f64,
    pub exercises: Vec<Column>,
    pub students: Vec<Student>,
    /// What the totals are scaled to in the grade book.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: Option<f64>,
    /// A digest of the program that graded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grader: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
pub struct Column {
    pub exercise: u32,
    pub name: String,
    pub title: String,
    pub most: f64,
    pub seeds: Vec<u64>,
    /// The most points for questions 2 and 3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: [f64; 2],
}

#[derive(Clone, Serialize, Deserialize)]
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
    /// The id of their upload, if that is not their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upload: String,
    /// A sentence for each thing that looks like work, and was not used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unused: Vec<String>,
    /// A sentence for each thing that the instructor must decide before the total goes into a grade book.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_decide: Vec<String>,
    /// A sentence for each thing that was used, though it was not where it should be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remarks: Vec<String>,
    /// A sentence for each thing that the instructor has set, and their reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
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
    /// Something was not used, so the total may be too low. Or the instructor has something to decide.
    Review,
    /// A written answer is waiting for its mark.
    Unmarked,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub exercise: u32,
    pub outcome: Outcome,
    pub points: Option<f64>,
    pub overridden: bool,
    /// Whether the fixed-choice answer is right, if there is one.
    pub choice: Option<bool>,
    pub answers: Vec<String>,
    pub runs: Vec<Run>,
    /// A digest of the code that was handed in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: String,
    /// The part of the code's points that it has earned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share: Option<f64>,
    /// For questions 2 and 3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: [Option<Written>; 2],
    /// The questions that an earlier release read differently from the same notes. A written answer
    /// is listed while its mark is the one for that earlier reading.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reread: Vec<usize>,
}

/// The instructor's mark for one written answer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub points: f64,
    pub comment: String,
}

pub fn rounded(points: f64) -> f64 {
    // Adding zero turns a negative zero into a plain one.
    (points * 100.0).round() / 100.0 + 0.0
}

impl Results {
    pub fn open(file: &std::path::Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }

    /// A total as the grade book gets it.
    pub fn scaled(&self, total: f64) -> f64 {
        self.scale
            .filter(|_| self.most > 0.0)
            .map_or(total, |scale| rounded(total * scale / self.most))
    }

    /// What the grade book gets. A total that may still change waits for the instructor.
    pub fn final_grade(&self, student: &Student) -> Option<f64> {
        let is_final = |total: &f64| {
            student.to_decide.is_empty()
                && (student.status != Status::Review || *total >= self.most)
        };
        student.total.filter(is_final).map(|total| self.scaled(total))
    }

    pub fn is_penalised(&self, student: &Student) -> bool {
        student.late && self.late_penalty > 0.0 && student.status != Status::Overridden
    }

    /// Each question, such as `9.2`, that has answers which are waiting for a mark, and how many.
    pub fn unmarked(&self) -> Vec<(String, usize)> {
        let questions =
            self.exercises.iter().enumerate().flat_map(|column| [(column, 0), (column, 1)]);
        let count = |((at, column), nth): ((usize, &Column), usize)| {
            let waits = |mark: &&Mark| {
                mark.written[nth].is_none()
                    && !(mark.overridden && mark.points.is_some())
                    && mark.answers.get(nth + 1).is_some_and(|it| !it.is_empty())
            };
            let count = self.authors().map(|student| &student.exercises[at]).filter(waits).count();
            (column.written[nth] > 0.0 && count > 0)
                .then(|| (format!("{}.{}", column.exercise, nth + 2), count))
        };
        questions.filter_map(count).collect()
    }

    /// One student for each upload, since the members of a group share theirs.
    pub fn authors(&self) -> impl Iterator<Item = &Student> + Clone {
        let mut seen = std::collections::HashSet::new();
        self.students.iter().filter(move |student| seen.insert(student.author()))
    }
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
    pub promises: Vec<RequirementResult>,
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

    /// Whose answers these are: the group's name, or the student's id.
    pub fn author(&self) -> &str {
        if self.group.is_empty() { &self.id } else { &self.group }
    }

    /// The instructor's page about them, from the folder of results.
    pub fn page(&self) -> String {
        self.feedback.replacen("feedback/", "students/", 1)
    }

    /// Why the instructor should look at them.
    pub fn to_review(&self) -> Vec<String> {
        [&self.to_decide[..], &self.unused].concat()
    }

    /// The status, with its reason.
    pub fn standing(&self) -> String {
        let unscored = self.exercises.iter().filter(|mark| mark.points.is_none());
        let unscored: Vec<String> = unscored.map(|mark| mark.exercise.to_string()).collect();
        match self.status {
            Status::Graded => "graded".into(),
            Status::Overridden => "overridden".into(),
            Status::Pending => "pending".into(),
            Status::Review => format!("review: {}", self.to_review().join(" ")),
            Status::Unmarked => format!("unmarked: exercise {}", unscored.join(", ")),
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
