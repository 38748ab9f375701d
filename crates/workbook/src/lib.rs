//! The `workbook` command of Cache and Effect, a course on Kubernetes caches and controllers.
//!
//! This crate parses the command line and dispatches. A learner's commands are in the crate
//! `learner`, an instructor's in `classroom`, and a maintainer's in `authoring`. Only `init`,
//! `update` and the front end of `hunt` are here, because they need the copy of the course that is
//! bundled into the binary.

mod bundled;
mod cli;
mod hunting;
mod init;
mod update;

use std::{path::Path, process::ExitCode};

use anyhow::Result;
use authoring::book;
use clap::Parser;
use course::{Course, Exit};

use crate::{
    bundled::FILES,
    cli::{Cli, Command},
};

pub fn main() -> ExitCode {
    learner::run_main(run(Cli::parse().command))
}

async fn run(command: Command) -> Result<Exit> {
    // Some commands work outside a course too.
    let found = Course::find();
    let course = || found.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"));
    let render = async |root: &Path| book::render(course()?, root).await;
    match command {
        Command::Learner(command) => learner::run(command, found).await,
        Command::Update { from } => update::update(from.as_deref()),
        Command::Hunt(options) => hunting::hunt(course(), &options).await,
        Command::EnterPrivateNetwork { sockets, webhook_socket, webhook_port, command } => {
            let code =
                hunt::enter_private_network(&sockets, webhook_socket, webhook_port, &command);
            std::process::exit(code.await?.into())
        }
        Command::Book => book::build(course()?).await,
        Command::Serve => book::serve(course()?).await,
        Command::Init { folder } => init::init(&folder),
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
