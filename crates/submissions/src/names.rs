//! Whose each upload is, by the name that Canvas, Moodle or a person gave it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{paths::archive_stem, walk::Item};

pub struct Student {
    pub id: String,
    pub name: String,
    /// For each attempt.
    pub late: Vec<bool>,
}

#[derive(Debug, PartialEq)]
struct Upload {
    id: String,
    name: String,
    late: bool,
    /// Greater for a later one. Uploads with the same number are parts of one attempt.
    attempt: u64,
}

pub fn plain(file: &str) -> Student {
    let name = archive_stem(file).unwrap_or(file).to_owned();
    Student { id: name.clone(), name, late: vec![false] }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// `Full Name_N_assignsubmission_file`, and whatever follows.
fn moodle(file: &str) -> Option<Upload> {
    let (name, id) = file.split_once("_assignsubmission_")?.0.rsplit_once('_')?;
    is_number(id).then(|| Upload { id: id.into(), name: name.into(), late: false, attempt: 0 })
}

/// `name[_LATE]_USER_ATTACHMENT_file`, or `[LATE_]anon_ID_ATTACHMENT_file`. A text or a link that
/// was handed in has no attachment.
fn canvas(file: &str) -> Option<Upload> {
    let words: Vec<&str> = file.split('_').collect();
    let (name, at) = match words[..] {
        ["anon", ..] => ("anonymous".into(), 1),
        ["LATE", "anon", ..] => ("anonymous".into(), 2),
        _ => {
            let at = 1 + words[1..].iter().position(|word| is_number(word))?;
            (words[..at].join("_").trim_end_matches("_LATE").to_owned(), at)
        }
    };
    let attempt = match words.get(at + 1..)? {
        [attachment, _, ..] => attachment.parse().ok()?,
        ["text.html" | "link.html"] => 0,
        _ => return None,
    };
    Some(Upload { id: words[at].into(), name, late: words[..at].contains(&"LATE"), attempt })
}

pub fn names_a_student(file: &str) -> bool {
    moodle(file).or_else(|| canvas(file)).is_some()
}

/// Surer than that, for telling a download from other folders.
pub fn is_a_systems(file: &str) -> bool {
    moodle(file).is_some() || (archive_stem(file).is_some() && canvas(file).is_some())
}

/// Each student with their attempts, the latest first.
pub fn students(uploads: BTreeMap<String, Vec<Item>>) -> Vec<(Student, Vec<Vec<Item>>)> {
    // One oddly named folder does not make a download, and nor do names that only look alike, as
    // `ada_2026_10_final.zip` and `ben_2026_10_final.zip` do.
    let mut owners = BTreeMap::new();
    let named = uploads.keys().filter_map(|file| canvas(file));
    let named =
        named.filter(|it| *owners.entry(it.id.clone()).or_insert(it.name.clone()) == it.name);
    let is_canvas = named.count() * 2 > uploads.len();
    // Nor do `lab_1_2001_ada.zip` and `lab_1_2002_ben.zip`, which would be one student's.
    let archives = uploads.keys().filter_map(|file| archive_stem(file)?.rsplit('_').next());
    let titles: BTreeSet<_> = archives.map(|title| title.split(['-', '.']).next()).collect();
    let is_canvas = is_canvas && (owners.len() > 1 || titles.len() <= 1);

    let mut students: BTreeMap<String, BTreeMap<u64, (Upload, Vec<Item>)>> = BTreeMap::new();
    for (file, items) in uploads {
        let known = moodle(&file).or_else(|| canvas(&file).filter(|_| is_canvas));
        let upload = known.unwrap_or_else(|| {
            let Student { id, name, .. } = plain(&file);
            Upload { id, name, late: false, attempt: 0 }
        });
        let attempts = students.entry(upload.id.clone()).or_default();
        attempts.entry(upload.attempt).or_insert((upload, Vec::new())).1.extend(items);
    }
    let student = |(id, attempts): (String, BTreeMap<u64, (Upload, Vec<Item>)>)| {
        let (uploads, attempts): (Vec<Upload>, _) = attempts.into_values().rev().unzip();
        let late = uploads.iter().map(|upload| upload.late).collect();
        (Student { id, name: uploads[0].name.clone(), late }, attempts)
    };
    students.into_iter().map(student).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(upload: Option<Upload>) -> String {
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
    }
}

#[cfg(test)]
mod properties;
