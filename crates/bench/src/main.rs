//! `make bench`: measures what a learner and an instructor wait for. Each figure is the ratio of
//! our time to a baseline that was measured in the same run, so that it means much the same on any
//! machine. Linux only.
//!
//! `docs/figures.md` describes each name in `NAMES`.

mod checks;
mod course_copy;
mod drills;
mod figure;
mod first_verdict;
mod grading;
mod hunts;
mod memory;
mod proxy_delay;

use std::{path::Path, time::Instant};

use anyhow::{Result, ensure};

use crate::{
    course_copy::{CourseCopy, WORKBOOK},
    figure::Figure,
};

const NAMES: [&str; 12] = [
    "first-verdict",
    "cold-check",
    "memory",
    "tenfold",
    "proxy-delay",
    "warm-check",
    "by-hand",
    "capstone",
    "grade-class",
    "hunt",
    "hunt-tenfold",
    "drills",
];

#[tokio::main]
async fn main() -> Result<()> {
    let (strict_flags, chosen): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|it| it == "--strict");
    for name in &chosen {
        ensure!(NAMES.contains(&name.as_str()), "there is no {name}. Choose from {NAMES:?}");
    }
    let is_chosen = |name: &&str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    let (root, began) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), Instant::now());
    let root = root.canonicalize()?;
    let course = CourseCopy::copy(&root, !is_chosen(&"first-verdict"))?;

    let (mut figures, file): (Vec<Figure>, _) = (Vec::new(), root.join("target/bench.json"));
    for name in NAMES.into_iter().filter(is_chosen) {
        println!("{:>5} s  {name}", began.elapsed().as_secs());
        if name != "first-verdict" {
            course.make(&[WORKBOOK])?;
        }
        let figure = match name {
            "first-verdict" => first_verdict::measure(&course)?,
            "cold-check" => checks::cold(&course).await?,
            "tenfold" => memory::scaling(&course)?,
            "warm-check" => checks::warm(&course)?,
            "by-hand" => checks::against_kubectl(&course)?,
            "capstone" => checks::capstone(&course)?,
            "hunt" => hunts::full_hunt(&course)?,
            "hunt-tenfold" => hunts::scaling(&course)?,
            "drills" => drills::measure(&course, &root)?,
            "grade-class" => grading::measure(&course)?,
            // These two have no limit to meet, and so no row in the table.
            _ => {
                let remark = match name {
                    "memory" => memory::peak_of_checks(&course)?,
                    _ => proxy_delay::measure().await?,
                };
                println!("         {remark}");
                continue;
            }
        };
        figure.add_to(&file)?;
        figures.push(figure);
    }
    println!("\n{}", figure::table(&figures));
    println!("That took {} s. The ratios are in target/bench.json.", began.elapsed().as_secs());
    ensure!(strict_flags.is_empty() || figures.iter().all(Figure::is_met), "a target was missed");
    Ok(())
}
