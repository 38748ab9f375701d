//! The results for other programs: CSV, JUnit XML, and Gradescope's JSON.

use anyhow::Result;
use maud::{PreEscaped, html};
use serde_json::json;
use trace::text::printable;

use super::results::{Column, Mark, Outcome, Results, Student, rounded};
use crate::sheet::{cell, csv_of};

pub fn number(points: Option<f64>) -> String {
    points.map(|points| points.to_string()).unwrap_or_default()
}

pub fn csv(results: &Results) -> Result<String> {
    let columns = results.exercises.iter().map(|column| column.name.as_str());
    let titles = ["id", "name"].into_iter().chain(columns).chain(["late", "total", "status"]);
    let titles = titles.chain(results.scale.map(|_| "scaled")).map(str::to_owned).collect();
    let row = |student: &Student| {
        let points = student.exercises.iter().map(|mark| number(mark.points));
        let late = if student.late { "yes" } else { "no" };
        let last = [late.to_owned(), number(student.total), cell(&student.standing())];
        let scaled =
            results.scale.map(|_| number(student.total.map(|total| results.scaled(total))));
        [cell(&student.id), cell(&student.name)]
            .into_iter()
            .chain(points)
            .chain(last)
            .chain(scaled)
            .collect()
    };
    csv_of([titles].into_iter().chain(results.students.iter().map(row)))
}

/// A `failure` is the student's, an `error` is ours or needs a person, and `skipped` was not attempted.
fn element_for(outcome: Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Passed => None,
        Outcome::Failed => Some("failure"),
        Outcome::Untouched | Outcome::Absent => Some("skipped"),
        Outcome::Pending | Outcome::Inconclusive | Outcome::Unreadable => Some("error"),
    }
}

/// It is a template, and not quick-junit, whose dependencies every learner's first build would wait
/// for: see `docs/architecture.md`.
pub fn junit(results: &Results) -> String {
    let properties = |points, most: f64| {
        html! {
            properties {
                property name="points" value=(number(points)) {}
                property name="most" value=(most.to_string()) {}
            }
        }
    };
    let report = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="Cache and Effect" {
            @for student in &results.students {
                @let elements = || student.exercises.iter().map(|mark| element_for(mark.outcome));
                @let count = |name| elements().filter(|it| *it == Some(name)).count();
                "\n"
                testsuite name=(printable(&student.title())) tests=(student.exercises.len())
                    failures=(count("failure")) errors=(count("error")) skipped=(count("skipped")) {
                    (properties(student.total, results.most))
                    @for (mark, column) in student.exercises.iter().zip(&results.exercises) {
                        @let message = printable(&explanation(student, mark));
                        "\n"
                        testcase classname=(printable(&student.id)) name=(column.name) {
                            (properties(mark.points, column.most))
                            @match element_for(mark.outcome) {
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

fn explanation(student: &Student, mark: &Mark) -> String {
    let why = student.problem.as_ref().map(|problem| format!(" The reason: {problem}."));
    let set =
        mark.overridden.then(|| format!(" The instructor has set the points. {}", student.reason));
    mark.explanation() + &why.unwrap_or_default() + set.unwrap_or_default().trim_end()
}

/// Gradescope has no way to give no score, so the output says when a zero is not the student's.
pub fn gradescope(results: &Results) -> String {
    let test = |student: &Student, mark: &Mark, column: &Column| {
        let mut output = printable(&explanation(student, mark));
        output.extend(mark.command().map(|command| format!("\nTo repeat the run: {command}")));
        output.extend(
            mark.points
                .is_none()
                .then_some("\nThis has NO GRADE yet. Submit again, or tell your instructor."),
        );
        json!({
            "name": column.title,
            "number": column.exercise.to_string(),
            "score": mark.points.unwrap_or(0.0),
            "max_score": column.most,
            "status": if mark.outcome == Outcome::Passed { "passed" } else { "failed" },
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
            .map(move |(mark, column)| test(student, mark, column))
    });
    let mut whole = json!({ "tests": tests.collect::<Vec<_>>() });
    if let Some(student) = results.students.first() {
        let is_penalised = student.late && results.late_penalty > 0.0;
        let late = is_penalised
            .then(|| format!("It was late, so {}% has been taken off.", results.late_penalty));
        let said =
            late.iter().chain(&student.unused).chain(&student.remarks).map(|it| printable(it));
        whole["output"] = said.collect::<Vec<_>>().join("\n").into();
        whole["output_format"] = "text".into();
        // It takes the place of the tests' sum.
        if is_penalised || results.scale.is_some() {
            let earned: f64 = student.exercises.iter().filter_map(|mark| mark.points).sum();
            let kept = if is_penalised { 1.0 - results.late_penalty / 100.0 } else { 1.0 };
            whole["score"] = results.scaled(rounded(earned * kept)).into();
        }
    }
    whole.to_string()
}

#[cfg(test)]
mod tests {
    use super::{super::results::fixture, *};

    #[test]
    fn a_students_words_stay_text() {
        let mut results = fixture();
        results.students[0].name = "=cmd(\"x\"),<a>&\u{1b}[0m\n".into();
        assert!(
            csv(&results).unwrap().contains("1001,\"'=cmd(\"\"x\"\"),<a>&\u{fffd}[0m\u{fffd}\",")
        );
        assert!(junit(&results).contains("name=\"=cmd(&quot;x&quot;),&lt;a&gt;&amp;\u{fffd}[0m"));
    }

    #[test]
    fn our_failure_is_an_error_with_no_points_and_theirs_a_failure() {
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
