//! Works out which student each uploaded file belongs to, from the name that a learning management
//! system (Canvas or Moodle) or a person gave it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{paths::archive_stem, walk::Item};

/// The learning management system that named an upload, if any.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Lms {
    #[default]
    None,
    Canvas,
    Moodle,
}

pub struct Student {
    pub lms: Lms,
    pub id: String,
    pub name: String,
    /// For each of the student's attempts (each time that they submitted), whether it was late.
    pub late: Vec<bool>,
}

/// What the name of an uploaded file says.
#[derive(Debug, PartialEq)]
struct UploadName {
    id: String,
    name: String,
    late: bool,
    /// Higher for a later upload. Files with the same number belong to one attempt.
    attempt: u64,
}

/// The student whose id is simply the name of this folder or archive.
pub fn from_plain_name(file: &str) -> Student {
    let name = archive_stem(file).unwrap_or(file).to_owned();
    Student { lms: Lms::None, id: name.clone(), name, late: vec![false] }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// Parses Moodle's `Full Name_N_assignsubmission_file`, where `N` is the id, and ignores what
/// follows. A group's upload has the group's name and number, and Moodle's default group has no
/// number.
fn moodle(file: &str) -> Option<UploadName> {
    let owner = file.split_once("_assignsubmission_")?.0;
    let (name, id) =
        owner.rsplit_once('_').filter(|(_, id)| is_number(id)).unwrap_or((owner, owner));
    Some(UploadName { id: id.into(), name: name.into(), late: false, attempt: 0 })
}

/// Parses Canvas's `name[_LATE]_USER_ATTACHMENT_file` or `[LATE_]anon_ID_ATTACHMENT_file`. A
/// submitted text or link has no attachment number. A group's upload has the group's name and one
/// member's id.
fn canvas(file: &str) -> Option<UploadName> {
    let words: Vec<&str> = file.split('_').collect();
    let id_index = index_of_id(&words)?;
    let name = match words[..id_index] {
        ["anon"] | ["LATE", "anon"] => "anonymous".into(),
        _ => words[..id_index].join("_").trim_end_matches("_LATE").to_owned(),
    };
    let attempt = match words.get(id_index + 1..)? {
        [attachment, _, ..] => attachment.parse().ok()?,
        ["text.html" | "link.html"] => 0,
        _ => return None,
    };
    Some(UploadName {
        id: words[id_index].into(),
        name,
        late: words[..id_index].contains(&"LATE"),
        attempt,
    })
}

/// Which of the `_`-separated words of a Canvas file name is the user's id. A name such as `team_3`
/// may end in a number, and a file name may begin with one. Of three numbers in a row, the first
/// belongs to the name if it has under three digits and is shorter than the second.
fn index_of_id(words: &[&str]) -> Option<usize> {
    if let ["anon", ..] | ["LATE", "anon", ..] = words {
        return Some(1 + usize::from(words[0] == "LATE"));
    }
    let id_index = 1 + words[1..].iter().position(|word| is_number(word))?;
    Some(match words[id_index..] {
        [_, "LATE", ..] => id_index + 2,
        [own, id, attachment, _, ..]
            if words[id_index - 1] != "LATE"
                && own.len() < id.len().min(3)
                && is_number(id)
                && is_number(attachment) =>
        {
            id_index + 1
        }
        _ => id_index,
    })
}

/// The name that the student gave a file, before Canvas or Moodle renamed it to `file`.
pub fn original_name(file: &str) -> Option<String> {
    let words: Vec<&str> = file.split('_').collect();
    let own = match file.split_once("_assignsubmission_") {
        Some((_, rest)) => rest.split_once('_')?.1.to_owned(),
        None => canvas(file).and(words.get(index_of_id(&words)? + 2..))?.join("_"),
    };
    (!own.is_empty()).then_some(own)
}

pub fn could_be_lms_name(file: &str) -> bool {
    moodle(file).or_else(|| canvas(file)).is_some()
}

/// A stricter test than [`could_be_lms_name`], for telling a download from other folders.
pub fn is_certainly_lms_name(file: &str) -> bool {
    moodle(file).is_some() || (archive_stem(file).is_some() && canvas(file).is_some())
}

type Attempts = BTreeMap<u64, (UploadName, Vec<Item>)>;

/// Groups uploads, given by file name, by student. Each student's attempts are ordered newest
/// first.
pub fn students(uploads: BTreeMap<String, Vec<Item>>) -> Vec<(Student, Vec<Vec<Item>>)> {
    // Treat the names as Canvas's only if most of them parse, with one student name for each id.
    // That rules out `ada_2026_10_final.zip` with `ben_2026_10_final.zip`.
    let mut owners = BTreeMap::new();
    let named = uploads.keys().filter_map(|file| canvas(file));
    let named =
        named.filter(|it| *owners.entry(it.id.clone()).or_insert(it.name.clone()) == it.name);
    let is_canvas = named.count() * 2 > uploads.len();
    // Also rule out `lab_1_2001_ada.zip` with `lab_1_2002_ben.zip`, which would parse as one
    // student.
    let archives = uploads.keys().filter_map(|file| archive_stem(file)?.rsplit('_').next());
    let endings: BTreeSet<_> = archives.map(|ending| ending.split(['-', '.']).next()).collect();
    let is_canvas = is_canvas && (owners.len() > 1 || endings.len() <= 1);

    let mut students: BTreeMap<String, (Lms, Attempts)> = BTreeMap::new();
    for (file, items) in uploads {
        let (lms, upload) = match (moodle(&file), canvas(&file).filter(|_| is_canvas)) {
            (Some(upload), _) => (Lms::Moodle, upload),
            (_, Some(upload)) => (Lms::Canvas, upload),
            _ => {
                let Student { id, name, .. } = from_plain_name(&file);
                (Lms::None, UploadName { id, name, late: false, attempt: 0 })
            }
        };
        let (_, attempts) = students.entry(upload.id.clone()).or_insert((lms, Attempts::new()));
        attempts.entry(upload.attempt).or_insert((upload, Vec::new())).1.extend(items);
    }
    let student = |(id, (lms, attempts)): (String, (Lms, Attempts))| {
        let (uploads, attempts): (Vec<UploadName>, _) = attempts.into_values().rev().unzip();
        let late = uploads.iter().map(|upload| upload.late).collect();
        (Student { lms, id, name: uploads[0].name.clone(), late }, attempts)
    };
    students.into_iter().map(student).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(upload: Option<UploadName>) -> String {
        upload
            .map_or("none".into(), |it| format!("{} {} {} {}", it.id, it.name, it.late, it.attempt))
    }

    #[test]
    fn canvas_names() {
        for (file, expected) in [
            ("doejane_12_345_my_work_2.zip", "12 doejane false 345"),
            ("doejane_LATE_12_345_work-1.zip", "12 doejane true 345"),
            ("van_dyke_12_345_work.zip", "12 van_dyke false 345"),
            ("LATE_anon_x7Kq_345_work.zip", "x7Kq anonymous true 345"),
            ("doejane_12_text.html", "12 doejane false 0"),
            ("project_group_3_1005_505_submission.zip", "1005 project_group_3 false 505"),
            ("team_3_LATE_42_901_main.rs", "42 team_3 true 901"),
            ("doejane_1005_505_09_main.rs", "1005 doejane false 505"),
            ("group_12.zip", "none"),
            ("anon", "none"),
        ] {
            assert_eq!(parts(canvas(file)), expected);
        }
    }

    #[test]
    fn moodle_names() {
        for rest in ["file", "file_", "file_my_work.zip", "onlinetext_"] {
            let file = format!("Zoë O_Neil_42_assignsubmission_{rest}");
            assert_eq!(parts(moodle(&file)), "42 Zoë O_Neil false 0");
        }
        assert_eq!(
            parts(moodle("Default group_assignsubmission_file")),
            "Default group Default group false 0"
        );
    }
}

#[cfg(test)]
mod properties;
