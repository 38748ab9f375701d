//! Carries what a learner has added to the workspace over to its new manifest and lock file.

use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::Tree;

/// `old` has the manifest and the lock file as they were. `theirs` are the manifests of the
/// exercises that are being kept.
pub fn carry_over(new: &mut Tree, old: &Tree, theirs: &[String], root: &Path) -> Result<()> {
    let workspace = |tree: &Tree| -> Result<Table> {
        let manifest = tree.text("Cargo.toml").unwrap_or_default().parse::<Table>();
        let manifest =
            manifest.context("the course's Cargo.toml is damaged. Mend it, or delete it")?;
        Ok(manifest.get("workspace").and_then(Value::as_table).cloned().unwrap_or_default())
    };
    let (before, after) = (workspace(old)?, workspace(new)?);
    let crates = |table: &Table| {
        table.get("dependencies").and_then(Value::as_table).cloned().unwrap_or_default()
    };
    let members =
        |table: &Table| table.get("members").and_then(Value::as_array).cloned().unwrap_or_default();

    let is_the_learners =
        |path: &str| !path.starts_with("crates/") && root.join(path).join("Cargo.toml").exists();
    let mut added = members(&before);
    added.retain(|it| !members(&after).contains(it) && it.as_str().is_some_and(is_the_learners));
    let more = added
        .iter()
        .filter_map(|it| host::files::read(&root.join(it.as_str()?).join("Cargo.toml")).ok());
    let used: Table = theirs
        .iter()
        .cloned()
        .chain(more)
        .flat_map(|it| all_crates(&it.parse().unwrap_or_default()))
        .collect();

    let mut needed = crates(&before);
    needed.retain(|name, _| used.contains_key(name) && !crates(&after).contains_key(name));
    let lines: String = needed.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    let paths: String = added.iter().map(|path| format!("    {path},\n")).collect();
    new.edit("Cargo.toml", |text| {
        let put = |text: &str, heading: &str, more: &str| {
            text.replacen(heading, &format!("{heading}{more}"), 1)
        };
        put(&put(text, "[workspace.dependencies]\n", &lines), "\nmembers = [\n", &paths)
    });
    if used.keys().any(|name| !crates(&after).contains_key(name)) {
        let pins = old.text("Cargo.lock").unwrap_or_default();
        new.edit("Cargo.lock", |lock| with_pins(lock, &pins));
    }
    Ok(())
}

/// Those for tests, build scripts and single targets too.
fn all_crates(manifest: &Table) -> Table {
    let tables = manifest.iter().filter_map(|(key, value)| Some((key, value.as_table()?)));
    tables
        .flat_map(
            |(key, table)| {
                if key.ends_with("dependencies") { table.clone() } else { all_crates(table) }
            },
        )
        .collect()
}

/// Adds each package of `old` that `lock` has no version of. cargo keeps the versions of those that
/// are still needed, and drops the rest.
fn with_pins(lock: &str, old: &str) -> String {
    let is_lacking = |package: &&str| {
        let name = package.lines().nth(1).unwrap_or_default();
        package.contains("\nsource = ") && !lock.contains(&format!("\n{name}\n"))
    };
    let lacking = old.split("\n\n").filter(is_lacking).map(|it| format!("\n{}\n", it.trim_end()));
    lock.to_owned() + &lacking.collect::<String>()
}
