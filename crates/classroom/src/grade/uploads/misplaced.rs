//! Decides where a student's misplaced work belongs, such as a `main.rs` that was uploaded by
//! itself. A file is graded only if exactly one place is possible for it. The regular places are
//! the `src` folder and the `notes.md` of each exercise.
//!
//! The *starter* is the unedited code and notes of an exercise. Every student has a copy of it in a
//! `.starter` folder, which some edit by mistake.

use course::{Exercise, notes};
use submissions::{Attempt, ExtraFile};

use super::starters::Starters;

pub const NOTES: &str = "notes.md";
/// Folders in which students keep no work. Their files are ignored, even those that this release of
/// the course lacks.
const COURSE_OWNED: [&str; 5] = ["book/", "crates/", "docs/", "solutions/", "src/recorded/"];

/// A file that may be a student's work, and is not in a regular place.
pub struct Misplaced<'a> {
    pub file: &'a ExtraFile,
    /// `None` if the file cannot be used.
    pub destination: Option<Destination>,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub exercise: u32,
    /// The path within the exercise.
    pub path: String,
}

/// Searches one attempt, which is what a student submitted at one time.
pub struct Search<'a> {
    pub starters: &'a Starters<'a>,
    /// The numbers of the exercises in the rubric.
    pub graded: &'a [u32],
    pub attempt: &'a Attempt,
}

impl<'a> Search<'a> {
    pub fn misplaced_files(&self) -> Vec<Misplaced<'a>> {
        let mut candidates = Vec::new();
        for file in self.attempt.extra_files.iter().filter(|file| !self.belongs_to_course(file)) {
            let exercise = self.guess_exercise(file);
            if !file.is_in_starter() || exercise.is_some_and(|it| self.is_edited_starter(file, it))
            {
                candidates.push((file, exercise, self.destination(file, exercise)));
            }
        }
        let mut misplaced = Vec::new();
        for (file, exercise, destination) in &candidates {
            if exercise.is_some_and(|exercise| self.is_irrelevant(file, exercise)) {
                continue;
            }
            let is_contested = candidates
                .iter()
                .any(|(other, _, it)| it == destination && other.text != file.text);
            let is_usable =
                |it: &Destination| !is_contested && !file.is_nested && !self.is_taken(it);
            misplaced.push(Misplaced { file, destination: destination.clone().filter(is_usable) });
        }
        misplaced
    }

    /// Whether the file is for an exercise that is not graded, is in an old copy of the course, or
    /// is a duplicate.
    fn is_irrelevant(&self, file: &ExtraFile, exercise: &Exercise) -> bool {
        !self.graded.contains(&exercise.number)
            || (file.is_nested && self.has_regular_code(exercise))
            || self.is_duplicate(file, exercise)
    }

    /// Whether the student has edited the exercise's code in its regular place.
    fn has_regular_code(&self, exercise: &Exercise) -> bool {
        let work = self.attempt.work.get(&exercise.name);
        work.is_some_and(|work| self.starters.is_edited(exercise, &work.sources))
    }

    /// Whether the student has other work at `destination`.
    fn is_taken(&self, destination: &Destination) -> bool {
        let mut exercises = self.starters.course.exercises.iter();
        exercises.find(|it| it.number == destination.exercise).is_some_and(|exercise| {
            let notes = self.attempt.work.get(&exercise.name).and_then(|work| work.notes.as_ref());
            match destination.path.as_str() {
                NOTES => self.starters.has_answers(exercise, notes),
                _ => self.has_regular_code(exercise),
            }
        })
    }

    /// Whether a file in `.starter` holds the student's work. If the student has edited the regular
    /// code, a difference in `.starter` is not work: that code is from another release, or has the
    /// bugs that this student was given in a debugging exercise.
    fn is_edited_starter(&self, file: &ExtraFile, exercise: &Exercise) -> bool {
        !(is_rust(file) && self.has_regular_code(exercise) || self.is_duplicate(file, exercise))
    }

    /// Whether the file is part of the course itself, and not the student's work.
    fn belongs_to_course(&self, file: &ExtraFile) -> bool {
        let name = file.path.last().map_or("", String::as_str);
        let exists = |path: &str| self.starters.course.root.join(path).is_file();
        let is_shipped = |path: &String| exists(path) || exists(&format!("exercises/{path}"));
        let is_owned = |path: &String| {
            path.ends_with("Cargo.lock") || COURSE_OWNED.iter().any(|it| path.starts_with(it))
        };
        let (path, is_config) =
            (file.path_in_course.as_ref(), ["Cargo.toml", "exercise.toml"].contains(&name));
        // Only Rust files and notes have a `text`.
        path.is_some_and(is_owned)
            || file.text.is_none() && (is_config || path.is_some_and(is_shipped))
    }

    /// Whether the file is only a copy of the starter, or of a file that is in its regular place.
    fn is_duplicate(&self, file: &ExtraFile, exercise: &Exercise) -> bool {
        let Some(text) = &file.text else { return false };
        let work = self.attempt.work.get(&exercise.name).into_iter();
        let regular = work.flat_map(|work| work.sources.values().chain(&work.notes));
        let is_notes = !is_rust(file) && text.contains("## ");
        self.starters.code[&exercise.number].values().chain(regular).any(|it| it == text)
            || (is_notes && !self.starters.has_answers(exercise, Some(text)))
    }

    /// The exercise that the file's title line, its name or a folder in its path refers to.
    fn guess_exercise(&self, file: &ExtraFile) -> Option<&'a Exercise> {
        let course = self.starters.course;
        let has_title = |exercise: &&Exercise| {
            file.text.as_ref().is_some_and(|text| notes::has_title(exercise, text))
        };
        let by_name = |name: &String| {
            let name = name.to_lowercase().replace(['_', ' '], "-");
            let stem = name.split('.').next()?;
            let after = |prefixes: &[&str]| prefixes.iter().find_map(|it| stem.strip_prefix(it));
            // The learning management system Canvas numbers a second upload with the same name, as
            // in `main-1.rs`. That number is not an exercise's.
            if after(&["main-", "notes-"]).is_some_and(|number| number.len() == 1) {
                return None;
            }
            let rest = after(&["exercise", "ex", "notes", "main"]).unwrap_or(stem);
            let rest = rest.trim_start_matches('-');
            course.exercise(rest).ok().or_else(|| course.exercise(rest.split('-').next()?).ok())
        };
        course.exercises.iter().find(has_title).or_else(|| file.path.iter().rev().find_map(by_name))
    }

    /// Where the file belongs, if exactly one place is possible.
    fn destination(&self, file: &ExtraFile, exercise: Option<&Exercise>) -> Option<Destination> {
        let (text, name) = file.text.as_ref().zip(file.path.last())?;
        let is_copy_suffix = |it: char| it.is_ascii_digit() || "- ()".contains(it);
        let stem = name.strip_suffix(".rs").map(|it| it.trim_end_matches(is_copy_suffix));
        let path_in = |exercise: u32| {
            let Some(stem) = stem else { return Some(NOTES.to_owned()) };
            let same_name = format!("src/{stem}.rs");
            let is_in_src = file.path.iter().rev().nth(1).is_some_and(|it| it == "src");
            match self.starters.code[&exercise].contains_key(&same_name) {
                true => Some(same_name),
                false if text.contains("fn main(") && stem != "build" => Some("src/main.rs".into()),
                false => is_in_src.then(|| format!("src/{name}")),
            }
        };
        let exercises = exercise.map_or(self.graded.to_vec(), |it| vec![it.number]);
        let place = |exercise| Some(Destination { exercise, path: path_in(exercise)? });
        let mut places: Vec<Destination> = exercises.into_iter().filter_map(place).collect();
        // The first line of most starters is a comment that identifies the exercise.
        if places.len() > 1 {
            places.retain(|place| {
                let starter = self.starters.code[&place.exercise].get(&place.path);
                starter.is_some_and(|starter| starter.lines().next() == text.lines().next())
            });
        }
        places.pop().filter(|_| places.is_empty())
    }
}

fn is_rust(file: &ExtraFile) -> bool {
    file.path.last().is_some_and(|name| name.ends_with(".rs"))
}
