//! What one upload has for each exercise of the rubric, and what it has that cannot be used.
//!
//! Whatever looks like work is either given a place, where only one is possible, or is listed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use course::{
    Course, Exercise, notes,
    sources::{Sources, sha256},
};
use submissions::{Attempt, Stray, Submission, System, Work};

use super::{
    code::{self, Code},
    fingerprint::Fingerprint,
};
use crate::rubric::Rubric;

/// Of a folder of strays, so many are named.
const MOST_LISTED: usize = 10;
/// Earlier releases had other files in these, and no student keeps work there.
const THE_COURSES: [&str; 5] = ["book/", "crates/", "docs/", "solutions/", "src/recorded/"];

#[derive(Default)]
pub struct HandIn {
    pub id: String,
    pub name: String,
    pub system: System,
    pub late: bool,
    /// By the exercise's number.
    pub work: BTreeMap<u32, Work>,
    /// Why it cannot be graded until a person has looked at it.
    pub problem: Option<String>,
    pub unused: Vec<String>,
    pub remarks: Vec<String>,
    pub fingerprint: Fingerprint,
    /// A digest of each file that `unused` lists.
    pub unused_digests: BTreeSet<String>,
    /// Whether one of those files is a program or notes.
    pub has_unused_work: bool,
    /// The exercises whose notes were taken from `.starter`.
    pub notes_from_starter: BTreeSet<u32>,
}

impl HandIn {
    /// What is graded for an exercise. That is nothing if the upload is unreadable.
    pub fn work_on(&self, exercise: u32) -> Work {
        self.work.get(&exercise).filter(|_| self.problem.is_none()).cloned().unwrap_or_default()
    }
}

pub struct Reader<'a> {
    course: &'a Course,
    counted: Vec<&'a Exercise>,
    starters: BTreeMap<u32, Code>,
}

/// A stray's place: an exercise, and a path within it.
type Slot<'a> = (&'a Exercise, String);

impl<'a> Reader<'a> {
    pub fn new(course: &'a Course, rubric: &Rubric<'a>) -> Result<Self> {
        let starter =
            |it: &Exercise| Ok((it.number, code::of(Sources::read(&course.starter(it))?)));
        let starters = course.exercises.iter().map(starter).collect::<Result<_>>()?;
        Ok(Self {
            course,
            counted: rubric.items.iter().map(|item| item.exercise).collect(),
            starters,
        })
    }

    pub fn read(&self, Submission { id, name, system, attempts }: Submission) -> HandIn {
        let mut hand_in = HandIn { id, name, system, ..HandIn::default() };
        let counted: Vec<u32> = self.counted.iter().map(|it| it.number).collect();
        let mut late = None;
        for attempt in attempts.iter().rev() {
            let before = self.fingerprint(&hand_in);
            if let Some(why) = &attempt.problem {
                let earlier = hand_in.problem.replace(why.clone());
                hand_in.unused.extend(
                    earlier.map(|why| format!("An earlier upload could not be read: {why}.")),
                );
            } else if self.take(attempt, &mut hand_in) {
                // Work that was in on time stays on time when it is uploaded again.
                let is_repeat = self.fingerprint(&hand_in).is_same(&before, &counted);
                late = Some(attempt.late && !(is_repeat && late == Some(false)));
                hand_in.unused.extend(
                    hand_in
                        .problem
                        .take()
                        .map(|why| format!("An earlier upload could not be read: {why}.")),
                );
            }
        }
        hand_in.late = late.unwrap_or(attempts.first().is_some_and(|it| it.late));
        if hand_in.work.is_empty() && !hand_in.has_unused_work {
            hand_in
                .problem
                .get_or_insert("it has no folder such as exercises/01-list-then-watch/src".into());
        }
        self.supply_modules(&mut hand_in);
        self.look_over(&mut hand_in);
        hand_in.fingerprint = self.fingerprint(&hand_in);
        if hand_in.unused.len() > MOST_LISTED {
            let more = hand_in.unused.drain(MOST_LISTED..).count();
            hand_in.unused.push(format!("There are {more} more such files."));
        }
        hand_in
    }

    fn fingerprint(&self, hand_in: &HandIn) -> Fingerprint {
        let mut fingerprint =
            Fingerprint::of_the_rest(hand_in.problem.as_deref(), &hand_in.unused_digests);
        for exercise in &self.course.exercises {
            let Some(work) = hand_in.work.get(&exercise.number) else { continue };
            let code = self.is_begun(exercise, &work.sources).then_some(&work.sources);
            let notes =
                work.notes.as_ref().and_then(|it| notes::mark_text(self.course, exercise, it).ok());
            fingerprint.add(exercise.number, code, notes.as_ref());
        }
        fingerprint
    }

    fn is_begun(&self, exercise: &Exercise, sources: &Code) -> bool {
        !sources.is_empty() && code::lines(sources) != code::lines(&self.starters[&exercise.number])
    }

    fn has_answers(&self, exercise: &Exercise, notes: Option<&String>) -> bool {
        let marked = notes.map(|text| notes::mark_text(self.course, exercise, text));
        marked.is_some_and(|it| {
            it.is_err() || it.is_ok_and(|it| it.empty.len() < 3 || it.unread.is_some())
        })
    }

    /// Lays `attempt` over the earlier ones, and says whether it had any work. A starter never takes
    /// the place of an answer.
    fn take(&self, attempt: &Attempt, hand_in: &mut HandIn) -> bool {
        for exercise in &self.course.exercises {
            let Some(new) = attempt.work.get(&exercise.name) else { continue };
            let kept = hand_in.work.entry(exercise.number).or_default();
            if self.is_begun(exercise, &new.sources)
                || (!new.sources.is_empty() && !self.is_begun(exercise, &kept.sources))
            {
                *kept = Work { notes: kept.notes.take(), ..new.clone() };
            } else if !new.sources.is_empty() {
                hand_in.remarks.push(format!("Exercise {} is from an earlier upload, since a later one has only its starter.", exercise.number));
            }
            if self.has_answers(exercise, new.notes.as_ref()) || kept.notes.is_none() {
                kept.notes.clone_from(&new.notes);
                hand_in.notes_from_starter.remove(&exercise.number);
            }
        }

        let strays = attempt.strays.iter().filter(|stray| !self.is_the_courses(stray));
        let strays = strays.map(|stray| (stray, self.exercise_of(stray)));
        let strays: Vec<_> = strays
            .filter(|(stray, exercise)| {
                !stray.is_in_starter() || self.is_edited_starter(stray, *exercise, attempt)
            })
            .collect();
        let slots: Vec<_> =
            strays.iter().map(|(stray, exercise)| self.slot(stray, *exercise)).collect();
        let mut has_work = !attempt.work.is_empty();
        for ((stray, exercise), slot) in strays.iter().zip(&slots) {
            let (path, placed) =
                (stray.path.join("/"), exercise.and_then(|it| attempt.work.get(&it.name)));
            let is_begun =
                exercise.zip(placed).is_some_and(|(it, work)| self.is_begun(it, &work.sources));
            let is_counted = exercise
                .is_none_or(|it| self.counted.iter().any(|other| other.number == it.number));
            if !is_counted
                || (stray.is_nested && is_begun)
                || self.is_known(stray, *exercise, placed)
            {
                continue;
            }
            let key = |slot: &Option<Slot>| {
                slot.as_ref().map(|(exercise, path)| (exercise.number, path.clone()))
            };
            let has_rival = strays
                .iter()
                .zip(&slots)
                .any(|((other, _), it)| key(it) == key(slot) && other.text != stray.text);
            let is_free = |(exercise, within): &&Slot| {
                let placed = attempt.work.get(&exercise.name);
                !has_rival
                    && !stray.is_nested
                    && !placed.is_some_and(|work| match within.as_str() {
                        "notes.md" => self.has_answers(exercise, work.notes.as_ref()),
                        _ => self.is_begun(exercise, &work.sources),
                    })
            };
            let Some(((exercise, within), text)) =
                slot.as_ref().filter(is_free).zip(stray.text.clone())
            else {
                hand_in.unused.push(format!("{path} was not used."));
                let text = stray.text.as_ref().map(|text| sha256(text.as_bytes()));
                hand_in.unused_digests.insert(text.unwrap_or(stray.checksum.to_string()));
                hand_in.has_unused_work |= stray.text.is_some() || submissions::is_a_program(&path);
                continue;
            };
            let kept = hand_in.work.entry(exercise.number).or_default();
            if within == "notes.md" {
                kept.notes = Some(text);
                hand_in.notes_from_starter.extend(stray.is_in_starter().then_some(exercise.number));
            } else {
                if kept.sources.is_empty() {
                    kept.sources.clone_from(&self.starters[&exercise.number]);
                }
                kept.sources.insert(within.clone(), text);
            }
            hand_in
                .remarks
                .push(format!("{path} was taken for {within} of exercise {}.", exercise.number));
            has_work = true;
        }
        has_work
    }

    /// Whether a file in `.starter` holds the student's work. If their own copy has been edited, a
    /// starter that differs from ours is only an earlier release's, or their deal of a case.
    fn is_edited_starter(
        &self,
        stray: &Stray,
        exercise: Option<&Exercise>,
        attempt: &Attempt,
    ) -> bool {
        let Some(exercise) = exercise else { return false };
        let placed = attempt.work.get(&exercise.name);
        let is_code = stray.path.last().is_some_and(|name| name.ends_with(".rs"));
        let has_own_code = placed.is_some_and(|work| self.is_begun(exercise, &work.sources));
        !(is_code && has_own_code || self.is_known(stray, Some(exercise), placed))
    }

    fn is_the_courses(&self, stray: &Stray) -> bool {
        stray.from_root.as_ref().is_some_and(|path| {
            let is_shipped = [path.clone(), format!("exercises/{path}")]
                .iter()
                .any(|it| self.course.root.join(it).is_file());
            let is_theirs = stray.text.is_some();
            (is_shipped && !is_theirs)
                || path.ends_with("Cargo.lock")
                || THE_COURSES.iter().any(|it| path.starts_with(it))
        }) || stray.text.is_none()
            && stray.path.last().is_some_and(|it| ["Cargo.toml", "exercise.toml"].contains(&&**it))
    }

    /// Whether it only repeats the starter, or a file that is in its place.
    fn is_known(&self, stray: &Stray, exercise: Option<&Exercise>, placed: Option<&Work>) -> bool {
        let Some((text, exercise)) = stray.text.as_ref().zip(exercise) else { return false };
        let theirs = placed.into_iter().flat_map(|work| work.sources.values().chain(&work.notes));
        let is_notes = !stray.path.last().is_some_and(|name| name.ends_with(".rs"));
        self.starters[&exercise.number].values().chain(theirs).any(|it| it == text)
            || (is_notes && text.contains("## ") && !self.has_answers(exercise, Some(text)))
    }

    /// The exercise that a folder's name, the file's own, or the title of notes points to.
    fn exercise_of(&self, stray: &Stray) -> Option<&'a Exercise> {
        let named = |word: &String| {
            let word = word.to_lowercase().replace(['_', ' '], "-");
            let stem = word.split('.').next()?;
            let mut bare =
                ["exercise", "ex", "notes", "main"].iter().filter_map(|it| stem.strip_prefix(it));
            // Canvas numbers a second upload of one name, as in `main-1.rs`.
            let is_renumbered = ["main-", "notes-"]
                .iter()
                .any(|it| stem.strip_prefix(it).is_some_and(|n| n.len() == 1));
            let bare = bare.next().unwrap_or(stem).trim_start_matches('-');
            let exercise = self
                .course
                .exercise(bare)
                .or_else(|_| self.course.exercise(bare.split('-').next().unwrap_or_default()));
            exercise.ok().filter(|_| !is_renumbered)
        };
        let titled = || {
            let title = |it: &&Exercise| format!("{}. {}", it.number, it.about.title);
            self.course
                .exercises
                .iter()
                .find(|it| stray.text.as_ref().is_some_and(|text| text.contains(&title(it))))
        };
        titled().or_else(|| stray.path.iter().rev().find_map(named))
    }

    fn slot(&self, stray: &Stray, exercise: Option<&'a Exercise>) -> Option<Slot<'a>> {
        let (text, name) = stray.text.as_ref().zip(stray.path.last())?;
        let stem = name
            .strip_suffix(".rs")
            .map(|it| it.trim_end_matches(|c: char| c.is_ascii_digit() || "- ()".contains(c)));
        let within = |exercise: &Exercise| {
            let Some(stem) = stem else { return Some("notes.md".to_owned()) };
            let own = format!("src/{stem}.rs");
            let is_in_src = stray.path.iter().rev().nth(1).is_some_and(|it| it == "src");
            match self.starters[&exercise.number].contains_key(&own) {
                true => Some(own),
                false if text.contains("fn main(") && stem != "build" => Some("src/main.rs".into()),
                false => is_in_src.then(|| format!("src/{name}")),
            }
        };
        let candidates = exercise.map_or_else(|| self.counted.clone(), |it| vec![it]);
        let mut slots: Vec<Slot> =
            candidates.into_iter().filter_map(|it| Some((it, within(it)?))).collect();
        // Most starters open with a comment that no other has.
        if slots.len() > 1 {
            slots.retain(|(exercise, path)| {
                let starter = self.starters[&exercise.number].get(path);
                starter.is_some_and(|starter| starter.lines().next() == text.lines().next())
            });
        }
        <[Slot; 1]>::try_from(slots).ok().map(|[only]| only)
    }

    /// Some hand in only the file that they edited.
    fn supply_modules(&self, hand_in: &mut HandIn) {
        for (number, work) in &mut hand_in.work {
            for (path, text) in &self.starters[number] {
                let line =
                    format!("mod {};", path.trim_start_matches("src/").trim_end_matches(".rs"));
                let is_theirs = |it: &String| it == path || *it == path.replace(".rs", "/mod.rs");
                if !work.sources.keys().any(is_theirs)
                    && work.sources.get("src/main.rs").is_some_and(|it| it.contains(&line))
                {
                    work.sources.insert(path.clone(), text.clone());
                    hand_in.remarks.push(format!(
                        "Exercise {number} came without {path}, so the starter's was used."
                    ));
                }
            }
        }
    }

    /// Lists what is in its place, and will not count all the same.
    fn look_over(&self, hand_in: &mut HandIn) {
        let has_work = |exercise: &&Exercise| {
            let work = hand_in.work.get(&exercise.number);
            work.is_some_and(|it| {
                self.is_begun(exercise, &it.sources)
                    || self.has_answers(exercise, it.notes.as_ref())
            })
        };
        let others: Vec<String> =
            self.course.exercises.iter().filter(has_work).map(|it| it.number.to_string()).collect();
        if !others.is_empty() && !self.counted.iter().any(has_work) {
            hand_in
                .unused
                .push(format!("All of its work is on other exercises: {}.", others.join(", ")));
        }
        for exercise in &self.counted {
            let Some(work) = hand_in.work.get(&exercise.number) else { continue };
            let folder = exercise.path();
            let unread = code::never_compiled(&work.sources).into_iter();
            hand_in.unused.extend(
                unread.map(|path| format!("{folder}/{path} was not used, since no Rust names it.")),
            );
            hand_in.unused.extend(
                match notes::mark_text(
                    self.course,
                    exercise,
                    work.notes.as_deref().unwrap_or_default(),
                ) {
                    Ok(marked) => marked.unread.map(|words| {
                        format!(
                            "In the notes of exercise {}, \"{}\" was taken for no answer.",
                            exercise.number,
                            trace::text::clip(&words, 200)
                        )
                    }),
                    Err(why) => Some(format!(
                        "The notes of exercise {} were not read: {why}.",
                        exercise.number
                    )),
                },
            );
        }
    }
}
