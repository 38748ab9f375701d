//! Runs the examples of the book's lessons. Each folder in `examples` with a `demo.sh` is one. That
//! script types the lesson's commands, asserts their results, and prints a transcript.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cluster::{Backend, Cluster, ClusterStore};
use course::{Checker, Course, Exit, sources::Sources};
use host::{
    files::{create_private_folder, entries, file_name},
    process::{ProcessGroup, TempFolder},
};
use tokio::process::Command;

use crate::{programs::build_crate, summary::Summary};

pub fn all(course: &Course) -> Result<Vec<PathBuf>> {
    let mut folders = entries(&course.root.join("examples"))?;
    folders.retain(|folder| folder.join("demo.sh").exists());
    Ok(folders)
}

fn is_in_go(folder: &Path) -> bool {
    folder.join("main.go").exists()
}

/// The lessons written in Rust. `make test` runs only these, so that it needs no Go.
/// `make test-clients` runs the others.
pub fn in_rust(course: &Course) -> Result<Vec<PathBuf>> {
    Ok(all(course)?.into_iter().filter(|folder| !is_in_go(folder)).collect())
}

pub async fn build(course: &Course, folder: &Path) -> Result<PathBuf> {
    let name = file_name(folder);
    if is_in_go(folder) {
        let program = course.root.join("target").join(&name);
        let mut command = Command::new(course.root.join("scripts/build-go.sh"));
        let output = ProcessGroup::new()?.output(command.arg(folder).arg(&program)).await?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "examples/{name} cannot be built:\n{stderr}");
        return Ok(program);
    }
    build_crate(course, &format!("lesson-{name}"), &Sources::read(folder)?).await
}

/// Runs one lesson's script in a new namespace, and returns what it printed. The script finds
/// the lesson's program in `$PROGRAM`. It runs kubectl through the wrapper `./lab`, which
/// finds the kubeconfig of `cluster` in a temporary state folder.
pub async fn run(course: &Course, cluster: &Cluster, folder: &Path) -> Result<String> {
    let name = file_name(folder);
    let program = build(course, folder).await?;
    let tools = course.tools()?;
    // `./lab` does not download kubectl by itself.
    tools.kubectl().await?;
    cluster.ensure_controllers().await?;

    let (state, namespace) = (TempFolder::new()?, format!("lesson-{:04x}", fastrand::u16(..)));
    let clusters = ClusterStore::new(state.path(), &tools);
    let kubeconfig = clusters.kubeconfig(clusters.choose(None));
    create_private_folder(kubeconfig.parent().context("the kubeconfig has no folder")?)?;
    cluster.access.write_kubeconfig(&kubeconfig, &namespace)?;
    let script = r#"./lab kubectl create namespace "$1" >/dev/null && bash "$2" 2>&1; status=$?
        ./lab kubectl delete namespace "$1" --wait=false >/dev/null; exit $status"#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "lesson", &namespace]).arg(folder.join("demo.sh"));
    command.current_dir(&course.root).env_clear().env("HOME", state.path());
    command
        .env("PATH", std::env::var_os("PATH").context("PATH is not set")?)
        .env("PROGRAM", program);
    command.env("WORKBOOK_STATE", state.path()).env("WORKBOOK_CACHE", tools.cache());

    let group = ProcessGroup::new()?;
    let output = tokio::time::timeout(Duration::from_secs(120), group.output(&mut command)).await;
    let output = output.with_context(|| format!("examples/{name}/demo.sh does not end"))??;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "examples/{name}/demo.sh failed:\n{printed}");
    Ok(printed)
}

pub async fn check(
    checker: &Checker<'_>,
    folders: &[PathBuf],
    summary: &mut Summary,
) -> Result<()> {
    for folder in folders {
        let outcome = run(checker.course, checker.cluster().await?, folder).await;
        match &outcome {
            Ok(_) => anstream::println!("ok    lesson {}", file_name(folder)),
            Err(error) => anstream::println!("WRONG {error:#}"),
        }
        summary.add(outcome.is_ok(), format!("lesson {}", file_name(folder)));
    }
    Ok(())
}

pub async fn test(course: &Course, names: &[String], backend: Option<Backend>) -> Result<Exit> {
    let folders = match names {
        [] => in_rust(course)?,
        _ => names.iter().map(|name| course.root.join("examples").join(name)).collect(),
    };
    let mut summary = Summary::default();
    check(&Checker::new(course, backend), &folders, &mut summary).await?;
    Ok(summary.finish())
}
