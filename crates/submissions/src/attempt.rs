//! Sorts the files of one student's upload into work on exercises and extra files. The course's
//! folder may be at any depth in the upload, and may occur more than once.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    names::original_name,
    paths::{ExerciseFile, STARTER, locate},
    walk::{Content, Item},
};

const MAX_SOURCE_FILES: usize = 200;

/// A student's files for one exercise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// By path, such as `src/main.rs`.
    pub sources: BTreeMap<String, String>,
    pub notes: Option<String>,
    pub manifest: Option<String>,
    /// The `report.md` of a debugging exercise, which says which bugs this student was given.
    pub report: Option<String>,
}

/// A file that is not in one of the places where the course expects a student's work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExtraFile {
    /// The parts of its path, without the prefix that the learning management system (Canvas or
    /// Moodle) added to the name.
    pub path: Vec<String>,
    /// Its path within a copy of the course, if it is inside one.
    pub path_in_course: Option<String>,
    /// Its contents, if it is a Rust file or looks like notes.
    pub text: Option<String>,
    /// Whether it is in a second copy of the course, inside the first.
    pub is_nested: bool,
    /// Distinguishes two versions of a file that has no `text`.
    pub checksum: u32,
}

impl ExtraFile {
    /// Whether it is in an exercise's `.starter` folder, the unedited copy of the exercise.
    pub fn is_in_starter(&self) -> bool {
        self.path.iter().any(|folder| folder == STARTER)
    }
}

/// What a student submitted at one time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    pub late: bool,
    /// By the exercise's name.
    pub work: BTreeMap<String, Work>,
    pub extra_files: Vec<ExtraFile>,
    /// Why the upload cannot be read. If this is set, there is no work and there are no extra
    /// files.
    pub problem: Option<String>,
}

/// The folders that hold a copy of the course.
pub fn course_roots<'a>(items: &'a [Item], exercises: &[&'a str]) -> BTreeSet<&'a [String]> {
    let locations = items.iter().filter_map(|item| locate(&item.path, exercises));
    locations.filter(|it| it.path_in_exercise.starts_with("src/")).map(|it| it.root).collect()
}

/// Sorts the files of one upload. `exercises` are the folder names of the course's exercises. If
/// `is_in_class`, the upload was read with those of a whole class, and each path begins with the
/// upload's name. The error says why the upload cannot be graded.
pub fn read(items: &[Item], exercises: &[&str], is_in_class: bool) -> Result<Attempt, String> {
    let locations: Vec<_> = items.iter().map(|it| locate(&it.path, exercises)).collect();
    let has_course = locations.iter().flatten().any(|location| location.is_in_course);
    let is_accepted = |location: &&ExerciseFile| location.is_in_course || !has_course;
    let roots: BTreeSet<&[String]> =
        locations.iter().flatten().filter(is_accepted).map(|it| it.root).collect();
    let root_of = |path: &[String]| (0..path.len()).find(|length| roots.contains(&path[..*length]));

    let (mut copies, mut extra_files) = (BTreeMap::<(&str, &[String]), Work>::new(), Vec::new());
    for (Item { path, content }, location) in items.iter().zip(&locations) {
        // A copy of the course inside another, such as a zip of last week's work, is not the
        // submitted work.
        let is_nested = location.as_ref().is_some_and(|location| root_of(location.root).is_some());
        let (root, name) = (root_of(path), path.last().map_or("", String::as_str));
        let is_among_work = location.is_some() || path.iter().any(|folder| folder == "exercises");
        let could_hide_work =
            location.is_some() || ["exercises", "src"].contains(&name) || exercises.contains(&name);
        if path.iter().any(|folder| folder == STARTER) && !matches!(content, Content::Text(_)) {
            continue;
        }
        let text = match (content, location.as_ref().filter(is_accepted).filter(|_| !is_nested)) {
            (Content::Refused(why), _) if root.is_none() || is_among_work => {
                return Err(format!("{} {why}", path.join("/")));
            }
            (Content::Link, _) if could_hide_work && !is_nested => {
                return Err(format!("{} is a link, and links are not followed", path.join("/")));
            }
            (Content::Link, _) => continue,
            _ if name.is_empty() => continue,
            (Content::Text(text), Some(location)) => {
                let work = copies.entry((location.exercise, location.root)).or_default();
                add_file(work, location, text, path)?;
                continue;
            }
            (Content::Text(text), None) => Some(text.clone()),
            _ => None,
        };
        let (upload_name, rest) = path.split_at(usize::from(is_in_class));
        let original = upload_name
            .iter()
            .filter_map(|it| original_name(it).or(rest.is_empty().then(|| it.clone())));
        let path_in_course = root.map(|root| path[root..].join("/"));
        let checksum = if let Content::Other(checksum) = content { *checksum } else { 0 };
        let path = original.chain(rest.to_vec()).collect();
        extra_files.push(ExtraFile { path, path_in_course, text, is_nested, checksum });
    }
    Ok(Attempt { work: merge_identical_copies(copies)?, extra_files, ..Attempt::default() })
}

fn add_file(
    work: &mut Work,
    location: &ExerciseFile,
    text: &str,
    path: &[String],
) -> Result<(), String> {
    let before = match location.path_in_exercise.as_str() {
        "notes.md" => work.notes.replace(text.to_owned()),
        "Cargo.toml" => work.manifest.replace(text.to_owned()),
        "report.md" => work.report.replace(text.to_owned()),
        _ => work.sources.insert(location.path_in_exercise.clone(), text.to_owned()),
    };
    if before.is_some_and(|before| before != text) {
        return Err(format!("it has two different files called {}", path.join("/")));
    }
    match work.sources.len() > MAX_SOURCE_FILES {
        true => Err(format!("{} has more than {MAX_SOURCE_FILES} source files", location.exercise)),
        false => Ok(()),
    }
}

/// The work for each exercise. `copies` has the work by exercise and by copy of the course. It is
/// an error if two copies differ.
fn merge_identical_copies(
    copies: BTreeMap<(&str, &[String]), Work>,
) -> Result<BTreeMap<String, Work>, String> {
    let mut found: BTreeMap<&str, (&[String], Work)> = BTreeMap::new();
    for ((exercise, root), work) in copies {
        let (first, kept) = found.entry(exercise).or_insert((root, work.clone()));
        if (&kept.sources, &kept.notes) != (&work.sources, &work.notes) {
            let (one, other) = (first.join("/"), root.join("/"));
            return Err(format!(
                "it has two copies of the course, {one} and {other}, which differ in {exercise}"
            ));
        }
    }
    Ok(found.into_iter().map(|(exercise, (_, work))| (exercise.to_owned(), work)).collect())
}
