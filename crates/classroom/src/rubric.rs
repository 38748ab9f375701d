//! Which exercises count, for how much, and on which seeds.

use std::{ops::RangeInclusive, path::Path};

use anyhow::Result;
use course::{Course, Exercise};

use crate::settings::{Entry, File};

const MOST_POINTS: f64 = 10_000.0;
/// The exercises that the course has gained since its first release, a part at a time.
const LATER_PARTS: [RangeInclusive<u32>; 2] = [29..=36, 37..=40];

pub struct Rubric<'a> {
    /// In order of number.
    pub items: Vec<Item<'a>>,
    /// The percentage of a late student's total that is taken off.
    pub late_penalty: f64,
    pub scale: Scale,
    /// Whether the instructor named the exercises.
    is_listed: bool,
}

/// What totals are scaled to, on their way into a grade book.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scale {
    #[default]
    No,
    /// The most that the grade book's column allows.
    ToTheColumn,
    To(f64),
}

impl Scale {
    pub fn points(self) -> Option<f64> {
        if let Self::To(points) = self { Some(points) } else { None }
    }
}

#[derive(Clone)]
pub struct Item<'a> {
    pub exercise: &'a Exercise,
    pub points: f64,
    /// Further points, for the fixed-choice question.
    pub choice: f64,
    /// And for questions 2 and 3, which the instructor marks.
    pub written: [f64; 2],
    pub seeds: Vec<u64>,
    /// Whether scenes that the starter does not get through earn a share of the points.
    pub partial: bool,
}

impl<'a> Item<'a> {
    fn usual(exercise: &'a Exercise) -> Self {
        let points = if exercise.slug() == "capstone" { 10.0 } else { 1.0 };
        Self { exercise, points, choice: 0.0, written: [0.0; 2], seeds: vec![1], partial: false }
    }

    pub fn most(&self) -> f64 {
        self.points + self.choice + self.written[0] + self.written[1]
    }

    /// Says whether `entry` is one of those that can be set both for all and for one.
    fn take(&mut self, entry: Entry) -> Result<bool> {
        match entry.word().as_str() {
            "choice" => self.choice = entry.number_up_to(MOST_POINTS)?,
            "partial" => self.partial = entry.yes_or_no()?,
            "written" => self.written = written(entry)?,
            "seeds" => self.seeds = seeds(entry)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn written(entry: Entry) -> Result<[f64; 2]> {
    match entry.list()[..] {
        [each] => Ok([each.number_up_to(MOST_POINTS)?; 2]),
        [second, third] => {
            Ok([second.number_up_to(MOST_POINTS)?, third.number_up_to(MOST_POINTS)?])
        }
        _ => Err(entry.wrong("give the points of questions 2 and 3, as in written = [1, 2]")),
    }
}

fn scale(entry: Entry) -> Result<Scale> {
    match (entry.yes_or_no(), entry.number_up_to(MOST_POINTS)) {
        (Ok(is_wanted), _) => Ok(if is_wanted { Scale::ToTheColumn } else { Scale::No }),
        (_, Ok(points)) if points > 0.0 => Ok(Scale::To(points)),
        _ => Err(entry.wrong("give the assignment's points, or true for those in the grade book")),
    }
}

fn seeds(entry: Entry) -> Result<Vec<u64>> {
    let mut seeds = Vec::new();
    for seed in entry.list() {
        let whole = seed.number().ok().filter(|it| *it >= 0.0 && it.fract() == 0.0);
        seeds.push(
            whole.ok_or_else(|| seed.wrong("a seed is a whole number, as in seeds = [4, 17]"))?
                as u64,
        );
    }
    seeds.sort_unstable();
    seeds.dedup();
    if seeds.is_empty() { Err(entry.wrong("give at least one seed")) } else { Ok(seeds) }
}

impl<'a> Rubric<'a> {
    pub fn open(course: &'a Course, path: Option<&Path>) -> Result<Self> {
        let none = || Ok(File::new("the rubric".into(), String::new()));
        Self::read(course, &path.map_or_else(none, File::open)?)
    }

    pub fn read(course: &'a Course, file: &File) -> Result<Self> {
        let mut all: Vec<Item> = course.exercises.iter().map(Item::usual).collect();
        let (mut late_penalty, mut scale, mut is_listed) = (0.0, Scale::No, false);
        // Twice, so that what is set for all is known before the exercises, wherever it stands.
        file.each(|entry| {
            match entry.word().as_str() {
                "exercises" => is_listed = true,
                "scale" => scale = self::scale(entry)?,
                "late-penalty" => late_penalty = penalty(entry)?,
                _ => {
                    for item in &mut all {
                        if !item.take(entry)? {
                            return Err(entry
                                .unknown("seeds, late-penalty, scale, partial, choice, written and [exercises]"));
                        }
                    }
                }
            }
            Ok(())
        })?;
        let mut items = if is_listed { Vec::new() } else { all.clone() };
        file.each(|top| {
            for entry in if top.word() == "exercises" { top.table()? } else { Vec::new() } {
                let item = item(course, &all, entry)?;
                if items.iter().any(|other| other.exercise.number == item.exercise.number) {
                    return Err(
                        entry.wrong(&format!("exercise {} is here twice", item.exercise.number))
                    );
                }
                items.push(item);
            }
            Ok(())
        })?;
        items.sort_by_key(|item| item.exercise.number);
        match items.is_empty() {
            true => Err(file.wrong("[exercises] is empty. Add a line for each, as in 9 = 2")),
            false => Ok(Self { items, late_penalty, scale, is_listed }),
        }
    }

    /// For a class that has been `graded` on these exercises, leaves out of the default each later
    /// part that has none of them, and returns those parts.
    pub fn keep_to(&mut self, graded: &[u32]) -> Vec<RangeInclusive<u32>> {
        let is_new = |part: &RangeInclusive<u32>| !graded.iter().any(|it| part.contains(it));
        let applies = !self.is_listed && !graded.is_empty();
        let parts: Vec<_> = LATER_PARTS.into_iter().filter(|it| applies && is_new(it)).collect();
        self.items.retain(|item| !parts.iter().any(|part| part.contains(&item.exercise.number)));
        parts
    }

    pub fn most(&self) -> f64 {
        self.items.iter().map(Item::most).sum()
    }
}

fn penalty(entry: Entry) -> Result<f64> {
    match entry.number_up_to(100.0)? {
        share if share > 0.0 && share < 1.0 => {
            Err(entry.wrong("this is a percentage: write 10 for a tenth"))
        }
        percentage => Ok(percentage),
    }
}

fn item<'a>(course: &Course, all: &[Item<'a>], entry: Entry) -> Result<Item<'a>> {
    let number = course.exercise(entry.key).map(|exercise| exercise.number).ok();
    let item = all.iter().find(|item| Some(item.exercise.number) == number);
    let missing =
        format!("there is no exercise `{}`. Settings for all go above [exercises]", entry.key);
    let mut item = item.ok_or_else(|| entry.wrong(&missing))?.clone();
    if !entry.is_table() {
        return Ok(Item { points: entry.number_up_to(MOST_POINTS)?, ..item });
    }
    for setting in entry.table()? {
        if setting.word() == "points" {
            item.points = setting.number_up_to(MOST_POINTS)?;
        } else if !item.take(setting)? {
            return Err(setting.unknown("points, seeds, partial, choice and written"));
        }
    }
    Ok(item)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../workbook/tests/fixtures/rubric-1.toml");

    fn outline(text: &str) -> Result<String> {
        let course = Course::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))?;
        let rubric =
            Rubric::read(&course, &File::new("r".into(), host::files::decode(text.as_bytes())))?;
        let item = |it: &Item| {
            format!(
                "{}:{}+{}{:?}{} ",
                it.exercise.number, it.points, it.choice, it.seeds, it.partial
            )
        };
        Ok(format!(
            "{}late {} of {}",
            rubric.items.iter().map(item).collect::<String>(),
            rubric.late_penalty,
            rubric.most()
        ))
    }

    #[test]
    fn a_format_1_rubric_opens_whole_however_it_was_saved() {
        let expected = "1:1.5+0[4, 17]false 9:3+0.5[4, 17]true 28:10+0[5]false late 10 of 15";
        let typed = FORMAT_1
            .replace("1.5", "\"1,5\"")
            .replace("late-penalty = 10", "Late_Penalty = \"10 %\"");
        for text in [FORMAT_1, &format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n\r\n")), &typed] {
            assert_eq!(outline(text).unwrap(), expected);
        }
        assert_eq!(outline(&FORMAT_1.to_uppercase().replace("TRUE", "true")).unwrap(), expected);
    }

    #[test]
    fn with_no_rubric_each_exercise_is_worth_one_and_the_capstone_ten() {
        assert!(outline("").unwrap().contains("27:1+0[1]false 28:10+0[1]false"));
    }

    #[test]
    fn a_later_part_counts_only_in_a_new_folder_or_by_name() {
        let course = Course::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap();
        let most = |text: &str, graded: &[u32]| {
            let mut rubric = Rubric::read(&course, &File::new("r".into(), text.into())).unwrap();
            rubric.keep_to(graded);
            rubric.most()
        };
        let (first, all): (Vec<u32>, Vec<u32>) = ((1..=28).collect(), (1..=36).collect());
        assert_eq!([most("", &first), most("seeds = [2]", &first), most("", &[1, 9])], [37.0; 3]);
        assert_eq!([most("", &[]), most("", &all)], [49.0, 45.0]);
        assert_eq!(most("[exercises]\n9 = 1\n30 = 2", &first), 3.0);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, words) in [
            ("[exercises]\n1 = 1,5", "line 2: "),
            ("[exercises]\n1 = 1,5", "decimal point"),
            ("\nseeds = [1; 2]", "commas"),
            ("[exercises]\n1 = 1\n999 = 1", "line 3: there is no exercise `999`"),
            ("[exercises]\n1 = 1\n01 = 2", "line 3: exercise 1 is here twice"),
            ("[exercises]\n1 = -1", "line 2: `1` should be from 0"),
            ("[exercises]\n1 = nan", "line 2: `1` should be a number"),
            ("[exercises.9]\n\npionts = 1", "line 3: `pionts` is not known"),
            ("\n\nsedes = 1", "line 3: `sedes` is not known"),
            ("seeds = [1,\n1.5]", "line 2: a seed is a whole number"),
            ("seeds = []", "line 1: give at least one"),
            ("late-penalty = 0.1", "percentage"),
            ("exercises = [1, 9]", "should be a table"),
            ("[exercises]", "is empty"),
            ("written = [1, 2, 3]", "questions 2 and 3"),
            ("scale = 0", "the assignment's points"),
            ("format = 2\nnew = 1", "later workbook"),
        ] {
            let said = outline(text).unwrap_err().to_string();
            assert!(said.contains(words), "{said}");
        }
    }
}
