//! Keeps the pages in a folder of results up to date, and what is made from them.

use anyhow::Result;
use course::{Course, notes};
use editions::Tree;
use submissions::System;

use super::{
    class_page::Class,
    code::{self, Code},
    feedback,
    handed_in::HandIn,
    likeness,
    outputs::{MOODLE_ZIP, Outputs},
    results::{Results, Student},
    upgrade,
};
use crate::packing::zip_of;

pub struct Pages<'a> {
    pub course: &'a Course,
    pub outputs: &'a Outputs,
    pub results: &'a Results,
    /// One for each of the results' students.
    pub uploads: Vec<Option<&'a HandIn>>,
    pub passed_over: &'a [String],
    pub notices: &'a [String],
}

impl Pages<'_> {
    /// `groups` has each group as if it were one student, without what is set for its members alone.
    pub fn write(&self, groups: &[Student], before_the_upgrade: Option<&Results>) -> Result<()> {
        let Self { course, outputs, results, passed_over, notices, .. } = *self;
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
                feedback::runs(&outputs.folder, student)?,
            );
            let page = |student, code| feedback::page(results, student, questions, &runs, code);
            outputs.write(&student.page(), page(student, Some(&diffs)))?;
            outputs.write(&student.feedback, page(student, None))?;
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
        if !for_moodle.0.is_empty() {
            outputs.write(MOODLE_ZIP, zip_of(&for_moodle)?)?;
        }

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
                for (path, file) in likeness::export(course, exercise, &theirs)?.0 {
                    outputs.write(&format!("similarity/{}/{path}", exercise.name), file.bytes)?;
                }
            }
        }
        let upgraded =
            &before_the_upgrade.map(|before| upgrade::changes(before, results)).unwrap_or_default();
        let class = Class {
            course,
            results,
            questions,
            clusters: &clusters,
            passed_over,
            upgraded,
            notices,
        };
        outputs.write("class.html", class.page())?;
        outputs.remove_outdated()
    }
}
