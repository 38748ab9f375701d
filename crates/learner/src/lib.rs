//! The learner's commands. They are a crate and a program of their own, so that a first check does not
//! wait for grading, the book and the hunt to compile.
//!
//! Only a check calls cargo, so the rest work while a manifest is broken. No clean-up depends on a signal
//! handler. Whatever is started is tied to this process (see `host::process`), so Ctrl-C and SIGKILL leave
//! as little behind as a normal end.

mod check;
mod clean;
mod cli;
mod clusters;
mod demo;
mod doctor;
mod exec;
mod footer;
mod hints;
mod keys;
mod live;
mod looking;
mod overview;
mod page;
mod printer;
mod progress;
mod reset;
mod solution;
mod watch;

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
pub use cli::Command;
use course::{Course, Exit, space, traces};

/// Runs one command as the whole of a program.
#[tokio::main]
pub async fn finish(command: impl Future<Output = Result<Exit>>) -> ExitCode {
    host::process::allow_many_open_files();
    let exit = command.await.unwrap_or_else(|error| {
        space::complain(&error);
        Exit::Broken
    });
    ExitCode::from(exit as u8)
}

pub async fn run(command: Command) -> Result<Exit> {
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
        Command::Reset(options) => reset::reset(course()?, &options),
        Command::Trace(look) => looking::trace(&or_latest(look.file.clone())?, &look),
        Command::Page { file, out } => page::page(&or_latest(file)?, out.as_deref()),
        Command::Demo(on) => demo::demo(course()?, on.cluster).await,
        Command::Cluster(command) => clusters::run(course()?, command).await,
        Command::Fetch => clusters::fetch_tools(course()?).await,
        Command::Doctor => doctor::doctor(course()?).await,
        Command::Clean => clean::clean(course()?),
    }
}

/// The program that has only these commands. For any other it builds `workbook`, and becomes that.
pub fn main() -> ExitCode {
    #[derive(Parser)]
    #[command(name = "workbook", version)]
    enum Cli {
        #[command(flatten)]
        Ours(Command),
        #[command(external_subcommand)]
        Other(Vec<OsString>),
    }
    finish(async {
        match Cli::parse() {
            Cli::Ours(command) => run(command).await,
            Cli::Other(words) => {
                let mut cargo = std::process::Command::new("cargo");
                cargo.args(["run", "--package=workbook", "--manifest-path"]);
                Err(cargo
                    .arg(Course::find()?.root.join("Cargo.toml"))
                    .arg("--")
                    .args(words)
                    .exec()
                    .into())
            }
        }
    })
}
