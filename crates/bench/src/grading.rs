//! Times `make grade` on a class, against checking each student's answer by itself.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    checks::{check_after_edit, time_cargo_build},
    course_copy::{CourseCopy, run},
    figure::{Figure, median, repeated},
};

const STUDENTS: usize = 30;

pub fn measure(course: &CourseCopy) -> Result<Figure> {
    course.cluster_up()?;
    let mut checks = Vec::new();
    for name in CourseCopy::edited() {
        time_cargo_build(course, name)?;
        checks.push(median(repeated(|| Ok(check_after_edit(course, name)?.total_seconds))?));
    }

    let class = course.temp.path().join("class");
    for (student, name) in (0..STUDENTS).flat_map(|it| CourseCopy::edited().map(|name| (it, name)))
    {
        let folder = class.join(format!("student-{student}/exercises/{name}"));
        fs::create_dir_all(&folder)?;
        run(course.command("cp", &["-r", &format!("solutions/{name}/src")]).arg(&folder))?;
        fs::write(folder.join("src/main.rs"), course.new_answer(name)?)?;
    }
    let points = CourseCopy::edited().map(|name| format!("{name} = 1\n")).concat();
    fs::write(course.root.join("rubric.toml"), format!("[exercises]\n{points}"))?;
    let graded = course.make(&["grade", "SUBMISSIONS=../class", "RUBRIC=rubric.toml"])?;

    let results: Value =
        serde_json::from_slice(&fs::read(course.root.join("grades/results.json"))?)?;
    let students = results["students"].as_array().into_iter().flatten();
    let answers = students.flat_map(|it| it["exercises"].as_array().into_iter().flatten());
    let passed = answers.filter(|it| it["outcome"] == "passed").count();
    ensure!(passed == STUDENTS * checks.len(), "every answer is right, and only {passed} passed");

    let one_by_one = STUDENTS as f64 * checks.iter().sum::<f64>();
    let details = format!("checks of 1, 9 and 14 take {checks:.2?}");
    Ok(Figure::new("grade-class", 0.8, graded.seconds, one_by_one, details))
}
