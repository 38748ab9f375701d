//! The subcommands of `workbook dev`, which are for people who work on the course.
//!
//! A starter is the code that a learner begins with, and a variant is a patch to a solution. A hunt
//! injects faults into a controller to find its bugs.

use anyhow::Result;
use clap::Subcommand;
use course::{ClusterOption, Course, Exit, bundled::File};

use crate::{book::parts, hunts, lessons, measurements, mutants, record, soak, upstream, verify};

#[derive(Subcommand)]
pub enum Command {
    /// Run starters, solutions and variants, and see that each gets its stated verdict
    Verify(verify::Options),
    /// Do the same on many seeds, on an idle and on a busy machine. It resumes after a stop
    Soak(soak::Options),
    /// See that the drills catch mutants of the solutions. Run it through `make test-mutants`
    Mutants(mutants::Options),
    /// For the benchmark: check exercise 9 with many objects, and print the CPU time and memory used
    ManyObjects {
        /// 500 or 5000
        count: usize,
    },
    /// For the benchmark: time the check of a solution with its tests run one after another
    TimeSerially {
        /// A number or a slug
        exercise: String,
    },
    /// Hunt in programs with known bugs and in correct ones. Run it through `make test-hunt`
    Hunts(hunts::Options),
    /// Run each lesson's script, and see that it succeeds
    Lessons {
        /// Folders in `examples` [default: all that are in Rust]
        names: Vec<String>,
        #[command(flatten)]
        on: ClusterOption,
    },
    /// Reproduce a bug that left Kubernetes 1.18's controllers stuck, and see that 1.34's recover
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

pub async fn run(course: &Course, bundled: &[File], command: Command) -> Result<Exit> {
    match command {
        Command::Verify(options) => verify::verify(course, &options).await,
        Command::Soak(options) => soak::soak(course, bundled, &options).await,
        Command::Mutants(options) => mutants::test(course, &options).await,
        Command::ManyObjects { count } => measurements::many_objects(course, count).await,
        Command::TimeSerially { exercise } => measurements::time_serially(course, &exercise).await,
        Command::Hunts(options) => hunts::test(course, &options).await,
        Command::Lessons { names, on } => lessons::test(course, &names, on.cluster).await,
        Command::ReplayUpstream => upstream::replay(course).await,
        Command::Record { names } => record::record(course, &names).await,
        Command::Part(part) => {
            print!("{}", parts::render(course, &part)?);
            Ok(Exit::Pass)
        }
    }
}
