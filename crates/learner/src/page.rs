//! The `page` command: writes a saved run (a trace) as one HTML file.

use std::path::Path;

use anyhow::{Result, ensure};
use course::{Exit, report::url_of};
use host::files::{read, write};

/// Writes the page for the trace in `file` to `out`, or else next to the trace.
pub fn page(file: &Path, out: Option<&Path>) -> Result<Exit> {
    let html = trace::html::page(&course::traces::open(file)?);
    let next_to_trace = || match file.extension().is_some_and(|it| it == "jsonl") {
        true => file.with_extension("html"),
        false => file.with_added_extension("html"),
    };
    let is_named = out.is_some();
    let out = std::path::absolute(out.map_or_else(next_to_trace, Path::to_owned))?;
    ensure!(
        is_named || !out.exists() || trace::html::is_document(&read(&out)?),
        "{} exists, and the workbook did not write it. Move it, or name another file with --out.",
        out.display()
    );
    write(&out, &html)?;
    anstream::println!("Open this in a browser: {}", url_of(&out));
    Ok(Exit::Pass)
}
