//! Builds and serves the book.

mod links;
mod map;
pub mod parts;

use std::{env, process::Stdio};

use anyhow::{Context, Result, bail, ensure};
use course::{
    Course, Exit,
    builds::{self, Built},
    report,
};
use host::{process::Group, tools::MDBOOK};
use tokio::process::Command;

/// mdBook, with its preprocessor and this program on the `PATH` for the pages to call.
async fn mdbook(course: &Course) -> Result<Command> {
    ensure!(
        course.has_solutions(),
        "building the book needs the solutions, and this copy of the course has none.\n\
         It came with the book built: open book/index.html in a browser."
    );
    let program = course.tools()?.program(&MDBOOK).await?;
    anstream::eprintln!("Building the book's preprocessor. The first time takes a minute.");
    let mut cargo = builds::cargo(course, &course.root);
    let preprocessor =
        match builds::build(cargo.args(["build", "--package", "cmdrun"]), "crates/cmdrun").await? {
            Built::Binary(path) => path,
            Built::Rejected(message) => bail!("{message}"),
        };
    let ours = [env::current_exe()?, preprocessor].map(|mut path| {
        path.pop();
        path
    });
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new(program);
    command.current_dir(&course.root);
    command.env("PATH", env::join_paths(ours.into_iter().chain(env::split_paths(&path)))?);
    Ok(command)
}

pub async fn build(course: &Course) -> Result<Exit> {
    let mut mdbook = mdbook(course).await?;
    // mdBook only warns of a missing include or an unclosed tag, and then exits with 0.
    let output = Group::new()?.output(mdbook.arg("build").env("MDBOOK_LOG", "warn")).await?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() && complaints.trim().is_empty(),
        "the book did not build:\n{complaints}"
    );

    let folder = course.root.join("book");
    let problems = links::problems(&folder)?;
    ensure!(problems.is_empty(), "the book has mistakes:\n  {}", problems.join("\n  "));
    anstream::println!("The book is in {}", report::shown(&folder.join("index.html")));
    Ok(Exit::Pass)
}

pub async fn serve(course: &Course) -> Result<Exit> {
    let (mut mdbook, group) = (mdbook(course).await?, Group::new()?);
    mdbook.args(["serve", "--hostname", "127.0.0.1"]).stdin(Stdio::null());
    let status = group.spawn(&mut mdbook)?.wait().await.context("mdBook was lost")?;
    ensure!(status.success(), "mdBook stopped. Is port 3000 taken? `make book` needs none.");
    Ok(Exit::Pass)
}
