//! Finds the course among one student's files, however deep it lies and however often, and says what
//! is left over.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    names::own_name,
    paths::{Place, STARTER, place},
    walk::{Content, Item},
};

const MOST_SOURCES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// By path, such as `src/main.rs`.
    pub sources: BTreeMap<String, String>,
    pub notes: Option<String>,
    pub manifest: Option<String>,
    /// Of a case. It says which deal this is.
    pub report: Option<String>,
}

/// A file that is not where the course keeps work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stray {
    /// As its student named it, without what Canvas or Moodle put in front.
    pub path: Vec<String>,
    /// Its path within a copy of the course, if it lies in one.
    pub from_root: Option<String>,
    /// If it is Rust, or looks like notes.
    pub text: Option<String>,
    /// It is part of a second copy of the course, inside the first.
    pub is_nested: bool,
    /// Tells two versions apart where there is no `text`.
    pub checksum: u32,
}

impl Stray {
    /// Whether it lies in an exercise's `.starter` folder.
    pub fn is_in_starter(&self) -> bool {
        self.path.iter().any(|folder| folder == STARTER)
    }
}

/// One upload, or several that belong together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    pub late: bool,
    /// By the exercise's name.
    pub work: BTreeMap<String, Work>,
    pub strays: Vec<Stray>,
    /// Why it cannot be read. It then has nothing else.
    pub problem: Option<String>,
}

/// The folders that hold a copy of the course.
pub fn roots<'a>(items: &'a [Item], exercises: &[&'a str]) -> BTreeSet<&'a [String]> {
    let places = items.iter().filter_map(|item| place(&item.path, exercises));
    places.filter(|place| place.within.starts_with("src/")).map(|place| place.root).collect()
}

/// If `has_owner`, each path begins with the name of the upload.
pub fn attempt(items: &[Item], exercises: &[&str], has_owner: bool) -> Result<Attempt, String> {
    let places: Vec<_> = items.iter().map(|it| place(&it.path, exercises)).collect();
    let has_course = places.iter().flatten().any(|place| place.is_in_course);
    let counts = |place: &&Place| place.is_in_course || !has_course;
    let roots: BTreeSet<&[String]> =
        places.iter().flatten().filter(counts).map(|it| it.root).collect();
    let root_of = |path: &[String]| (0..path.len()).find(|length| roots.contains(&path[..*length]));

    let (mut copies, mut strays) = (BTreeMap::<(&str, &[String]), Work>::new(), Vec::new());
    for (Item { path, content }, place) in items.iter().zip(&places) {
        // What lies inside a course, such as a zip of last week's work, is not what was handed in.
        let is_nested = place.as_ref().is_some_and(|place| root_of(place.root).is_some());
        let (root, name) = (root_of(path), path.last().map_or("", String::as_str));
        let is_among_work = place.is_some() || path.iter().any(|folder| folder == "exercises");
        let stands_for_work =
            place.is_some() || ["exercises", "src"].contains(&name) || exercises.contains(&name);
        if path.iter().any(|folder| folder == STARTER) && !matches!(content, Content::Text(_)) {
            continue;
        }
        let text = match (content, place.as_ref().filter(counts).filter(|_| !is_nested)) {
            (Content::Refused(why), _) if root.is_none() || is_among_work => {
                return Err(format!("{} {why}", path.join("/")));
            }
            (Content::Link, _) if stands_for_work && !is_nested => {
                return Err(format!("{} is a link, and links are not followed", path.join("/")));
            }
            (Content::Link, _) => continue,
            _ if name.is_empty() => continue,
            (Content::Text(text), Some(place)) => {
                keep(copies.entry((place.exercise, place.root)).or_default(), place, text, path)?;
                continue;
            }
            (Content::Text(text), None) => Some(text.clone()),
            _ => None,
        };
        let (owner, rest) = path.split_at(usize::from(has_owner));
        let own =
            owner.iter().filter_map(|it| own_name(it).or(rest.is_empty().then(|| it.clone())));
        let from_root = root.map(|root| path[root..].join("/"));
        let checksum = if let Content::Other(checksum) = content { *checksum } else { 0 };
        strays.push(Stray {
            path: own.chain(rest.to_vec()).collect(),
            from_root,
            text,
            is_nested,
            checksum,
        });
    }
    Ok(Attempt { work: agreed(copies)?, strays, ..Attempt::default() })
}

fn keep(work: &mut Work, place: &Place, text: &str, path: &[String]) -> Result<(), String> {
    let before = match place.within.as_str() {
        "notes.md" => work.notes.replace(text.to_owned()),
        "Cargo.toml" => work.manifest.replace(text.to_owned()),
        "report.md" => work.report.replace(text.to_owned()),
        _ => work.sources.insert(place.within.clone(), text.to_owned()),
    };
    if before.is_some_and(|before| before != text) {
        return Err(format!("it has two different files called {}", path.join("/")));
    }
    match work.sources.len() > MOST_SOURCES {
        true => Err(format!("{} has more than {MOST_SOURCES} source files", place.exercise)),
        false => Ok(()),
    }
}

fn agreed(copies: BTreeMap<(&str, &[String]), Work>) -> Result<BTreeMap<String, Work>, String> {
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
