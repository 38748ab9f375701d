//! The instructor's own marks. The grader makes this file once, and never writes to it again.

use std::{collections::HashMap, path::Path};

use anyhow::Result;
use course::Course;
use host::files::write;
use submissions::Submission;

use crate::{
    rubric::Rubric,
    settings::{Entry, File},
};

const TEMPLATE: &str = r#"# Your own marks. Edit this file and grade again, which runs nothing that has been run.
format = 1

# [students."ID"]    # as in the first column of grades.csv
# 9 = 0.5            # the points for one exercise, in place of the checker's
# extra = 2          # added to the total, as for written answers
# late = false
# total = 12         # in place of all the rest, and of the late penalty
# comment = "This is shown on the student's page."
"#;

#[derive(Clone, Default)]
pub struct Override {
    /// By exercise number.
    pub points: HashMap<u32, f64>,
    pub extra: f64,
    pub late: Option<bool>,
    pub total: Option<f64>,
    pub comment: String,
}

pub struct Overrides(HashMap<String, Override>);

impl Overrides {
    pub fn open(
        path: &Path,
        course: &Course,
        rubric: &Rubric,
        class: &[Submission],
    ) -> Result<Self> {
        if !path.exists() {
            write(path, TEMPLATE)?;
        }
        let mut all = HashMap::new();
        File::open(path)?.each(|top| {
            if top.word() != "students" {
                return Err(top.unknown("only tables such as [students.\"1001\"]"));
            }
            for entry in top.table()? {
                if !class.iter().any(|student| student.id == entry.key) {
                    return Err(entry.wrong(&format!("no submission has the id `{}`", entry.key)));
                }
                all.insert(entry.key.to_owned(), read(course, rubric, entry)?);
            }
            Ok(())
        })?;
        Ok(Self(all))
    }

    pub fn of(&self, id: &str) -> Override {
        self.0.get(id).cloned().unwrap_or_default()
    }
}

fn read(course: &Course, rubric: &Rubric, student: Entry) -> Result<Override> {
    let mut own = Override::default();
    for entry in student.table()? {
        match entry.word().as_str() {
            "extra" => own.extra = entry.number()?,
            "late" => own.late = Some(entry.yes_or_no()?),
            "total" => own.total = Some(entry.number_up_to(1e6)?),
            "comment" => own.comment = entry.text()?.to_owned(),
            _ => {
                let number = course.exercise(entry.key).map(|exercise| exercise.number).ok();
                let item = rubric.items.iter().find(|item| Some(item.exercise.number) == number);
                let known = "extra, late, total, comment, and the exercises of the rubric";
                let item = item.ok_or_else(|| entry.unknown(known))?;
                own.points
                    .insert(item.exercise.number, entry.number_up_to(item.points + item.choice)?);
            }
        }
    }
    Ok(own)
}
