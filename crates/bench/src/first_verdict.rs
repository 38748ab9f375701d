//! From a fresh clone to a verdict, against what exercise 1 would cost as a project of its own.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::{
    course::{Course, run, run_to},
    figure::Figure,
};

const ONE: &str = "exercises/01-list-then-watch";

/// `course` must not have been built.
pub fn measure(course: &Course) -> Result<Figure> {
    let alone = course.scratch.path().join("alone");
    set_apart(course, &alone)?;
    let bare = run(course.command("cargo", &["build", "--offline"]).current_dir(&alone))?;
    fs::remove_dir_all(alone)?;
    // The starter fails, as it does for a learner.
    let ours = run_to(2, &mut course.command("make", &["check-exercise", "1"]))?;
    ensure!(ours.stdout.contains("missed-delete"), "there was no verdict:\n{}", ours.stdout);
    Ok(Figure::new("first-verdict", 1.45, ours.seconds, bare.seconds, "once".into()))
}

/// Exercise 1 and `probe`, with our versions and our profile, and with no crate and no feature of
/// kube's that their code does not use.
fn set_apart(course: &Course, alone: &Path) -> Result<()> {
    for member in [ONE, "crates/probe"] {
        let folder = alone.join(member);
        fs::create_dir_all(&folder)?;
        run(course.command("cp", &["-r", &format!("{member}/src")]).arg(&folder))?;
        let mut code = String::new();
        for file in fs::read_dir(folder.join("src"))? {
            code += &fs::read_to_string(file?.path())?;
        }
        let mut manifest = read(&course.root.join(member))?;
        let needs = manifest["dependencies"].as_table_mut().context("no dependencies")?;
        needs.retain(|name, _| code.contains(&format!("{}::", name.replace('-', "_"))));
        fs::write(folder.join("Cargo.toml"), manifest.to_string())?;
    }
    let mut manifest = read(&course.root)?;
    let workspace = &mut manifest["workspace"];
    for key in ["members", "default-members"] {
        workspace[key] = Value::from(vec![ONE]);
    }
    workspace["dependencies"]["kube"]["features"] = Value::from(vec!["derive"]);
    fs::write(alone.join("Cargo.toml"), manifest.to_string())?;
    fs::copy(course.root.join("Cargo.lock"), alone.join("Cargo.lock"))?;
    Ok(())
}

fn read(folder: &Path) -> Result<Table> {
    Ok(fs::read_to_string(folder.join("Cargo.toml"))?.parse()?)
}
