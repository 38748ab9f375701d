//! Finds the compiled libraries that an exercise's crate depends on, so that the `grade` command
//! can compile a student's code with rustc alone.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use host::last_lines;

use super::cache::{FIRST_CRATE, ScratchWorkspace};
use crate::{Course, sources::Sources};

pub struct Libraries {
    /// For each direct dependency, by its crate name, the file name of its compiled library.
    pub direct: BTreeMap<String, String>,
    /// The compiled libraries of all dependencies, direct or not.
    pub files: Vec<PathBuf>,
}

/// Builds an empty program with this `Cargo.toml`, and returns the libraries that cargo used.
pub async fn libraries(course: &Course, manifest: &str) -> Result<Libraries> {
    let files = [("Cargo.toml", manifest), ("src/main.rs", "fn main() {}")];
    let empty = Sources(files.map(|(path, text)| (path.to_owned(), text.to_owned())).into());
    let output = ScratchWorkspace::lock(course).await?.build(&[&empty], "--verbose").await?;
    ensure!(output.succeeded, "cargo failed. It said:\n{}", last_lines(&output.stderr, 20));

    // A dependency may be compiled twice, for procedural macros and for the program. Only the rustc
    // command line shows which of the two the program uses.
    let rustc_call =
        output.stderr.lines().find(|line| line.contains(&format!("--crate-name {FIRST_CRATE} ")));
    let direct =
        rustc_call.context("cargo did not say how it calls rustc")?.split("--extern ").skip(1);
    let direct = direct.filter_map(|rest| {
        let (name, path) = rest.trim_start_matches('\'').split_once('=')?;
        let file = path.split_once("/debug/deps/")?.1.split([' ', '\'', '`']).next()?;
        Some((name.to_owned(), file.to_owned()))
    });
    let files = output.messages.iter().map(|message| message["filenames"].clone());
    let files = files.flat_map(serde_json::from_value::<Vec<PathBuf>>).flatten();
    let files = files.filter(|file| file.parent().is_some_and(|it| it.ends_with("deps")));
    Ok(Libraries { direct: direct.collect(), files: files.collect() })
}
