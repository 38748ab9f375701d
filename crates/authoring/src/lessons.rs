//! Runs the lessons' programs. Each has a `demo.sh` that does what its lesson asks of the reader.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use cluster::{Backend, Cluster, ClusterStore};
use course::{
    Checker, Course, Exit,
    builds::{self, BuildOutcome},
    sources::Sources,
};
use host::{
    files::{create_private_folder, entries, file_name},
    process::{ProcessGroup, TempFolder},
};
use tokio::process::Command;

/// The folders under `examples`.
pub fn all(course: &Course) -> Result<Vec<PathBuf>> {
    let mut folders = entries(&course.root.join("examples"))?;
    folders.retain(|folder| folder.join("demo.sh").exists());
    Ok(folders)
}

pub fn is_in_go(folder: &Path) -> bool {
    folder.join("main.go").exists()
}

/// Whether `scripts/go.sh` can fetch Go and client-go here.
pub fn has_go() -> bool {
    let system = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    system.lines().any(|line| line == "ID=debian")
}

async fn build(course: &Course, folder: &Path) -> Result<PathBuf> {
    let name = file_name(folder);
    if is_in_go(folder) {
        let program = course.root.join("target").join(&name);
        let mut command = Command::new(course.root.join("scripts/build-go.sh"));
        let output = ProcessGroup::new()?.output(command.arg(folder).arg(&program)).await?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "examples/{name} cannot be built:\n{said}");
        return Ok(program);
    }
    match builds::build_cached(course, &format!("lesson-{name}"), &Sources::read(folder)?).await? {
        BuildOutcome::Binary(program) => Ok(program),
        BuildOutcome::CompileError(message) => {
            anyhow::bail!("examples/{name} does not compile:\n{message}")
        }
    }
}

/// Runs one lesson's script in a new namespace, and returns what it printed. The script finds
/// the lesson's program in `$PROGRAM`. It has a state folder of its own, in which `./lab` finds
/// `cluster` as the one that stays.
pub async fn run(course: &Course, cluster: &Cluster, folder: &Path) -> Result<String> {
    let name = file_name(folder);
    let program = build(course, folder).await?;
    let tools = course.tools()?;
    // `./lab` fetches nothing.
    tools.kubectl().await?;
    cluster.ensure_controllers().await?;

    let (scratch, namespace) = (TempFolder::new()?, format!("lesson-{:04x}", fastrand::u16(..)));
    let home = ClusterStore::new(scratch.path(), &tools);
    let kubeconfig = home.kubeconfig(home.choose(None));
    create_private_folder(kubeconfig.parent().context("the kubeconfig has no folder")?)?;
    cluster.access.write_kubeconfig(&kubeconfig, &namespace)?;
    let script = r#"./lab kubectl create namespace "$1" >/dev/null && bash "$2" 2>&1; status=$?
        ./lab kubectl delete namespace "$1" --wait=false >/dev/null; exit $status"#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "lesson", &namespace]).arg(folder.join("demo.sh"));
    command.current_dir(&course.root).env_clear().env("HOME", scratch.path());
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("PROGRAM", program);
    command.env("WORKBOOK_STATE", scratch.path()).env("WORKBOOK_CACHE", tools.cache());

    let group = ProcessGroup::new()?;
    let output = tokio::time::timeout(Duration::from_secs(120), group.output(&mut command)).await;
    let output = output.with_context(|| format!("examples/{name}/demo.sh does not end"))??;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "examples/{name}/demo.sh failed:\n{printed}");
    Ok(printed)
}

/// Leaves those in Go to `make test-clients`, so that `make test` needs no second toolchain.
pub async fn check_all(course: &Course, backend: Option<Backend>) -> Result<Exit> {
    let (checker, mut lessons) = (Checker::new(course, backend), all(course)?);
    lessons.retain(|folder| !is_in_go(folder));
    let mut failed = 0;
    for folder in &lessons {
        match run(course, checker.cluster().await?, folder).await {
            Ok(_) => anstream::println!("ok    lesson {}", file_name(folder)),
            Err(error) => {
                anstream::println!("WRONG {error:#}");
                failed += 1;
            }
        }
    }
    Ok(crate::tally::tally(lessons.len() - failed, failed))
}
