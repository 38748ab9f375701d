//! Reads the work that a class has submitted: a folder with an entry for each student, or a
//! download from the learning management systems Canvas or Moodle.
//!
//! Archives are read in memory, within size limits, and only source files and notes are kept. A
//! problem with one student's files is not an error. It is reported in [`Attempt::problem`].

mod attempt;
mod names;
mod paths;
mod walk;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use crate::walk::{Content, Item};
pub use crate::{
    attempt::{Attempt, ExtraFile, Work},
    names::Lms,
    paths::is_source_file,
};

/// Everything that one student or group has submitted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Submission {
    /// The id that Canvas or Moodle has for the student or group, or else the name of their folder
    /// or archive.
    pub id: String,
    pub name: String,
    pub lms: Lms,
    /// One for each time that the student submitted, newest first.
    pub attempts: Vec<Attempt>,
}

pub struct Class {
    /// In order of id.
    pub students: Vec<Submission>,
    /// The files next to the students' uploads that belong to no student, such as a rubric.
    pub ignored_files: Vec<String>,
}

/// Reads a whole class from the folder or archive at `path`. `exercises` are the folder names of
/// the course's exercises.
pub fn read(path: &Path, exercises: &[&str]) -> Result<Class> {
    if let Some(download) = only_archive_in(path) {
        return read(&download, exercises);
    }
    let mut items = walk::list_files(path, exercises)?;
    let loose = strip_wrapper_folders(&mut items, exercises);
    let mut ignored_files: Vec<String> = loose.iter().flat_map(|it| it.path.clone()).collect();
    let roots = attempt::course_roots(&items, exercises);
    let is_course = roots.contains(&[][..]);
    ensure!(
        !is_course || roots.len() == 1 || ignored_files.iter().any(|file| file == "Cargo.toml"),
        "{} has an `exercises` of its own beside the students' work. Move that away, or into a \
         folder with its student's name.",
        path.display()
    );
    let is_one_course = roots.len() == 1
        && share_top_folder(&items)
        && !names::is_certainly_lms_name(&items[0].path[0]);
    if is_course || (path.is_file() && is_one_course) {
        let student = names::from_plain_name(
            &path.canonicalize()?.file_name().unwrap_or_default().to_string_lossy(),
        );
        items.extend(loose);
        return Ok(Class {
            students: vec![submission_of(student, &[items], exercises, false)],
            ignored_files: Vec::new(),
        });
    }

    let mut uploads: BTreeMap<String, Vec<Item>> = BTreeMap::new();
    for item in items {
        uploads.entry(item.path[0].clone()).or_default().push(item);
    }
    let students = names::students(uploads).into_iter();
    let students: Vec<_> =
        students.map(|(student, files)| submission_of(student, &files, exercises, true)).collect();
    ensure!(
        !students.is_empty(),
        "{} holds no submissions. It should have a folder or an archive for each student.",
        path.display()
    );
    ignored_files.retain(|name| !name.is_empty());
    Ok(Class { students, ignored_files })
}

/// Reads everything at `path` as the submission of one student.
pub fn read_one(path: &Path, exercises: &[&str]) -> Result<Submission> {
    Ok(submission_of(
        names::from_plain_name("submission"),
        &[walk::list_files(path, exercises)?],
        exercises,
        false,
    ))
}

/// If `folder` holds only a downloaded archive of the whole class, returns that archive. The
/// archive would otherwise be read as one student's upload, with the lower size limits of an
/// upload.
fn only_archive_in(folder: &Path) -> Option<PathBuf> {
    let names =
        folder.read_dir().ok()?.flatten().map(|it| it.file_name().to_string_lossy().into_owned());
    let may_hold_work = |name: &String| {
        folder.join(name).is_dir()
            || paths::archive_stem(name).is_some()
            || names::could_be_lms_name(name)
    };
    let names: Vec<String> =
        names.filter(|name| !paths::is_ignored(name) && may_hold_work(name)).collect();
    let [name] = <[String; 1]>::try_from(names).ok()?;
    (paths::archive_stem(&name).is_some() && !names::is_certainly_lms_name(&name))
        .then(|| folder.join(name))
}

fn share_top_folder(items: &[Item]) -> bool {
    !items.is_empty() && items.iter().all(|it| it.path.len() > 1 && it.path[0] == items[0].path[0])
}

/// Removes from all paths any outer folders that only wrap the class, such as the one made by
/// unpacking a download. Removes and returns the files at those levels that belong to no student.
fn strip_wrapper_folders(items: &mut Vec<Item>, exercises: &[&str]) -> Vec<Item> {
    let mut loose = Vec::new();
    loop {
        let is_loose = |item: &mut Item| matches!((&item.path[..], &item.content), ([name], Content::Other(_) | Content::Text(_)) if !names::could_be_lms_name(name));
        loose.extend(items.extract_if(.., is_loose));
        if !share_top_folder(items) {
            return loose;
        }
        let roots = attempt::course_roots(items, exercises);
        let mut owners: Vec<_> = roots.iter().map(|root| root.get(1)).collect();
        owners.dedup();
        let several = owners.len() > 1 && owners.iter().all(Option::is_some);
        let holds_download =
            items.iter().flat_map(|it| &it.path).any(|it| names::is_certainly_lms_name(it));
        // The top folder is the upload of the class's only student, and must stay, if Canvas or
        // Moodle named it, or if it holds neither a download nor several students' work.
        if names::is_certainly_lms_name(&items[0].path[0]) || !(several || holds_download) {
            return loose;
        }
        items.iter_mut().for_each(|item| drop(item.path.remove(0)));
    }
}

fn submission_of(
    student: names::Student,
    uploads: &[Vec<Item>],
    exercises: &[&str],
    is_in_class: bool,
) -> Submission {
    let names::Student { id, name, late, lms } = student;
    let attempt = |(items, late): (&Vec<Item>, bool)| {
        let unreadable = |why| Attempt { problem: Some(why), ..Attempt::default() };
        Attempt { late, ..attempt::read(items, exercises, is_in_class).unwrap_or_else(unreadable) }
    };
    Submission { id, name, lms, attempts: uploads.iter().zip(late).map(attempt).collect() }
}
