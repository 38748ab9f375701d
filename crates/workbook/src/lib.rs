//! The checker: builds a probe, runs its drill on a real cluster, and says what happened.
//!
//! No clean-up depends on a signal handler. Whatever it starts is tied to it (see `cluster::process`), so
//! Ctrl-C and SIGKILL leave as little behind as a normal end.

mod book;
mod builds;
mod carried;
mod check;
mod cli;
mod clusters;
mod contents;
mod course;
mod course_files;
mod demo;
mod dev;
mod grade;
mod init;
mod learner;
mod live;
mod report;
mod sources;
mod teaching;
mod traces;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;

use crate::{
    cli::{Cli, Command},
    course::Course,
    learner::{doctor, hints, overview, reset, solution, watch},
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
pub async fn main() -> ExitCode {
    host::process::allow_many_open_files();
    let exit = run(Cli::parse().command).await.unwrap_or_else(|error| {
        report::error(&error);
        Exit::Broken
    });
    ExitCode::from(exit as u8)
}

async fn run(command: Command) -> Result<Exit> {
    // Some commands work outside a course too.
    let found = Course::find();
    let course = || found.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"));
    let or_latest = |file: Option<PathBuf>| file.map_or_else(|| traces::latest(course()?), Ok);
    match command {
        Command::Watch(options) => watch::watch(course()?, &options).await,
        Command::Check(options) => check::check(course()?, &options).await,
        Command::Run(options) => live::run(course()?, &options).await,
        Command::Progress { exercise } => {
            let exercise = exercise.map(|name| course()?.exercise(&name)).transpose()?;
            overview::show(course()?, exercise)
        }
        Command::Hint { exercise } => hints::next(course()?, course()?.exercise(&exercise)?),
        Command::Solution { exercise, yes } => {
            solution::show(course()?, course()?.exercise(&exercise)?, yes)
        }
        Command::Reset { exercise } => reset::reset(course()?, course()?.exercise(&exercise)?),
        Command::Trace { file } => live::replay(&or_latest(file)?),
        Command::Page { file, out } => traces::page(&or_latest(file)?, out.as_deref()),
        Command::Demo(on) => demo::demo(course()?, on.cluster).await,
        Command::Cluster(command) => clusters::run(course()?, command).await,
        Command::Book => book::build(course()?).await,
        Command::Serve => book::serve(course()?).await,
        Command::Init { folder } => init::init(&folder),
        Command::Fetch => clusters::fetch_tools(course()?).await,
        Command::Doctor => doctor::doctor(course()?).await,
        Command::Submit { out, anyway } => teaching::submit(course()?, &out, anyway).await,
        Command::Grade(options) => grade::grade(course()?, &options).await,
        Command::Handout { folder } => teaching::handout(course()?, &folder).await,
        Command::Gradescope { rubric, out } => {
            teaching::gradescope(course()?, rubric.as_deref(), &out)
        }
        Command::Dev(command) => dev::run(course()?, command).await,
    }
}
