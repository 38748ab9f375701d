//! Formats a class's grades for other programs: as CSV, as JUnit XML, and as the JSON that the
//! grading service Gradescope reads.

use anyhow::Result;
use maud::{PreEscaped, html};
use serde_json::json;
use trace::text::printable;

use crate::{
    grade::results::{
        ExerciseOutcome, ExerciseResult, GradedExercise, Results, StudentResult, rounded,
    },
    sheet::{csv_of, safe_cell},
};

pub fn number(points: Option<f64>) -> String {
    points.map(|points| points.to_string()).unwrap_or_default()
}

pub fn csv(results: &Results) -> Result<String> {
    let exercises = results.exercises.iter().map(|graded| graded.name.as_str());
    let titles = ["id", "name"].into_iter().chain(exercises).chain(["late", "total", "status"]);
    let titles = titles.chain(results.scale.map(|_| "scaled")).map(str::to_owned).collect();
    let row = |student: &StudentResult| {
        let points = student.exercises.iter().map(|result| number(result.points));
        let late = if student.late { "yes" } else { "no" };
        let last = [late.to_owned(), number(student.total), safe_cell(&student.status_text())];
        let scaled =
            results.scale.map(|_| number(student.total.map(|total| results.scaled(total))));
        [safe_cell(&student.id), safe_cell(&student.name)]
            .into_iter()
            .chain(points)
            .chain(last)
            .chain(scaled)
            .collect()
    };
    csv_of([titles].into_iter().chain(results.students.iter().map(row)))
}

/// The JUnit element for an outcome. An `error` is the grader's problem, or needs the instructor.
fn element_for(outcome: ExerciseOutcome) -> Option<&'static str> {
    match outcome {
        ExerciseOutcome::Passed => None,
        ExerciseOutcome::Failed => Some("failure"),
        ExerciseOutcome::Untouched | ExerciseOutcome::Absent => Some("skipped"),
        ExerciseOutcome::Pending | ExerciseOutcome::Inconclusive | ExerciseOutcome::Unreadable => {
            Some("error")
        }
    }
}

/// The results as JUnit XML, with a suite for each student. This uses a template, because a JUnit
/// library would lengthen the build.
pub fn junit(results: &Results) -> String {
    let properties = |points, max_points: f64| {
        html! {
            properties {
                property name="points" value=(number(points)) {}
                property name="most" value=(max_points.to_string()) {}
            }
        }
    };
    let report = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="Cache and Effect" {
            @for student in &results.students {
                @let elements = || student.exercises.iter().map(|result| element_for(result.outcome));
                @let count = |name| elements().filter(|it| *it == Some(name)).count();
                "\n"
                testsuite name=(printable(&student.title())) tests=(student.exercises.len())
                    failures=(count("failure")) errors=(count("error")) skipped=(count("skipped")) {
                    (properties(student.total, results.max_points))
                    @for (result, graded) in student.exercises.iter().zip(&results.exercises) {
                        @let message = printable(&explanation(student, result));
                        "\n"
                        testcase classname=(printable(&student.id)) name=(graded.name) {
                            (properties(result.points, graded.max_points))
                            @match element_for(result.outcome) {
                                None => {}
                                Some("failure") => failure message=(message) {}
                                Some("skipped") => skipped message=(message) {}
                                Some(_) => error message=(message) {}
                            }
                        }
                    }
                }
            }
        }
    };
    report.into_string() + "\n"
}

fn explanation(student: &StudentResult, result: &ExerciseResult) -> String {
    let why = student.problem.as_ref().map(|problem| format!(" The reason: {problem}."));
    let override_note = result
        .overridden
        .then(|| format!(" The instructor has set the points. {}", student.reason));
    result.explanation() + &why.unwrap_or_default() + override_note.unwrap_or_default().trim_end()
}

/// The results as Gradescope's JSON. Gradescope cannot leave a score empty, so the output says when
/// a zero only means that there is no grade yet.
pub fn gradescope(results: &Results) -> String {
    let test = |student: &StudentResult, result: &ExerciseResult, graded: &GradedExercise| {
        let mut output = printable(&explanation(student, result));
        output.extend(result.command().map(|command| format!("\nTo repeat the run: {command}")));
        output.extend(
            result
                .points
                .is_none()
                .then_some("\nThis has NO GRADE yet. Submit again, or tell your instructor."),
        );
        json!({
            "name": graded.title,
            "number": graded.exercise.to_string(),
            "score": result.points.unwrap_or(0.0),
            "max_score": graded.max_points,
            "status": if result.outcome == ExerciseOutcome::Passed { "passed" } else { "failed" },
            "output": output,
            "output_format": "text",
            "visibility": "visible",
        })
    };
    let tests = results.students.iter().flat_map(|student| {
        student
            .exercises
            .iter()
            .zip(&results.exercises)
            .map(move |(result, graded)| test(student, result, graded))
    });
    let mut report = json!({ "tests": tests.collect::<Vec<_>>() });
    if let Some(student) = results.students.first() {
        let is_penalised = student.late && results.late_penalty > 0.0;
        let late = is_penalised
            .then(|| format!("It was late, so {}% has been taken off.", results.late_penalty));
        let notes =
            late.iter().chain(&student.unused).chain(&student.remarks).map(|it| printable(it));
        report["output"] = notes.collect::<Vec<_>>().join("\n").into();
        report["output_format"] = "text".into();
        // A top-level score replaces the sum of the tests' scores.
        if is_penalised || results.scale.is_some() {
            let earned: f64 = student.exercises.iter().filter_map(|result| result.points).sum();
            let late_factor = if is_penalised { 1.0 - results.late_penalty / 100.0 } else { 1.0 };
            report["score"] = results.scaled(rounded(earned * late_factor)).into();
        }
    }
    report.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::results::fixture;

    #[test]
    fn a_students_name_is_escaped() {
        let mut results = fixture();
        results.students[0].name = "=cmd(\"x\"),<a>&\u{1b}[0m\n".into();
        assert!(
            csv(&results).unwrap().contains("1001,\"'=cmd(\"\"x\"\"),<a>&\u{fffd}[0m\u{fffd}\",")
        );
        assert!(junit(&results).contains("name=\"=cmd(&quot;x&quot;),&lt;a&gt;&amp;\u{fffd}[0m"));
    }

    #[test]
    fn a_grader_failure_is_an_error_and_a_student_failure_is_a_failure() {
        let (results, mut totals) = (fixture(), Vec::new());
        for line in csv(&results).unwrap().lines().skip(1) {
            totals.push(line.split(",no,").nth(1).unwrap_or("late").to_owned());
        }
        assert_eq!(totals, ["1.5,graded", "late", ",inconclusive: exercise 1"]);
        assert!(junit(&results).contains("<failure message=\"missed-delete: "));
        assert!(junit(&results).contains(
            "\"\"></property><property name=\"most\" value=\"2\"></property></properties><error "
        ));
        assert_eq!(gradescope(&results).matches("NO GRADE").count(), 1);
    }
}
