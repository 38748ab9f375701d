//! During an update of the course, keeps the workspace members and dependencies that the learner
//! has added to the root `Cargo.toml`, and their versions in `Cargo.lock`.

use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::FileTree;

/// Edits `Cargo.toml` and `Cargo.lock` in `new`. `old` has those two files from before the update,
/// and `kept_manifests` are the manifests of the exercises that the learner has edited.
pub fn keep_learner_additions(
    new: &mut FileTree,
    old: &FileTree,
    kept_manifests: &[String],
    root: &Path,
) -> Result<()> {
    let workspace = |tree: &FileTree| -> Result<Table> {
        let manifest = tree.text("Cargo.toml").unwrap_or_default().parse::<Table>();
        let manifest =
            manifest.context("the course's Cargo.toml is damaged. Fix it, or delete it")?;
        Ok(manifest.get("workspace").and_then(Value::as_table).cloned().unwrap_or_default())
    };
    let (old_workspace, new_workspace) = (workspace(old)?, workspace(new)?);
    let dependencies = |table: &Table| {
        table.get("dependencies").and_then(Value::as_table).cloned().unwrap_or_default()
    };
    let members =
        |table: &Table| table.get("members").and_then(Value::as_array).cloned().unwrap_or_default();

    let is_learner_crate =
        |path: &str| !path.starts_with("crates/") && root.join(path).join("Cargo.toml").exists();
    let mut added_members = members(&old_workspace);
    added_members.retain(|it| {
        !members(&new_workspace).contains(it) && it.as_str().is_some_and(is_learner_crate)
    });
    let member_manifests = added_members
        .iter()
        .filter_map(|it| host::files::read(&root.join(it.as_str()?).join("Cargo.toml")).ok());
    // A learner's manifest that does not parse must not block the update. Its dependencies are then
    // dropped from the root `Cargo.toml`, but the update's backup still has them.
    let used: Table = kept_manifests
        .iter()
        .cloned()
        .chain(member_manifests)
        .flat_map(|it| all_dependencies(&it.parse().unwrap_or_default()))
        .collect();

    let mut needed = dependencies(&old_workspace);
    needed.retain(|name, _| {
        used.contains_key(name) && !dependencies(&new_workspace).contains_key(name)
    });
    let lines: String = needed.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    let paths: String = added_members.iter().map(|path| format!("    {path},\n")).collect();
    new.edit("Cargo.toml", |text| {
        let insert_after = |text: &str, heading: &str, more: &str| {
            text.replacen(heading, &format!("{heading}{more}"), 1)
        };
        insert_after(
            &insert_after(text, "[workspace.dependencies]\n", &lines),
            "\nmembers = [\n",
            &paths,
        )
    });
    if used.keys().any(|name| !dependencies(&new_workspace).contains_key(name)) {
        let old_lock = old.text("Cargo.lock").unwrap_or_default();
        new.edit("Cargo.lock", |lock| with_missing_packages(lock, &old_lock));
    }
    Ok(())
}

/// Every dependency in `manifest`, including those for tests, build scripts and specific targets.
fn all_dependencies(manifest: &Table) -> Table {
    let tables = manifest.iter().filter_map(|(key, value)| Some((key, value.as_table()?)));
    tables
        .flat_map(|(key, table)| {
            if key.ends_with("dependencies") { table.clone() } else { all_dependencies(table) }
        })
        .collect()
}

/// Appends each package of the `old` lock file that is not in `lock`. cargo then keeps the versions
/// of the packages that are still needed, and removes the rest.
fn with_missing_packages(lock: &str, old: &str) -> String {
    let is_missing = |package: &&str| {
        let name = package.lines().nth(1).unwrap_or_default();
        package.contains("\nsource = ") && !lock.contains(&format!("\n{name}\n"))
    };
    let missing = old.split("\n\n").filter(is_missing).map(|it| format!("\n{}\n", it.trim_end()));
    lock.to_owned() + &missing.collect::<String>()
}
