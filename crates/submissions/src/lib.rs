//! Reads what a class has handed in: a folder, or a download from Canvas or Moodle.
//!
//! Nothing is unpacked onto the disk, and only sources and notes are kept. What is wrong with one
//! student's files is that student's `problem`, and no error.

mod copies;
mod names;
mod walk;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use crate::walk::Item;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Submission {
    /// The system's number for the student, or else the name of their folder or archive.
    pub id: String,
    pub name: String,
    pub late: bool,
    /// By the exercise's name. Empty if there is a problem.
    pub work: BTreeMap<String, Work>,
    /// Why it cannot be graded until a person has looked at it.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// By path, such as `src/main.rs`.
    pub sources: BTreeMap<String, String>,
    pub notes: Option<String>,
}

/// Every student's submission, in order of id. `exercises` are the names of the course's folders.
pub fn read(path: &Path, exercises: &[&str]) -> Result<Vec<Submission>> {
    if let Some(download) = lone_archive(path) {
        return read(&download, exercises);
    }
    let mut items = walk::everything(path, exercises)?;
    let whole = path.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    unwrap(&mut items, exercises);
    let roots = copies::roots(&items, exercises);
    let is_one_course =
        roots.len() == 1 && share_a_top(&items) && !names::is_a_systems(&items[0].path[0]);
    if roots.contains(&[][..]) || (path.is_file() && is_one_course) {
        return Ok(vec![one(names::plain(&whole), &[items], exercises)]);
    }

    let mut uploads: BTreeMap<String, Vec<Item>> = BTreeMap::new();
    for item in items {
        uploads.entry(item.path[0].clone()).or_default().push(item);
    }
    let students = names::students(uploads);
    ensure!(
        !students.is_empty(),
        "{} holds no submissions. It should have a folder or an archive for each student.",
        path.display()
    );
    Ok(students.into_iter().map(|(student, attempts)| one(student, &attempts, exercises)).collect())
}

/// All that is at `path`, as one student's.
pub fn read_one(path: &Path, exercises: &[&str]) -> Result<Submission> {
    Ok(one(names::plain("submission"), &[walk::everything(path, exercises)?], exercises))
}

/// The download, if `folder` is merely where it was saved. It would else have one student's limits.
fn lone_archive(folder: &Path) -> Option<PathBuf> {
    let names =
        folder.read_dir().ok()?.flatten().map(|it| it.file_name().to_string_lossy().into_owned());
    let names: Vec<String> = names.filter(|name| !walk::is_litter(name)).collect();
    let [name] = <[String; 1]>::try_from(names).ok()?;
    (walk::archive_stem(&name).is_some() && !names::is_a_systems(&name)).then(|| folder.join(name))
}

fn share_a_top(items: &[Item]) -> bool {
    !items.is_empty() && items.iter().all(|it| it.path.len() > 1 && it.path[0] == items[0].path[0])
}

/// Takes off folders that only hold the class, as unpacking a download or zipping a folder adds.
fn unwrap(items: &mut [Item], exercises: &[&str]) {
    while share_a_top(items) {
        let roots = copies::roots(items, exercises);
        let mut owners: Vec<_> = roots.iter().map(|root| root.get(1)).collect();
        owners.dedup();
        let several = owners.len() > 1 && owners.iter().all(Option::is_some);
        let holds_download = items.iter().flat_map(|it| &it.path).any(|it| names::is_a_systems(it));
        // Then it is the folder of a class's only student.
        if names::is_a_systems(&items[0].path[0]) || !(several || holds_download) {
            return;
        }
        items.iter_mut().for_each(|item| drop(item.path.remove(0)));
    }
}

/// The first of `attempts` that has anything to do with the course is the one that counts.
fn one(student: names::Student, attempts: &[Vec<Item>], exercises: &[&str]) -> Submission {
    let mut found = attempts.iter().enumerate().map(|(nth, it)| (nth, copies::work(it, exercises)));
    let found = found.find(|(_, work)| !work.as_ref().is_ok_and(BTreeMap::is_empty));
    let nothing =
        || (0, Err("it has no folder such as exercises/01-list-then-watch/src".to_owned()));
    let (nth, work) = found.unwrap_or_else(nothing);
    let (work, problem) = work.map_or_else(|why| (BTreeMap::new(), Some(why)), |work| (work, None));
    Submission { id: student.id, name: student.name, late: student.late[nth], work, problem }
}

/// Text as an editor or a spreadsheet may have saved it: in UTF-8, UTF-16 or Latin-1, with a byte
/// order mark or without, and with any line ends.
pub fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().map(|it| unit(*it)).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.into())
            .unwrap_or_else(|_| bytes.iter().map(|it| char::from(*it)).collect()),
    };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
