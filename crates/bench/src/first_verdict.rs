//! Times a learner's first check in a fresh clone, which is mostly compiling, against building
//! exercise 1 as a project of its own.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use crate::{
    course_copy::{CourseCopy, run, run_expecting},
    figure::Figure,
};

const EXERCISE_1: &str = "exercises/01-list-then-watch";

/// Measures the first check. `course` must not have been built.
pub fn measure(course: &CourseCopy) -> Result<Figure> {
    let standalone = course.temp.path().join("standalone");
    write_standalone_project(course, &standalone)?;
    let bare = run(course.command("cargo", &["build", "--offline"]).current_dir(&standalone))?;
    fs::remove_dir_all(standalone)?;
    // The unsolved exercise fails, as it does for a learner.
    let ours = run_expecting(2, &mut course.command("make", &["check-exercise", "1"]))?;
    ensure!(ours.stdout.contains("missed-delete"), "there was no verdict:\n{}", ours.stdout);
    Ok(Figure::new("first-verdict", 1.45, ours.seconds, bare.seconds, "once".into()))
}

/// Writes a workspace with only exercise 1 and `probe`, the course's support library for exercises.
/// It has the course's dependency versions and build profile, and no crate or kube feature that
/// those two do not use.
fn write_standalone_project(course: &CourseCopy, standalone: &Path) -> Result<()> {
    for member in [EXERCISE_1, "crates/probe"] {
        let folder = standalone.join(member);
        fs::create_dir_all(&folder)?;
        run(course.command("cp", &["-r", &format!("{member}/src")]).arg(&folder))?;
        let mut code = String::new();
        for file in fs::read_dir(folder.join("src"))? {
            code += &fs::read_to_string(file?.path())?;
        }
        let mut manifest = read(&course.root.join(member))?;
        let dependencies = manifest["dependencies"].as_table_mut().context("no dependencies")?;
        dependencies.retain(|name, _| code.contains(&format!("{}::", name.replace('-', "_"))));
        fs::write(folder.join("Cargo.toml"), manifest.to_string())?;
    }
    let mut manifest = read(&course.root)?;
    let workspace = &mut manifest["workspace"];
    for key in ["members", "default-members"] {
        workspace[key] = Value::from(vec![EXERCISE_1]);
    }
    workspace["dependencies"]["kube"]["features"] = Value::from(vec!["derive"]);
    fs::write(standalone.join("Cargo.toml"), manifest.to_string())?;
    fs::copy(course.root.join("Cargo.lock"), standalone.join("Cargo.lock"))?;
    Ok(())
}

fn read(folder: &Path) -> Result<Table> {
    Ok(fs::read_to_string(folder.join("Cargo.toml"))?.parse()?)
}
