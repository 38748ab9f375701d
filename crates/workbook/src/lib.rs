//! The command line, and the learner's commands.
//!
//! No clean-up depends on a signal handler. Whatever it starts is tied to it (see `host::process`), so
//! Ctrl-C and SIGKILL leave as little behind as a normal end.

mod carried;
mod check;
mod cli;
mod clusters;
mod demo;
mod hunting;
mod init;
mod learner;
mod live;
mod looking;
mod page;
mod printer;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use authoring::book;
use clap::Parser;
use course::{Course, Exit, report, traces};

use crate::{
    carried::FILES,
    cli::{Cli, Command},
    learner::{doctor, hints, overview, reset, solution, watch},
};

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
    let render = async |root: &Path| book::render(course()?, root).await;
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
        Command::Reset(options) => reset::reset(course()?, &options),
        Command::Trace(look) => looking::trace(&or_latest(look.file.clone())?, &look),
        Command::Page { file, out } => page::page(&or_latest(file)?, out.as_deref()),
        Command::Hunt(options) => hunting::hunt(course(), &options).await,
        Command::Demo(on) => demo::demo(course()?, on.cluster).await,
        Command::Cluster(command) => clusters::run(course()?, command).await,
        Command::Book => book::build(course()?).await,
        Command::Serve => book::serve(course()?).await,
        Command::Init { folder } => init::init(&folder),
        Command::Fetch => clusters::fetch_tools(course()?).await,
        Command::Doctor => doctor::doctor(course()?).await,
        Command::Submit { out, anyway } => classroom::submit(course()?, &out, anyway).await,
        Command::Grade(options) => classroom::grade(course()?, FILES, &options).await,
        Command::Handout { folder, sealed } => {
            classroom::handout(course()?, &folder, sealed, render).await
        }
        Command::Unseal { due, out } => classroom::unseal(course()?, &out, &due, render).await,
        Command::Deals { roster, out } => classroom::deals(course()?, &roster, &out),
        Command::Mark { question, out } => classroom::mark(course()?, &question, &out),
        Command::Gradescope { rubric, minutes, out } => {
            classroom::gradescope(course()?, rubric.as_deref(), minutes, &out)
        }
        Command::Dev(command) => authoring::run(course()?, FILES, command).await,
    }
}
