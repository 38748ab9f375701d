//! A case's pool of bugs, and the deals that plant two of them in its solution.

use anyhow::{Result, anyhow, ensure};

use crate::{
    Course, Exercise,
    sources::{Expect, Sources, Variant, sha256},
};

pub const REPORT: &str = "report.md";
/// The deal that is the starter.
pub const SHIPPED: u64 = 1;

const OPENING: &str = "<!-- deal ";

pub struct Pool {
    solution: Sources,
    package: [String; 2],
    pub bugs: Vec<Variant>,
}

pub struct Deal<'a> {
    pub bugs: [&'a Variant; 2],
    pub sources: Sources,
    pub report: String,
}

impl Pool {
    pub fn of(course: &Course, exercise: &Exercise) -> Result<Self> {
        let number = exercise.number;
        ensure!(exercise.is_case(), "exercise {number} is not a case, so it has only one starter.");
        ensure!(
            course.has_solution(exercise),
            "this copy of the course has one deal of exercise {number}. Your instructor can give you another."
        );
        let folder = course.solution(exercise)?;
        Ok(Self {
            solution: Sources::read(&folder)?,
            package: ["solution", "exercise"].map(|word| format!("\"{word}-{number}\"")),
            bugs: Variant::all_in(&folder.join("bugs"))?,
        })
    }

    /// Every pair, in an order that is fixed, and that puts off meeting a bug again.
    pub fn pairs(&self) -> Vec<[&Variant; 2]> {
        let bugs = self.bugs.iter().enumerate();
        let mut pairs: Vec<_> = bugs
            .flat_map(|(at, one)| self.bugs[at + 1..].iter().map(move |other| [one, other]))
            .collect();
        pairs.sort_by_cached_key(|[one, other]| {
            sha256(format!("{} {}", one.name, other.name).as_bytes())
        });
        pairs.rotate_left(1);
        for next in 1..pairs.len() {
            let last_met = |bug: &Variant| {
                pairs[..next].iter().rposition(|pair| pair.iter().any(|it| it.name == bug.name))
            };
            let stalest =
                (next..pairs.len()).min_by_key(|at| pairs[*at].map(last_met).into_iter().max());
            pairs.swap(next, stalest.unwrap_or(next));
        }
        pairs.rotate_right(1);
        pairs
    }

    /// Seeds that follow each other go through every pair.
    pub fn deal(&self, seed: u64) -> Result<Deal<'_>> {
        let pairs = self.pairs();
        let mut bugs = pairs[(seed % pairs.len() as u64) as usize];
        bugs.sort_by_key(|bug| day_of(&bug.report));
        let mut sources = self.plant(&bugs)?;
        let [ours, theirs] = &self.package;
        sources.0.entry("Cargo.toml".into()).and_modify(|it| *it = it.replace(ours, theirs));
        let [first, second] = bugs.map(|bug| &bug.report);
        let report = format!(
            "{OPENING}{seed} -->\nFrom whoever was on call last week. Two things are still open.\n\n\
             {first}\n\n{second}\n\nI could not make either happen again. Over to you.\n"
        );
        Ok(Deal { bugs, sources, report })
    }

    /// Each bug is a patch to the solution, so they are merged, and not applied in turn.
    pub fn plant(&self, bugs: &[&Variant]) -> Result<Sources> {
        let mut sources = self.solution.clone();
        for bug in bugs {
            let alone = bug.apply(&self.solution)?;
            for (path, text) in &mut sources.0 {
                *text = diffy::merge(&self.solution.0[path], text, &alone.0[path])
                    .map_err(|_| anyhow!("the bug {} touches another in {path}", bug.name))?;
            }
        }
        Ok(sources)
    }
}

/// What a program with just these bugs must earn.
pub fn symptoms(bugs: &[&Variant]) -> Expect {
    Expect::Each(bugs.iter().map(|bug| bug.expect.to_string()).collect())
}

/// The seed that `report` was dealt from.
pub fn seed_of(report: &str) -> Option<u64> {
    report.split_once(OPENING)?.1.split(' ').next()?.parse().ok()
}

fn day_of(report: &str) -> Option<usize> {
    let days = ["Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    days.iter().position(|day| report.contains(day))
}
