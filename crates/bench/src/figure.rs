//! A figure is one result of the benchmark: the measured cost of one of the course's commands
//! (`ours`) divided by a baseline, with the limit that this ratio should meet.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many times a figure is measured, unless once takes minutes.
pub const REPEATS: usize = 5;

/// The CPU time and the peak memory of a process.
#[derive(Deserialize)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: f64,
}

impl Cost {
    pub fn per(self, count: f64) -> Self {
        Self { seconds: self.seconds / count, megabytes: self.megabytes / count }
    }
}

#[derive(Clone, Serialize)]
pub struct Figure {
    pub name: &'static str,
    pub ratio: f64,
    pub ours: f64,
    pub divided_by: f64,
    pub unit: &'static str,
    pub at_most: f64,
    #[serde(rename = "parts")]
    pub details: String,
}

impl Figure {
    pub fn new(
        name: &'static str,
        at_most: f64,
        ours: f64,
        divided_by: f64,
        details: String,
    ) -> Self {
        Self { name, ratio: ours / divided_by, ours, divided_by, unit: "s", at_most, details }
    }

    /// Compares the cost per object of a large run with that of a small one. The figure is for CPU
    /// time or for memory, whichever grew more.
    pub fn growth(name: &'static str, small: Cost, large: Cost, details: &str) -> Self {
        let (cpu, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
        let details = format!("{details}; CPU {cpu:.2}, memory {memory:.2}");
        match cpu >= memory {
            true => Self::new(name, 1.2, large.seconds, small.seconds, details),
            false => Self {
                unit: "MB",
                ..Self::new(name, 1.2, large.megabytes, small.megabytes, details)
            },
        }
    }

    /// The figure with the median ratio, so that its cost and its baseline come from the same
    /// repetition.
    pub fn median_of(mut figures: Vec<Self>) -> Self {
        figures.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        let (least, most) = (figures[0].ratio, figures[figures.len() - 1].ratio);
        let middle = figures.swap_remove(figures.len() / 2);
        Self {
            details: format!("{}; ratios from {least:.2} to {most:.2}", middle.details),
            ..middle
        }
    }

    /// Adds this figure to the JSON list in `file`, in place of any of the same name.
    pub fn add_to(&self, file: &Path) -> Result<()> {
        let mut all: Vec<Value> = match file.exists() {
            true => serde_json::from_str(&host::files::read(file)?)?,
            false => Vec::new(),
        };
        all.retain(|it| it["name"] != self.name);
        all.push(serde_json::to_value(self)?);
        host::files::replace(file, serde_json::to_string_pretty(&all)? + "\n")
    }

    pub fn is_met(&self) -> bool {
        self.ratio <= self.at_most
    }
}

pub fn repeated<T>(mut measure: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    (0..REPEATS).map(|_| measure()).collect()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn table(figures: &[Figure]) -> String {
    let row = |it: &Figure| {
        let Figure { name, ratio, ours, divided_by, unit, at_most, details } = it;
        let [ours, divided_by] = [ours, divided_by].map(|it| format!("{it:.2} {unit}"));
        let word = if it.is_met() { "met" } else { "MISSED" };
        format!(
            "{name:<14} {ratio:>5.2} {at_most:>8.2}  {word:<6} {ours:>10} {divided_by:>11}  {details}\n"
        )
    };
    let head = format!("{:<14} ratio  at most  {:<6} {:>10}  divided by\n", "name", "", "ours");
    head + &figures.iter().map(row).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_of_the_ratios_and_a_miss_is_reported() {
        let pair = |(ours, bare)| Figure::new("wait", 1.2, ours, bare, "details".into());
        let median = Figure::median_of([(9.0, 9.0), (8.0, 2.0), (3.0, 2.0)].map(pair).into());
        assert_eq!((median.ours, median.divided_by, median.is_met()), (3.0, 2.0, false));
        let table = table(&[median]);
        assert!(table.contains("MISSED") && table.contains("from 1.00 to 4.00"), "{table}");
    }
}
