//! Finds the course among one student's files, however deep it lies and however often.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    paths::place,
    walk::{Content, Item},
};

const MOST_SOURCES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// By path, such as `src/main.rs`.
    pub sources: BTreeMap<String, String>,
    pub notes: Option<String>,
}

/// The folders that hold a copy of the course.
pub fn roots<'a>(items: &'a [Item], exercises: &[&'a str]) -> BTreeSet<&'a [String]> {
    let places = items.iter().filter_map(|item| place(&item.path, exercises));
    places.filter(|place| place.within != "notes.md").map(|place| place.root).collect()
}

/// Empty if these files have nothing to do with the course.
pub fn work(items: &[Item], exercises: &[&str]) -> Result<BTreeMap<String, Work>, String> {
    let mut places: Vec<_> =
        items.iter().filter_map(|it| Some((place(&it.path, exercises)?, it))).collect();
    if places.iter().any(|(place, _)| place.is_in_course) {
        places.retain(|(place, _)| place.is_in_course);
    }
    // What lies inside a course, such as a zip of last week's work, is not what was handed in.
    let all: BTreeSet<&[String]> = places.iter().map(|(place, _)| place.root).collect();
    let is_inside = |path: &[String]| (0..path.len()).any(|length| all.contains(&path[..length]));
    places.retain(|(place, _)| !is_inside(place.root));

    for Item { path, content } in items {
        let could_hide_work = !is_inside(path) || path.iter().any(|folder| folder == "exercises");
        if let Content::Refused(why) = content
            && (could_hide_work || place(path, exercises).is_some())
        {
            return Err(format!("{} {why}", path.join("/")));
        }
    }

    let mut copies: BTreeMap<(&str, &[String]), Work> = BTreeMap::new();
    for (place, item) in places {
        let Content::Text(text) = &item.content else { continue };
        let work = copies.entry((place.exercise, place.root)).or_default();
        let before = match place.within.as_str() {
            "notes.md" => work.notes.replace(text.clone()),
            _ => work.sources.insert(place.within, text.clone()),
        };
        if before.is_some_and(|before| before != *text) {
            return Err(format!("it has two different files called {}", item.path.join("/")));
        }
        if work.sources.len() > MOST_SOURCES {
            return Err(format!("{} has more than {MOST_SOURCES} source files", place.exercise));
        }
    }

    let mut found: BTreeMap<&str, (&[String], Work)> = BTreeMap::new();
    for ((exercise, root), work) in copies {
        if let Some((other, _)) = found.get(exercise).filter(|(_, other)| *other != work) {
            let (one, other) = (other.join("/"), root.join("/"));
            return Err(format!(
                "it has two copies of the course, {one} and {other}, which differ in {exercise}"
            ));
        }
        found.insert(exercise, (root, work));
    }
    if found.values().all(|(_, work)| work.sources.is_empty()) {
        found.clear();
    }
    Ok(found.into_iter().map(|(exercise, (_, work))| (exercise.to_owned(), work)).collect())
}
