//! The checker: builds a probe, runs its drill on a real cluster, and says what happened.
//!
//! There is no signal handler. Whatever it starts is tied to it (see `cluster::process`), so
//! Ctrl-C and SIGKILL leave as little behind as a normal end.

mod book;
mod builds;
mod check;
mod cli;
mod clusters;
mod course;
mod demo;
mod dev;
mod hints;
mod live;
mod report;
mod sources;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use trace::terminal::RED;

use crate::{
    cli::{Cli, Command},
    course::Course,
};

/// The exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Pass = 0,
    Fail = 1,
    /// Bad usage or a broken set-up. clap exits with the same.
    Broken = 2,
    Inconclusive = 3,
}

#[tokio::main]
async fn main() -> ExitCode {
    let exit = run(Cli::parse().command).await.unwrap_or_else(|error| {
        anstream::eprintln!("{RED}error:{RED:#} {error:#}");
        Exit::Broken
    });
    ExitCode::from(exit as u8)
}

async fn run(command: Command) -> Result<Exit> {
    match command {
        Command::Check(options) => check::check(&Course::find()?, &options).await,
        Command::Run(options) => live::run(&Course::find()?, &options).await,
        Command::Demo(on) => demo::demo(&Course::find()?, on.cluster).await,
        Command::Hint { exercise } => hints::next(&Course::find()?, &exercise),
        Command::Trace { file } => live::replay(&file),
        Command::Cluster(command) => clusters::run(&Course::find()?, command).await,
        Command::Book => book::build(&Course::find()?).await,
        Command::Serve => book::serve(&Course::find()?).await,
        Command::Dev(command) => dev::run(&Course::find()?, command).await,
    }
}
