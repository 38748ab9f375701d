//! The commands that a learner of the course uses, such as `check`, `watch`, `hint` and `progress`.
//! Each has its own module. They are in a separate crate and program, so that the first check does
//! not wait for the instructor's and authors' tools to compile.
//!
//! Only the commands that build an exercise run cargo, so the others work while a `Cargo.toml` is
//! broken. Child processes end with this process (see `host::process`), so nothing is left behind
//! even after SIGKILL.

mod check;
mod clean;
mod cli;
mod cloud;
mod clusters;
mod demo;
mod doctor;
mod exec;
mod footer;
mod hints;
mod keys;
mod live_run;
mod page;
mod printer;
mod progress;
mod progress_view;
mod reset;
mod solution;
mod trace_view;
mod watch;

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
pub use cli::Command;
use course::{Course, Exit, disk_space, traces};

/// The body of a `main` function: runs `command`, prints any error, and returns the exit code.
#[tokio::main]
pub async fn run_main(command: impl Future<Output = Result<Exit>>) -> ExitCode {
    host::logging::init();
    host::process::allow_many_open_files();
    let exit = command.await.unwrap_or_else(|error| {
        disk_space::print_error_with_advice(&error);
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

/// Runs one of the learner's commands. `course` is the result of [`Course::find`]. An error in it
/// does not stop `trace` or `page` if the user has named the trace (a saved run) to read.
pub async fn run(command: Command, course: Result<Course>) -> Result<Exit> {
    let or_latest = |file: Option<PathBuf>, course: Result<Course>| {
        file.map_or_else(|| traces::latest(&course?), Ok)
    };
    match command {
        Command::Watch(options) => watch::watch(&course?, &options).await,
        Command::Check(options) => check::check(&course?, &options).await,
        Command::Run(options) => live_run::run(&course?, &options).await,
        Command::Progress { exercise, route } => {
            progress_view::show(&course?, exercise.as_deref(), route)
        }
        Command::Hint { exercise } => hints::next(&course?, &exercise),
        Command::Solution { exercise, yes } => solution::show(&course?, &exercise, yes),
        Command::Reset(options) => reset::reset(&course?, &options),
        Command::Trace(options) => {
            trace_view::trace(&or_latest(options.file.clone(), course)?, &options)
        }
        Command::Page { file, out } => page::page(&or_latest(file, course)?, out.as_deref()),
        Command::Demo(on) => demo::demo(&course?, on.cluster).await,
        Command::Cluster(command) => clusters::run(&course?, command).await,
        Command::Cloud => cloud::serve().await,
        Command::Fetch => clusters::fetch_tools(&course?).await,
        Command::Doctor => doctor::doctor(&course?).await,
        Command::Clean => clean::clean(&course?),
    }
}

/// The `main` of the learner's program. For any other command, it builds and runs `workbook`, the
/// program that also has the instructor's and authors' commands.
pub fn main() -> ExitCode {
    #[derive(Parser)]
    #[command(name = "workbook", version)]
    enum Cli {
        #[command(flatten)]
        Learner(Command),
        #[command(external_subcommand)]
        Other(Vec<OsString>),
    }
    run_main(async {
        match Cli::parse() {
            Cli::Learner(command) => run(command, Course::find()).await,
            Cli::Other(arguments) => {
                let mut cargo = std::process::Command::new("cargo");
                cargo.args(["run", "--package=workbook", "--manifest-path"]);
                Err(cargo
                    .arg(Course::find()?.root.join("Cargo.toml"))
                    .arg("--")
                    .args(arguments)
                    .exec()
                    .into())
            }
        }
    })
}
