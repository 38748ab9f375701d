//! `workbook dev`.

use anyhow::Result;
use clap::Subcommand;
use course::{ClusterOption, Course, Exit, bundled::File};

use crate::{book::parts, crowd, hunts, lessons, record, replay, soak, verify};

#[derive(Subcommand)]
pub enum Command {
    /// Run starters, solutions and variants, and see that each gets its stated verdict
    Verify(verify::Options),
    /// Do so on many seeds, idle and busy, and go on where the last soak left off
    Soak(soak::Options),
    /// Check exercise 9 with many Mirrors, and say what that cost the checker
    Crowd {
        /// 500 or 5000
        mirrors: usize,
    },
    /// Time the drill of a solution with its trials one after another
    InTurn {
        /// A number or a slug
        exercise: String,
    },
    /// Hunt in programs with known bugs and in correct ones. `make test-hunt` makes some of them
    Hunts(hunts::Options),
    /// Run each lesson's script, and see that it succeeds
    Lessons(ClusterOption),
    /// Make old controllers of Kubernetes wedge, and new ones recover, under one schedule
    ReplayUpstream,
    /// Record again the traces and lesson outputs that the book shows
    Record {
        /// Exercises, lessons, `upstream` or `hunting` [default: all]
        names: Vec<String>,
    },
    /// Print a generated part of a page of the book
    #[command(subcommand)]
    Part(parts::Part),
}

pub async fn run(course: &Course, carried: &[File], command: Command) -> Result<Exit> {
    match command {
        Command::Verify(options) => verify::verify(course, &options).await,
        Command::Soak(options) => soak::soak(course, carried, &options).await,
        Command::Crowd { mirrors } => crowd::crowd(course, mirrors).await,
        Command::InTurn { exercise } => crowd::in_turn(course, &exercise).await,
        Command::Hunts(options) => hunts::test(course, &options).await,
        Command::Lessons(on) => lessons::check_all(course, on.cluster).await,
        Command::ReplayUpstream => replay::replay(course).await,
        Command::Record { names } => record::record(course, &names).await,
        Command::Part(part) => {
            print!("{}", parts::render(course, &part)?);
            Ok(Exit::Pass)
        }
    }
}
