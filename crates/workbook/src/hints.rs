//! `hint`, and the progress file in which it remembers how many it has given.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use trace::terminal::BOLD;

use crate::{
    Exit,
    course::{Course, read, write},
    report,
};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Progress {
    format: u32,
    /// By exercise number.
    #[serde(default)]
    hints: BTreeMap<String, usize>,
    /// Whatever a later release adds within this format is kept.
    #[serde(flatten)]
    rest: toml::Table,
}

impl Progress {
    fn open(path: &Path) -> Result<Self> {
        let fresh = Self { format: FORMAT, hints: BTreeMap::new(), rest: toml::Table::new() };
        if !path.exists() {
            return Ok(fresh);
        }
        let Ok(progress) = read(path).and_then(|text| Ok(toml::from_str::<Self>(&text)?)) else {
            let aside = path.with_extension("damaged");
            fs::rename(path, &aside)?;
            anstream::eprintln!(
                "The progress file was damaged. It is now {}.",
                report::shown(&aside)
            );
            return Ok(fresh);
        };
        ensure!(
            progress.format <= FORMAT,
            "{} is from a later workbook: update this one",
            path.display()
        );
        Ok(progress)
    }

    fn save(&self, path: &Path) -> Result<()> {
        let draft = path.with_extension(format!("{}.tmp", std::process::id()));
        write(&draft, &toml::to_string(self)?)?;
        Ok(fs::rename(draft, path)?)
    }
}

/// Shows the hints given so far, and one more.
pub fn next(course: &Course, exercise: &str) -> Result<Exit> {
    let exercise = course.exercise(exercise)?;
    let (hints, path) = (&exercise.about.hints, course.state().join("progress.toml"));
    let mut progress = Progress::open(&path)?;
    let given = progress.hints.entry(exercise.number.to_string()).or_default();
    *given = given.saturating_add(1).min(hints.len());
    for (hint, number) in hints[..*given].iter().zip(1..) {
        let text = report::paragraph(&hint.trim().replace('\n', " "), report::width());
        anstream::println!("{BOLD}Hint {number} of {}{BOLD:#}\n{text}", hints.len());
    }
    match *given < hints.len() {
        true => anstream::println!("`make hint {}` again gives the next.", exercise.number),
        false => {
            anstream::println!("That was the last. The answer is in solutions/{}.", exercise.name)
        }
    }
    progress.save(&path)?;
    Ok(Exit::Pass)
}
