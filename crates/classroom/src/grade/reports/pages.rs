//! Writes the pages of the grader's results folder: two for each student (their feedback, and the
//! instructor's version with their code), one for the class, the zip of feedback for the learning
//! management system Moodle, and the files for plagiarism detectors.

use anyhow::Result;
use course::{Course, notes};
use editions::FileTree;
use submissions::Lms;

use super::{class_page::ClassPage, similarity, student_page, upgrade};
use crate::{
    grade::{
        folder::{MOODLE_ZIP, Outputs},
        results::{Results, StudentResult},
        uploads::{Recipient, Upload, code},
    },
    zips::zip_of,
};

pub struct Pages<'a> {
    pub course: &'a Course,
    pub outputs: &'a Outputs,
    pub results: &'a Results,
    /// One for each student in `results`, in the same order.
    pub recipients: &'a [Recipient],
    pub ignored_files: &'a [String],
    pub notices: &'a [String],
}

impl Pages<'_> {
    /// Writes all the pages. `groups` has a result for each group as a whole, without the
    /// instructor's overrides for single members. `before_upgrade` has the last results of an
    /// earlier grader.
    pub fn write(&self, groups: &[StudentResult], before_upgrade: Option<&Results>) -> Result<()> {
        let Self { course, outputs, results, ignored_files, notices, .. } = *self;
        let exercises = results.exercises.iter().map(|it| course.exercise(&it.name));
        let exercises = exercises.collect::<Result<Vec<_>>>()?;
        let questions =
            &exercises.iter().map(|it| notes::questions(course, it)).collect::<Result<Vec<_>>>()?;
        let no_work = submissions::Work::default();
        let work = |index: usize, number| {
            self.recipients[index].upload.work.get(&number).unwrap_or(&no_work)
        };

        let mut for_moodle = FileTree::default();
        for (index, student) in results.students.iter().enumerate() {
            let diff = |exercise: &&course::Exercise| {
                let work = work(index, exercise.number);
                let (start, deal) = code::starting_code(course, exercise, work.report.as_ref())?;
                Ok(student_page::diff(&start, &work.sources, deal.as_deref()))
            };
            let diffs = exercises.iter().map(diff).collect::<Result<Vec<_>>>()?;
            let runs = student_page::run_sections(&outputs.folder, student)?;
            let page = |student, code| student_page::page(results, student, questions, &runs, code);
            outputs.write(&student.page(), page(student, Some(&diffs)))?;
            outputs.write(&student.feedback, page(student, None))?;
            // Moodle gives a group's file to every member, so it gets the group's page. Moodle also
            // cuts a name at its first underscore.
            if let Upload { id, name, lms: Lms::Moodle, .. } = &*self.recipients[index].upload {
                let author = groups.iter().find(|it| it.id == student.group).unwrap_or(student);
                let name = name.replace(['_', '/', '\\'], " ");
                let path = format!("{name}_{id}_assignsubmission_file/feedback.html");
                for_moodle.set_text(path, page(author, None));
            }
        }
        if !for_moodle.0.is_empty() {
            outputs.write(MOODLE_ZIP, zip_of(&for_moodle)?)?;
        }

        let mut similar = Vec::new();
        for (position, exercise) in exercises.iter().enumerate() {
            let is_author =
                |student: &StudentResult| results.one_per_upload().any(|it| it.id == student.id);
            let authors =
                results.students.iter().enumerate().filter(|(_, student)| is_author(student));
            let submitted: Vec<_> = authors
                .map(|(index, student)| similarity::Submitted {
                    student,
                    code: &work(index, exercise.number).sources,
                    answers: &student.exercises[position].answers,
                })
                .collect();
            similar.push(similarity::similar_groups(course, exercise, &submitted)?);
            if submitted.iter().any(|it| !it.code.is_empty()) {
                for (path, file) in similarity::export(course, exercise, &submitted)?.0 {
                    outputs.write(&format!("similarity/{}/{path}", exercise.name), file.bytes)?;
                }
            }
        }
        let upgrade_changes =
            &before_upgrade.map(|before| upgrade::changes(before, results)).unwrap_or_default();
        let class = ClassPage {
            course,
            results,
            questions,
            similar: &similar,
            ignored_files,
            upgrade_changes,
            notices,
        };
        outputs.write("class.html", class.page())?;
        outputs.remove_outdated()
    }
}
