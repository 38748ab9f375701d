//! Keeps the pages in a folder of results up to date, and what is made from them.

use std::path::Path;

use anyhow::Result;
use course::{Course, notes};
use editions::Tree;
use host::files::{entries, remove_folder, write};
use submissions::System;

use super::{
    class_page::Class,
    code::{self, Code},
    feedback,
    handed_in::HandIn,
    likeness,
    results::{Results, Student},
    upgrade,
};
use crate::packing::write_zip;

pub const MOODLE_ZIP: &str = "feedback-moodle.zip";

pub struct Pages<'a> {
    pub course: &'a Course,
    pub out: &'a Path,
    pub results: &'a Results,
    /// One for each of the results' students.
    pub uploads: Vec<Option<&'a HandIn>>,
    pub passed_over: &'a [String],
}

impl Pages<'_> {
    /// `groups` has each group as if it were one student, without what is set for its members alone.
    pub fn write(
        &self,
        groups: &[Student],
        earlier: Option<&Results>,
        before_the_upgrade: Option<&Results>,
    ) -> Result<()> {
        let Self { course, out, results, passed_over, .. } = *self;
        let exercises = results
            .exercises
            .iter()
            .map(|it| course.exercise(&it.name))
            .collect::<Result<Vec<_>>>()?;
        let questions =
            &exercises.iter().map(|it| notes::questions(course, it)).collect::<Result<Vec<_>>>()?;
        let nothing = submissions::Work::default();
        let work = |at: usize, number| {
            self.uploads[at].and_then(|it| it.work.get(&number)).unwrap_or(&nothing)
        };

        let mut for_moodle = Tree::default();
        for (at, student) in results.students.iter().enumerate() {
            let diff = |exercise: &&course::Exercise| {
                let work = work(at, exercise.number);
                let (start, deal) = code::start(course, exercise, work.report.as_ref())?;
                Ok(feedback::diff(&start, &work.sources, deal.as_deref()))
            };
            let (diffs, runs) = (
                exercises.iter().map(diff).collect::<Result<Vec<_>>>()?,
                feedback::runs(out, student)?,
            );
            let page = |student, code| feedback::page(results, student, questions, &runs, code);
            write(&out.join(student.page()), &page(student, Some(&diffs)))?;
            write(&out.join(&student.feedback), &page(student, None))?;
            // Moodle copies a team's file to each member. It cuts a name at its first underscore.
            if let Some(HandIn { id, name, .. }) =
                self.uploads[at].filter(|it| it.system == System::Moodle)
            {
                let whose = groups.iter().find(|it| it.id == student.group).unwrap_or(student);
                let name = name.replace(['_', '/', '\\'], " ");
                for_moodle.set_text(
                    format!("{name}_{id}_assignsubmission_file/feedback.html"),
                    page(whose, None),
                );
            }
        }
        match for_moodle.0.is_empty() {
            true => _ = std::fs::remove_file(out.join(MOODLE_ZIP)),
            false => write_zip(&out.join(MOODLE_ZIP), &for_moodle)?,
        }
        self.remove_old(earlier)?;

        remove_folder(&out.join("similarity"))?;
        let mut clusters = Vec::new();
        for (column, exercise) in exercises.iter().enumerate() {
            let is_author = |student: &Student| results.authors().any(|it| it.id == student.id);
            let authors =
                results.students.iter().enumerate().filter(|(_, student)| is_author(student));
            let theirs: Vec<(&Student, &Code, &[String])> = authors
                .map(|(at, it)| {
                    (it, &work(at, exercise.number).sources, &it.exercises[column].answers[..])
                })
                .collect();
            clusters.push(likeness::clusters(course, exercise, &theirs)?);
            if theirs.iter().any(|(_, code, _)| !code.is_empty()) {
                likeness::export(
                    course,
                    exercise,
                    &theirs,
                    &out.join("similarity").join(&exercise.name),
                )?;
            }
        }
        let upgraded =
            &before_the_upgrade.map(|before| upgrade::changes(before, results)).unwrap_or_default();
        let class =
            Class { course, results, questions, clusters: &clusters, passed_over, upgraded };
        write(&out.join("class.html"), &class.page())
    }

    /// A page from an earlier grading would be sent out with the others.
    fn remove_old(&self, earlier: Option<&Results>) -> Result<()> {
        for page in ["feedback", "students"]
            .iter()
            .flat_map(|it| entries(&self.out.join(it)).unwrap_or_default())
        {
            let is_it = |student: &Student| {
                [student.page(), student.feedback.clone()]
                    .iter()
                    .any(|it| self.out.join(it) == page)
            };
            let is_in = |results: &Results| results.students.iter().any(is_it);
            if earlier.is_some_and(is_in) && !is_in(self.results) {
                std::fs::remove_file(page)?;
            }
        }
        Ok(())
    }
}
