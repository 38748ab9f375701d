//! The types of `results.json`, which has every student's grade. All other outputs of the grader
//! are made from it. `docs/formats.md` describes the format.
//!
//! An exercise is graded on its code and on three questions: question 1 is multiple choice, and the
//! instructor marks (scores) the written answers to 2 and 3. An override is the instructor's change
//! to a computed grade.

use serde::{Deserialize, Serialize};
use trace::{RequirementResult, Verdict};

pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// The highest possible total.
    #[serde(rename = "most")]
    pub max_points: f64,
    /// The percentage that is taken off a late student's total.
    pub late_penalty: f64,
    pub exercises: Vec<GradedExercise>,
    pub students: Vec<StudentResult>,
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

/// One exercise of the rubric.
#[derive(Serialize, Deserialize)]
pub struct GradedExercise {
    pub exercise: u32,
    pub name: String,
    pub title: String,
    #[serde(rename = "most")]
    pub max_points: f64,
    /// The random seeds with which the code is checked. It must pass with each.
    pub seeds: Vec<u64>,
    /// The maximum points for the written answers to questions 2 and 3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: [f64; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StudentResult {
    pub id: String,
    pub name: String,
    pub late: bool,
    pub status: Status,
    /// Why the student's upload could not be read.
    pub problem: Option<String>,
    /// `None` while the student has no grade.
    pub total: Option<f64>,
    /// Points that the instructor has added to the total.
    pub extra: f64,
    pub comment: String,
    /// The path of the student's feedback page, relative to the results folder.
    pub feedback: String,
    /// In the order of [`Results::exercises`].
    pub exercises: Vec<ExerciseResult>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: String,
    /// The id of the student's upload, if it differs from the student's id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upload: String,
    /// A sentence for each part of the upload that looks like work, and was not graded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unused: Vec<String>,
    /// A sentence for each thing that the instructor must decide before the total goes into a grade
    /// book.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_decide: Vec<String>,
    /// A sentence for the student about each irregularity, such as a misplaced file that was
    /// graded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remarks: Vec<String>,
    /// A sentence for each of the instructor's overrides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Vec<String>,
    /// The instructor's reason for the overrides.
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
    /// Part of the upload was not graded, so the total may be too low, or the instructor has
    /// something to decide.
    Review,
    /// A written answer is waiting for its mark.
    Unmarked,
}

/// One student's result for one exercise.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExerciseResult {
    pub exercise: u32,
    pub outcome: ExerciseOutcome,
    pub points: Option<f64>,
    pub overridden: bool,
    /// Whether the answer to question 1, which is multiple choice, is right. `None` if there is no
    /// answer.
    pub choice: Option<bool>,
    pub answers: Vec<String>,
    pub runs: Vec<Run>,
    /// A digest of the code that was handed in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: String,
    /// The fraction of the points for the code that the student got.
    #[serde(default, skip_serializing_if = "is_default")]
    pub share: Option<f64>,
    /// The instructor's marks for questions 2 and 3.
    #[serde(default, skip_serializing_if = "is_default")]
    pub written: [Option<WrittenMark>; 2],
    /// The numbers of the questions whose answers an earlier release parsed differently. A written
    /// answer stays listed until it is marked again.
    #[serde(rename = "reread", default, skip_serializing_if = "is_default")]
    pub reparsed: Vec<usize>,
}

/// The instructor's mark for one written answer.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WrittenMark {
    pub points: f64,
    pub comment: String,
}

/// Rounds to two decimal places.
pub fn rounded(points: f64) -> f64 {
    // Adding zero turns a negative zero into a plain one.
    (points * 100.0).round() / 100.0 + 0.0
}

impl Results {
    /// The results in the results folder `folder`.
    pub fn in_folder(folder: &std::path::Path) -> Option<Self> {
        Self::open(&folder.join("results.json"))
    }

    pub fn exercise_numbers(&self) -> Vec<u32> {
        self.exercises.iter().map(|it| it.exercise).collect()
    }

    /// `None` if the file is missing or damaged. Grading writes it again from the saved runs.
    pub fn open(file: &std::path::Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }

    /// A total as the grade book gets it.
    pub fn scaled(&self, total: f64) -> f64 {
        self.scale
            .filter(|_| self.max_points > 0.0)
            .map_or(total, |scale| rounded(total * scale / self.max_points))
    }

    /// The grade to write into the grade book. `None` while the total may still change.
    pub fn final_grade(&self, student: &StudentResult) -> Option<f64> {
        let is_final = |total: &f64| {
            student.to_decide.is_empty()
                && (student.status != Status::Review || *total >= self.max_points)
        };
        student.total.filter(is_final).map(|total| self.scaled(total))
    }

    pub fn is_penalised(&self, student: &StudentResult) -> bool {
        student.late && self.late_penalty > 0.0 && student.status != Status::Overridden
    }

    /// Each question, such as `9.2` for question 2 of exercise 9, that has answers which are
    /// waiting for a mark, and how many.
    pub fn unmarked(&self) -> Vec<(String, usize)> {
        let questions =
            self.exercises.iter().enumerate().flat_map(|graded| [(graded, 0), (graded, 1)]);
        let count = |((index, graded), nth): ((usize, &GradedExercise), usize)| {
            let is_unmarked = |result: &&ExerciseResult| {
                result.written[nth].is_none()
                    && !(result.overridden && result.points.is_some())
                    && result.answers.get(nth + 1).is_some_and(|it| !it.is_empty())
            };
            let count = self
                .one_per_upload()
                .map(|student| &student.exercises[index])
                .filter(is_unmarked)
                .count();
            (graded.written[nth] > 0.0 && count > 0)
                .then(|| (format!("{}.{}", graded.exercise, nth + 2), count))
        };
        questions.filter_map(count).collect()
    }

    /// One student for each upload. The members of a group share an upload.
    pub fn one_per_upload(&self) -> impl Iterator<Item = &StudentResult> + Clone {
        let mut seen = std::collections::HashSet::new();
        self.students.iter().filter(move |student| seen.insert(student.author()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExerciseOutcome {
    Passed,
    Failed,
    /// The code is the exercise's unedited starting code.
    Untouched,
    /// No code was submitted.
    Absent,
    Pending,
    Inconclusive,
    Unreadable,
}

/// A summary of one check of a student's code, with one random seed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub seed: u64,
    pub verdict: Verdict,
    /// The path of the run's full record, relative to the results folder.
    pub trace: String,
    /// What went wrong.
    pub findings: Vec<FindingSummary>,
    /// The separately scored requirements, in an exercise that has them.
    #[serde(rename = "promises")]
    pub requirements: Vec<RequirementResult>,
    /// How far the run got: the number of the scene (step of the check) with the first finding, or
    /// else of the last scene. Counted from 1.
    pub scene: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FindingSummary {
    pub code: String,
    pub message: String,
}

impl StudentResult {
    pub fn title(&self) -> String {
        if self.name == self.id { self.id.clone() } else { format!("{} ({})", self.name, self.id) }
    }

    /// Whose answers these are: the group's name, or the student's id.
    pub fn author(&self) -> &str {
        if self.group.is_empty() { &self.id } else { &self.group }
    }

    /// The path of the instructor's page about the student, relative to the results folder.
    pub fn page(&self) -> String {
        self.feedback.replacen("feedback/", "students/", 1)
    }

    /// Why the instructor should look at this student's work.
    pub fn review_reasons(&self) -> Vec<String> {
        [&self.to_decide[..], &self.unused].concat()
    }

    /// The status, with its reason.
    pub fn status_text(&self) -> String {
        let unscored = self.exercises.iter().filter(|result| result.points.is_none());
        let unscored = course::report::comma_separated(unscored.map(|result| result.exercise));
        let reason = match self.status {
            Status::Graded | Status::Overridden | Status::Pending => {
                return self.status.name().into();
            }
            Status::Review => self.review_reasons().join(" "),
            Status::Unmarked | Status::Inconclusive => format!("exercise {unscored}"),
            Status::Unreadable => self.problem.clone().unwrap_or_default(),
        };
        format!("{}: {reason}", self.status.name())
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Graded => "graded",
            Self::Overridden => "overridden",
            Self::Pending => "pending",
            Self::Inconclusive => "inconclusive",
            Self::Unreadable => "unreadable",
            Self::Review => "review",
            Self::Unmarked => "unmarked",
        }
    }
}

impl ExerciseResult {
    /// The run that best explains the result.
    pub fn representative_run(&self) -> Option<&Run> {
        let with = |verdict| self.runs.iter().find(|run| run.verdict == verdict);
        with(Verdict::Inconclusive).or(with(Verdict::Fail)).or(self.runs.first())
    }

    pub fn finding(&self) -> Option<&FindingSummary> {
        self.representative_run()?.findings.first()
    }

    /// One sentence for the student.
    pub fn explanation(&self) -> String {
        match (self.outcome, self.finding()) {
            (ExerciseOutcome::Failed, Some(FindingSummary { code, message })) => {
                format!("{code}: {message}")
            }
            (ExerciseOutcome::Failed, None) => "It failed.".into(),
            (ExerciseOutcome::Passed, _) => "It passed on every seed.".into(),
            (ExerciseOutcome::Untouched, _) => "The code is the starter's.".into(),
            (ExerciseOutcome::Absent, _) => "No code for it was handed in.".into(),
            (ExerciseOutcome::Pending, _) => "It has not been run yet.".into(),
            (ExerciseOutcome::Inconclusive, _) => {
                "The grader could not reach a verdict. That is not held against you.".into()
            }
            (ExerciseOutcome::Unreadable, _) => "The submission could not be read.".into(),
        }
    }

    pub fn command(&self) -> Option<String> {
        Some(format!(
            "make check-exercise {} SEED={}",
            self.exercise,
            self.representative_run()?.seed
        ))
    }
}

#[cfg(test)]
pub fn fixture() -> Results {
    serde_json::from_str(include_str!("../../../workbook/tests/fixtures/results-1.json")).unwrap()
}

#[cfg(test)]
mod tests {
    #[test]
    fn format_1_is_read_and_written_back_unchanged() {
        let stored = include_str!("../../../workbook/tests/fixtures/results-1.json");
        let stored: serde_json::Value = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(super::fixture()).unwrap(), stored);
    }
}
