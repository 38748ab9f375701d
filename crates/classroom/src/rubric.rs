//! Reads the instructor's rubric: which exercises are graded, how many points each is worth, and
//! with which random seeds it is checked.

use std::path::Path;

use anyhow::Result;
use course::{Course, Exercise};

use crate::settings::{Entry, SettingsFile};

/// The points for an exercise whose `exercise.toml` gives none.
const DEFAULT_POINTS: f64 = 1.0;
/// The largest number of points that a rubric may give for one setting.
const POINTS_LIMIT: f64 = 10_000.0;

pub struct Rubric<'a> {
    /// In order of number.
    pub items: Vec<RubricItem<'a>>,
    /// The percentage of a late student's total that is taken off.
    pub late_penalty: f64,
    pub scale: Scale,
    /// Whether the rubric lists its exercises. If it does not, every exercise of the course counts.
    pub is_listed: bool,
}

/// The maximum that totals are scaled to when they are written into a grade book.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scale {
    #[default]
    None,
    /// The maximum of the grade book's column.
    ToColumnMaximum,
    To(f64),
}

impl Scale {
    pub fn points(self) -> Option<f64> {
        if let Self::To(points) = self { Some(points) } else { None }
    }
}

/// How one exercise is graded.
#[derive(Clone)]
pub struct RubricItem<'a> {
    pub exercise: &'a Exercise,
    /// The points for the code.
    pub points: f64,
    /// The points for question 1 of the exercise's notes, which is multiple choice.
    pub choice: f64,
    /// The points for questions 2 and 3, whose written answers the instructor marks.
    pub written: [f64; 2],
    pub seeds: Vec<u64>,
    /// Whether code that fails gets part of the points for getting further than the starting code
    /// does.
    pub partial: bool,
}

impl<'a> RubricItem<'a> {
    fn with_defaults(exercise: &'a Exercise) -> Self {
        let points = exercise.config.points.unwrap_or(DEFAULT_POINTS);
        Self { exercise, points, choice: 0.0, written: [0.0; 2], seeds: vec![1], partial: false }
    }

    pub fn max_points(&self) -> f64 {
        self.points + self.choice + self.written[0] + self.written[1]
    }

    /// Applies a setting that may be given for all exercises or for one. Returns false for any
    /// other key.
    fn apply_setting(&mut self, entry: Entry) -> Result<bool> {
        match entry.normalised_key().as_str() {
            "choice" => self.choice = entry.number_up_to(POINTS_LIMIT)?,
            "partial" => self.partial = entry.boolean()?,
            "written" => self.written = written(entry)?,
            "seeds" => self.seeds = seeds(entry)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn written(entry: Entry) -> Result<[f64; 2]> {
    match entry.list()[..] {
        [each] => Ok([each.number_up_to(POINTS_LIMIT)?; 2]),
        [second, third] => {
            Ok([second.number_up_to(POINTS_LIMIT)?, third.number_up_to(POINTS_LIMIT)?])
        }
        _ => Err(entry.error("give the points of questions 2 and 3, as in written = [1, 2]")),
    }
}

fn scale(entry: Entry) -> Result<Scale> {
    match (entry.boolean(), entry.number_up_to(POINTS_LIMIT)) {
        (Ok(is_wanted), _) => Ok(if is_wanted { Scale::ToColumnMaximum } else { Scale::None }),
        (_, Ok(points)) if points > 0.0 => Ok(Scale::To(points)),
        _ => Err(entry.error("give the assignment's points, or true for those in the grade book")),
    }
}

fn seeds(entry: Entry) -> Result<Vec<u64>> {
    let mut seeds = Vec::new();
    for seed in entry.list() {
        let whole = seed.number().ok().filter(|it| *it >= 0.0 && it.fract() == 0.0);
        seeds.push(
            whole.ok_or_else(|| seed.error("a seed is a whole number, as in seeds = [4, 17]"))?
                as u64,
        );
    }
    seeds.sort_unstable();
    seeds.dedup();
    if seeds.is_empty() { Err(entry.error("give at least one seed")) } else { Ok(seeds) }
}

impl<'a> Rubric<'a> {
    pub fn open(course: &'a Course, path: Option<&Path>) -> Result<Self> {
        let none = || Ok(SettingsFile::new("the rubric".into(), String::new()));
        Self::read(course, &path.map_or_else(none, SettingsFile::open)?)
    }

    pub fn read(course: &'a Course, file: &SettingsFile) -> Result<Self> {
        let mut all: Vec<RubricItem> =
            course.exercises.iter().map(RubricItem::with_defaults).collect();
        let (mut late_penalty, mut scale, mut is_listed) = (0.0, Scale::None, false);
        // Read the settings for all exercises in a first pass, so that their position in the file
        // does not matter.
        file.for_each_entry(|entry| {
            match entry.normalised_key().as_str() {
                "exercises" => is_listed = true,
                "scale" => scale = self::scale(entry)?,
                "late-penalty" => late_penalty = penalty(entry)?,
                _ => {
                    for item in &mut all {
                        if !item.apply_setting(entry)? {
                            return Err(entry
                                .unknown_key("seeds, late-penalty, scale, partial, choice, written and [exercises]"));
                        }
                    }
                }
            }
            Ok(())
        })?;
        let mut items = if is_listed { Vec::new() } else { all.clone() };
        file.for_each_entry(|top| {
            for entry in if top.normalised_key() == "exercises" { top.table()? } else { Vec::new() }
            {
                let item = item(course, &all, entry)?;
                if items.iter().any(|other| other.exercise.number == item.exercise.number) {
                    return Err(
                        entry.error(&format!("exercise {} is here twice", item.exercise.number))
                    );
                }
                items.push(item);
            }
            Ok(())
        })?;
        items.sort_by_key(|item| item.exercise.number);
        match items.is_empty() {
            true => Err(file.error("[exercises] is empty. Add a line for each, as in 9 = 2")),
            false => Ok(Self { items, late_penalty, scale, is_listed }),
        }
    }

    /// Unless the rubric lists its exercises, removes those that are not in `numbers`. Returns the
    /// numbers of the removed exercises.
    pub fn restrict_to(&mut self, numbers: &[u32]) -> Vec<u32> {
        let is_other =
            |item: &mut RubricItem| !self.is_listed && !numbers.contains(&item.exercise.number);
        self.items.extract_if(.., is_other).map(|item| item.exercise.number).collect()
    }

    pub fn exercise_numbers(&self) -> Vec<u32> {
        self.items.iter().map(|item| item.exercise.number).collect()
    }

    pub fn max_points(&self) -> f64 {
        self.items.iter().map(RubricItem::max_points).sum()
    }
}

fn penalty(entry: Entry) -> Result<f64> {
    match entry.number_up_to(100.0)? {
        share if share > 0.0 && share < 1.0 => {
            Err(entry.error("this is a percentage: write 10 for a tenth"))
        }
        percentage => Ok(percentage),
    }
}

fn item<'a>(course: &Course, all: &[RubricItem<'a>], entry: Entry) -> Result<RubricItem<'a>> {
    let number = course.exercise(entry.key).map(|exercise| exercise.number).ok();
    let item = all.iter().find(|item| Some(item.exercise.number) == number);
    let missing =
        format!("there is no exercise `{}`. Settings for all go above [exercises]", entry.key);
    let mut item = item.ok_or_else(|| entry.error(&missing))?.clone();
    if !entry.is_table() {
        return Ok(RubricItem { points: entry.number_up_to(POINTS_LIMIT)?, ..item });
    }
    for setting in entry.table()? {
        if setting.normalised_key() == "points" {
            item.points = setting.number_up_to(POINTS_LIMIT)?;
        } else if !item.apply_setting(setting)? {
            return Err(setting.unknown_key("points, seeds, partial, choice and written"));
        }
    }
    Ok(item)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("../../workbook/tests/fixtures/rubric-1.toml");

    fn summarise(text: &str) -> Result<String> {
        let course = Course::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))?;
        let rubric = Rubric::read(
            &course,
            &SettingsFile::new("r".into(), host::files::decode(text.as_bytes())),
        )?;
        let item = |it: &RubricItem| {
            format!(
                "{}:{}+{}{:?}{} ",
                it.exercise.number, it.points, it.choice, it.seeds, it.partial
            )
        };
        Ok(format!(
            "{}late {} of {}",
            rubric.items.iter().map(item).collect::<String>(),
            rubric.late_penalty,
            rubric.max_points()
        ))
    }

    #[test]
    fn the_rubrics_of_the_teaching_plans_are_valid() {
        let one_day = summarise(include_str!("../../../examples/rubrics/one-day.toml")).unwrap();
        assert!(one_day.contains("18:2+0.5[1]false"), "{one_day}");
        let six_weeks =
            summarise(include_str!("../../../examples/rubrics/six-weeks.toml")).unwrap();
        assert!(six_weeks.contains("17:3+1[4, 17]true"), "{six_weeks}");
    }

    #[test]
    fn a_format_1_rubric_is_read_however_it_was_saved() {
        let expected = "1:1.5+0[4, 17]false 9:3+0.5[4, 17]true 28:10+0[5]false late 10 of 15";
        let typed = FORMAT_1
            .replace("1.5", "\"1,5\"")
            .replace("late-penalty = 10", "Late_Penalty = \"10 %\"");
        for text in [FORMAT_1, &format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n\r\n")), &typed] {
            assert_eq!(summarise(text).unwrap(), expected);
        }
        assert_eq!(summarise(&FORMAT_1.to_uppercase().replace("TRUE", "true")).unwrap(), expected);
    }

    #[test]
    fn with_no_rubric_each_exercise_is_worth_one_and_the_capstone_ten() {
        assert!(summarise("").unwrap().contains("27:1+0[1]false 28:10+0[1]false"));
    }

    #[test]
    fn only_a_rubric_that_lists_no_exercises_is_restricted() {
        let course = Course::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap();
        let first: Vec<u32> = (1..=28).collect();
        let max_points = |text: &str| {
            let mut rubric =
                Rubric::read(&course, &SettingsFile::new("r".into(), text.into())).unwrap();
            rubric.restrict_to(&first);
            rubric.max_points()
        };
        assert_eq!([max_points(""), max_points("seeds = [2]")], [37.0; 2]);
        assert_eq!(max_points("[exercises]\n9 = 1\n30 = 2"), 3.0);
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
            let message = summarise(text).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
