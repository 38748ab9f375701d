//! What a crate is compiled against, so that rustc can be called without cargo.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use host::last_lines;

use super::stage::{CRATE, Stage};
use crate::{Course, sources::Sources};

pub struct Libraries {
    /// The crate's own dependencies: each name, and its file's.
    pub direct: Vec<(String, String)>,
    /// Every compiled file that those need.
    pub files: Vec<PathBuf>,
}

pub async fn libraries(course: &Course, manifest: &str) -> Result<Libraries> {
    let files = [("Cargo.toml", manifest), ("src/main.rs", "fn main() {}")];
    let empty = Sources(files.map(|(path, text)| (path.to_owned(), text.to_owned())).into());
    let report = Stage::take(course).await?.build(&[&empty], "--verbose").await?;
    ensure!(report.succeeded, "cargo failed. It said:\n{}", last_lines(&report.stderr, 20));

    // A crate may be built both for macros and for the program, and only the call says which is meant.
    let call = report.stderr.lines().find(|line| line.contains(&format!("--crate-name {CRATE} ")));
    let direct = call.context("cargo did not say how it calls rustc")?.split("--extern ").skip(1);
    let direct = direct.filter_map(|rest| {
        let (name, path) = rest.trim_start_matches('\'').split_once('=')?;
        let file = path.split_once("/debug/deps/")?.1.split([' ', '\'', '`']).next()?;
        Some((name.to_owned(), file.to_owned()))
    });
    let files = report.messages.iter().map(|message| message["filenames"].clone());
    let files = files.flat_map(serde_json::from_value::<Vec<PathBuf>>).flatten();
    let files = files.filter(|file| file.parent().is_some_and(|it| it.ends_with("deps")));
    Ok(Libraries { direct: direct.collect(), files: files.collect() })
}
