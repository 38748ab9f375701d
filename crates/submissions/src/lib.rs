//! Reads what a class has handed in: a folder, or a download from Canvas or Moodle.
//!
//! Nothing is unpacked onto the disk, and only sources and notes are kept. What is wrong with one
//! student's files is the `problem` of that student's attempt, and no error.

mod copies;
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
    copies::{Attempt, Stray, Work},
    names::System,
    paths::is_a_program,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Submission {
    /// The system's number for the student or their group, or else the name of their folder or archive.
    pub id: String,
    pub name: String,
    pub system: System,
    /// The latest first.
    pub attempts: Vec<Attempt>,
}

pub struct Class {
    /// In order of id.
    pub students: Vec<Submission>,
    /// Files beside the uploads that were taken for nobody's, such as a rubric.
    pub passed_over: Vec<String>,
}

/// `exercises` are the names of the course's folders.
pub fn read(path: &Path, exercises: &[&str]) -> Result<Class> {
    if let Some(download) = lone_archive(path) {
        return read(&download, exercises);
    }
    let mut items = walk::everything(path, exercises)?;
    let loose = unwrap(&mut items, exercises);
    let mut passed_over: Vec<String> = loose.iter().flat_map(|it| it.path.clone()).collect();
    let roots = copies::roots(&items, exercises);
    let is_course = roots.contains(&[][..]);
    ensure!(
        !is_course || roots.len() == 1 || passed_over.iter().any(|file| file == "Cargo.toml"),
        "{} has an `exercises` of its own beside the students' work. Move that away, or into a \
         folder with its student's name.",
        path.display()
    );
    let is_one_course =
        roots.len() == 1 && share_a_top(&items) && !names::is_a_systems(&items[0].path[0]);
    if is_course || (path.is_file() && is_one_course) {
        let student =
            names::plain(&path.canonicalize()?.file_name().unwrap_or_default().to_string_lossy());
        items.extend(loose);
        return Ok(Class {
            students: vec![one(student, &[items], exercises, false)],
            passed_over: Vec::new(),
        });
    }

    let mut uploads: BTreeMap<String, Vec<Item>> = BTreeMap::new();
    for item in items {
        uploads.entry(item.path[0].clone()).or_default().push(item);
    }
    let students = names::students(uploads).into_iter();
    let students: Vec<_> =
        students.map(|(student, files)| one(student, &files, exercises, true)).collect();
    ensure!(
        !students.is_empty(),
        "{} holds no submissions. It should have a folder or an archive for each student.",
        path.display()
    );
    passed_over.retain(|name| !name.is_empty());
    Ok(Class { students, passed_over })
}

/// All that is at `path`, as one student's.
pub fn read_one(path: &Path, exercises: &[&str]) -> Result<Submission> {
    Ok(one(names::plain("submission"), &[walk::everything(path, exercises)?], exercises, false))
}

/// The download, if `folder` is merely where it was saved. It would else have one student's limits.
fn lone_archive(folder: &Path) -> Option<PathBuf> {
    let names =
        folder.read_dir().ok()?.flatten().map(|it| it.file_name().to_string_lossy().into_owned());
    let matters = |name: &String| {
        folder.join(name).is_dir()
            || paths::archive_stem(name).is_some()
            || names::names_a_student(name)
    };
    let names: Vec<String> =
        names.filter(|name| !paths::is_litter(name) && matters(name)).collect();
    let [name] = <[String; 1]>::try_from(names).ok()?;
    (paths::archive_stem(&name).is_some() && !names::is_a_systems(&name)).then(|| folder.join(name))
}

fn share_a_top(items: &[Item]) -> bool {
    !items.is_empty() && items.iter().all(|it| it.path.len() > 1 && it.path[0] == items[0].path[0])
}

/// Takes off folders that only hold the class, as unpacking a download or zipping a folder adds,
/// and returns the loose files that lay beside them or beside the uploads.
fn unwrap(items: &mut Vec<Item>, exercises: &[&str]) -> Vec<Item> {
    let mut loose = Vec::new();
    loop {
        let is_loose = |item: &mut Item| matches!((&item.path[..], &item.content), ([name], Content::Other(_) | Content::Text(_)) if !names::names_a_student(name));
        loose.extend(items.extract_if(.., is_loose));
        if !share_a_top(items) {
            return loose;
        }
        let roots = copies::roots(items, exercises);
        let mut owners: Vec<_> = roots.iter().map(|root| root.get(1)).collect();
        owners.dedup();
        let several = owners.len() > 1 && owners.iter().all(Option::is_some);
        let holds_download = items.iter().flat_map(|it| &it.path).any(|it| names::is_a_systems(it));
        // Then it is the folder of a class's only student.
        if names::is_a_systems(&items[0].path[0]) || !(several || holds_download) {
            return loose;
        }
        items.iter_mut().for_each(|item| drop(item.path.remove(0)));
    }
}

fn one(
    student: names::Student,
    uploads: &[Vec<Item>],
    exercises: &[&str],
    has_owner: bool,
) -> Submission {
    let names::Student { id, name, late, system } = student;
    let attempt = |(items, late): (&Vec<Item>, bool)| {
        let refused = |why| Attempt { problem: Some(why), ..Attempt::default() };
        Attempt { late, ..copies::attempt(items, exercises, has_owner).unwrap_or_else(refused) }
    };
    Submission { id, name, system, attempts: uploads.iter().zip(late).map(attempt).collect() }
}
