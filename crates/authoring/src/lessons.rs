//! Runs the lessons' programs. Each has a `demo.sh` that does what its lesson asks of the reader.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use cluster::{Backend, Cluster};
use course::{
    Checker, Course, Exit,
    builds::{self, Built},
    sources::Sources,
};
use host::{
    files::{entries, file_name},
    process::{Group, Scratch},
};
use tokio::process::Command;

/// The folders under `examples`.
pub fn all(course: &Course) -> Result<Vec<PathBuf>> {
    let mut folders = entries(&course.root.join("examples"))?;
    folders.retain(|folder| folder.join("demo.sh").exists());
    Ok(folders)
}

/// Runs one lesson's script in a new namespace, and returns what it printed. The script finds
/// the lesson's program in `$PROGRAM`, and kubectl on its `PATH`.
pub async fn run(course: &Course, cluster: &Cluster, folder: &std::path::Path) -> Result<String> {
    let name = file_name(folder);
    let program = match builds::staged(course, &format!("lesson-{name}"), &Sources::read(folder)?)
        .await?
    {
        Built::Binary(program) => program,
        Built::Rejected(message) => anyhow::bail!("examples/{name} does not compile:\n{message}"),
    };
    let kubectl = course.tools()?.kubectl().await?;
    cluster.need_controllers().await?;

    let (scratch, namespace) = (Scratch::new()?, format!("lesson-{:04x}", fastrand::u16(..)));
    let kubeconfig = scratch.path().join("kubeconfig");
    cluster.access.write_kubeconfig(&kubeconfig, &namespace)?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        kubectl.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&path)),
    )?;
    let script = r#"kubectl create namespace "$1" >/dev/null && bash "$2" 2>&1; status=$?
        kubectl delete namespace "$1" --wait=false >/dev/null; exit $status"#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "lesson", &namespace]).arg(folder.join("demo.sh"));
    command.current_dir(scratch.path()).env_clear().env("HOME", scratch.path()).env("PATH", path);
    command.env("KUBECONFIG", kubeconfig).env("PROGRAM", program);

    let group = Group::new()?;
    let output = tokio::time::timeout(Duration::from_secs(120), group.output(&mut command)).await;
    let output = output.with_context(|| format!("examples/{name}/demo.sh does not end"))??;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "examples/{name}/demo.sh failed:\n{printed}");
    Ok(printed)
}

pub async fn check_all(course: &Course, backend: Option<Backend>) -> Result<Exit> {
    let (checker, lessons) = (Checker::new(course, backend), all(course)?);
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
