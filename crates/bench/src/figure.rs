//! One ratio, and the table of them.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

/// How many times a figure is measured, unless once takes minutes.
pub const REPEATS: usize = 5;

#[derive(Clone, Serialize)]
pub struct Figure {
    pub name: &'static str,
    pub ratio: f64,
    pub ours: f64,
    pub divided_by: f64,
    pub unit: &'static str,
    pub at_most: f64,
    /// What the two were made of.
    pub parts: String,
}

impl Figure {
    pub fn new(
        name: &'static str,
        at_most: f64,
        ours: f64,
        divided_by: f64,
        parts: String,
    ) -> Self {
        Self { name, ratio: ours / divided_by, ours, divided_by, unit: "s", at_most, parts }
    }

    /// The one with the middle ratio, so that its two times are of one pair.
    pub fn median_of(mut figures: Vec<Self>) -> Self {
        figures.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        let (least, most) = (figures[0].ratio, figures[figures.len() - 1].ratio);
        let middle = figures.swap_remove(figures.len() / 2);
        Self { parts: format!("{}; ratios from {least:.2} to {most:.2}", middle.parts), ..middle }
    }

    /// Puts it in the list in `file`, in place of any of the same name.
    pub fn add_to(&self, file: &Path) -> Result<()> {
        let stored = std::fs::read(file).unwrap_or_default();
        let mut all: Vec<Value> = serde_json::from_slice(&stored).unwrap_or_default();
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
        let Figure { name, ratio, ours, divided_by, unit, at_most, parts } = it;
        let [ours, divided_by] = [ours, divided_by].map(|it| format!("{it:.2} {unit}"));
        let word = if it.is_met() { "met" } else { "MISSED" };
        format!(
            "{name:<14} {ratio:>5.2} {at_most:>8.2}  {word:<6} {ours:>10} {divided_by:>11}  {parts}\n"
        )
    };
    let head = format!("{:<14} ratio  at most  {:<6} {:>10}  divided by\n", "name", "", "ours");
    head + &figures.iter().map(row).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_of_the_ratios_and_a_miss_is_told() {
        let pair = |(ours, bare)| Figure::new("wait", 1.2, ours, bare, "parts".into());
        let median = Figure::median_of([(9.0, 9.0), (8.0, 2.0), (3.0, 2.0)].map(pair).into());
        assert_eq!((median.ours, median.divided_by, median.is_met()), (3.0, 2.0, false));
        let table = table(&[median]);
        assert!(table.contains("MISSED") && table.contains("from 1.00 to 4.00"), "{table}");
    }
}
