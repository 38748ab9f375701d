//! Opens the folder for the results of a hunt, a search for a controller's bugs by fault injection,
//! without overwriting a user's file or an earlier hunt's findings.
//!
//! Each finding (a bug found) has a plan (the faults that show it), a trace (the record of the run)
//! and an HTML page.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host::{
    files::{entries, file_name, read},
    output::OutputFolder,
};
use serde_json::Value;
use trace::text::count;

use crate::{saved::BASELINES, scenario::RESULTS};

pub const JUNIT: &str = "junit.xml";
pub const INDEX: &str = "index.html";
pub const PLANS: &str = "plans";
pub const PAGES: &str = "pages";
pub const TRACES: &str = "traces";

/// Opens the folder. Also returns a sentence for the user, if an earlier hunt's findings were
/// there.
pub fn open(path: &Path) -> Result<(OutputFolder, Option<String>)> {
    refuse_other_files(path)?;
    let folder = OutputFolder::open(path).context("give this hunt its own folder, with --out")?;
    let earlier = keep_earlier_findings(&folder).context("cannot keep the earlier findings")?;
    Ok((folder, earlier))
}

fn results_in(folder: &Path) -> Option<Value> {
    let results: Value = serde_json::from_str(&read(&folder.join(RESULTS)).ok()?).ok()?;
    Some(results).filter(|it| it["plans"]["derived"].is_u64() && it["findings"].is_array())
}

fn refuse_other_files(folder: &Path) -> Result<()> {
    let has_results = results_in(folder).is_some();
    for name in [RESULTS, JUNIT, INDEX, PLANS, PAGES, TRACES, BASELINES] {
        let path = folder.join(name);
        if !path.exists() {
            continue;
        }
        let is_ours = match name {
            JUNIT => read(&path)?.contains("<testsuites name=\"workbook hunt\""),
            INDEX => has_results && trace::html::is_document(&read(&path)?),
            _ => has_results,
        };
        ensure!(
            is_ours,
            "{} exists, and no hunt wrote it. Move it, or name another folder with --out.",
            path.display()
        );
    }
    Ok(())
}

/// Copies an earlier hunt's findings to `earlier/N`. The plans also stay where they are, so that
/// the commands which were printed to replay them still work.
fn keep_earlier_findings(folder: &OutputFolder) -> Result<Option<String>> {
    let root = folder.path();
    let Some(mut results) = results_in(root).filter(|it| it["findings"][0].is_object()) else {
        return Ok(None);
    };
    let mut names = (1..).map(|number: u32| Path::new("earlier").join(number.to_string()));
    let archive = names.find(|it| !root.join(it).exists()).context("no unused name is left")?;
    // The user may have moved a file away.
    let copy = |name: PathBuf| match root.join(&name) {
        file if file.is_file() => folder.write(archive.join(name), std::fs::read(file)?),
        _ => Ok(root.join(&archive).join(name)),
    };
    if root.join(PLANS).is_dir() {
        for plan in entries(&root.join(PLANS))? {
            copy(Path::new(PLANS).join(file_name(&plan)))?;
        }
    }
    let findings = results["findings"].as_array_mut().context("it has no findings")?;
    for finding in findings.iter_mut() {
        for (field, within) in [("plan", PLANS), ("page", PAGES), ("trace", TRACES)] {
            let path =
                finding[field].as_str().with_context(|| format!("a finding has no {field}"))?;
            let copied = copy(Path::new(within).join(file_name(Path::new(path))))?;
            finding[field] = copied.to_string_lossy().into();
        }
    }
    copy(JUNIT.into())?;
    let (findings, index) = (count(findings.len(), "findings"), copy(INDEX.into())?);
    results["page"] = index.to_string_lossy().into();
    folder.write(archive.join(RESULTS), format!("{results}\n"))?;
    Ok(Some(format!(
        "The previous hunt in this folder had {findings}. Its results are kept: {}",
        index.display()
    )))
}
