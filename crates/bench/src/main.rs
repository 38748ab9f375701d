//! Measures what a learner and an instructor wait for. Each figure is a ratio of two things that
//! were measured in the same run, so that it means much the same on any machine. Linux only.
//!
//! `docs/figures.md` has the methods in words.

mod checks;
mod class;
mod course;
mod delay;
mod figure;
mod first_verdict;
mod memory;

use std::{path::Path, process::ExitCode, time::Instant};

use anyhow::{Result, ensure};

use crate::{course::Course, figure::Figure};

const NAMES: [&str; 8] = [
    "first-verdict",
    "cold-check",
    "memory",
    "tenfold",
    "proxy-delay",
    "warm-check",
    "by-hand",
    "grade-class",
];

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    for name in &chosen {
        ensure!(NAMES.contains(&name.as_str()), "there is no {name}. Choose from {NAMES:?}");
    }
    let is_chosen = |name: &&str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    let (root, began) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), Instant::now());
    let root = root.canonicalize()?;
    let course = Course::copy(&root, !is_chosen(&"first-verdict"))?;

    let (mut figures, mut remarks): (Vec<Figure>, Vec<String>) = Default::default();
    for name in NAMES.into_iter().filter(is_chosen) {
        eprintln!("{:>5} s  measuring {name}", began.elapsed().as_secs());
        match name {
            "first-verdict" => figures.push(first_verdict::measure(&course)?),
            "cold-check" => figures.push(checks::cold(&course).await?),
            "memory" => remarks.push(memory::of_checks(&course)?),
            "tenfold" => figures.push(memory::tenfold(&course)?),
            "proxy-delay" => remarks.push(delay::measure().await?),
            "warm-check" => figures.push(checks::warm(&course)?),
            "by-hand" => figures.push(checks::by_hand(&course)?),
            _ => figures.push(class::measure(&course)?),
        }
    }

    println!("\n{}\n{}", figure::table(&figures), remarks.join("\n"));
    std::fs::write(root.join("target/bench.json"), serde_json::to_string_pretty(&figures)? + "\n")?;
    println!("That took {} s. The ratios are in target/bench.json.", began.elapsed().as_secs());
    Ok(if figures.iter().all(Figure::is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
