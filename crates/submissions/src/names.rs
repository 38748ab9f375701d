//! Whose each upload is, by the name that Canvas, Moodle or a person gave it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{paths::archive_stem, walk::Item};

/// Whose way of naming an upload it was.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum System {
    #[default]
    None,
    Canvas,
    Moodle,
}

pub struct Student {
    pub system: System,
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
    Student { system: System::None, id: name.clone(), name, late: vec![false] }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// `Full Name_N_assignsubmission_file`, and whatever follows. For a team it is the group's name and
/// number, and the default group has no number.
fn moodle(file: &str) -> Option<Upload> {
    let owner = file.split_once("_assignsubmission_")?.0;
    let (name, id) =
        owner.rsplit_once('_').filter(|(_, id)| is_number(id)).unwrap_or((owner, owner));
    Some(Upload { id: id.into(), name: name.into(), late: false, attempt: 0 })
}

/// `name[_LATE]_USER_ATTACHMENT_file`, or `[LATE_]anon_ID_ATTACHMENT_file`. A text or a link that
/// was handed in has no attachment. For a group it is the group's name, and one member's number.
fn canvas(file: &str) -> Option<Upload> {
    let words: Vec<&str> = file.split('_').collect();
    let at = place_of_the_id(&words)?;
    let name = match words[..at] {
        ["anon"] | ["LATE", "anon"] => "anonymous".into(),
        _ => words[..at].join("_").trim_end_matches("_LATE").to_owned(),
    };
    let attempt = match words.get(at + 1..)? {
        [attachment, _, ..] => attachment.parse().ok()?,
        ["text.html" | "link.html"] => 0,
        _ => return None,
    };
    Some(Upload { id: words[at].into(), name, late: words[..at].contains(&"LATE"), attempt })
}

/// A name such as `team_3` may end in a number, and a file's may begin with one. Of three numbers in
/// a row, the first is the name's if it is short, and shorter than the next.
fn place_of_the_id(words: &[&str]) -> Option<usize> {
    if let ["anon", ..] | ["LATE", "anon", ..] = words {
        return Some(1 + usize::from(words[0] == "LATE"));
    }
    let at = 1 + words[1..].iter().position(|word| is_number(word))?;
    Some(match words[at..] {
        [_, "LATE", ..] => at + 2,
        [own, id, attachment, _, ..]
            if words[at - 1] != "LATE"
                && own.len() < id.len().min(3)
                && is_number(id)
                && is_number(attachment) =>
        {
            at + 1
        }
        _ => at,
    })
}

/// What the student called the file to which Canvas or Moodle has given this name.
pub fn own_name(file: &str) -> Option<String> {
    let words: Vec<&str> = file.split('_').collect();
    let own = match file.split_once("_assignsubmission_") {
        Some((_, rest)) => rest.split_once('_')?.1.to_owned(),
        None => canvas(file).and(words.get(place_of_the_id(&words)? + 2..))?.join("_"),
    };
    (!own.is_empty()).then_some(own)
}

pub fn names_a_student(file: &str) -> bool {
    moodle(file).or_else(|| canvas(file)).is_some()
}

/// Surer than that, for telling a download from other folders.
pub fn is_a_systems(file: &str) -> bool {
    moodle(file).is_some() || (archive_stem(file).is_some() && canvas(file).is_some())
}

type Attempts = BTreeMap<u64, (Upload, Vec<Item>)>;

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

    let mut students: BTreeMap<String, (System, Attempts)> = BTreeMap::new();
    for (file, items) in uploads {
        let (system, upload) = match (moodle(&file), canvas(&file).filter(|_| is_canvas)) {
            (Some(upload), _) => (System::Moodle, upload),
            (_, Some(upload)) => (System::Canvas, upload),
            _ => {
                let Student { id, name, .. } = plain(&file);
                (System::None, Upload { id, name, late: false, attempt: 0 })
            }
        };
        let (_, attempts) = students.entry(upload.id.clone()).or_insert((system, Attempts::new()));
        attempts.entry(upload.attempt).or_insert((upload, Vec::new())).1.extend(items);
    }
    let student = |(id, (system, attempts)): (String, (System, Attempts))| {
        let (uploads, attempts): (Vec<Upload>, _) = attempts.into_values().rev().unzip();
        let late = uploads.iter().map(|upload| upload.late).collect();
        (Student { system, id, name: uploads[0].name.clone(), late }, attempts)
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
