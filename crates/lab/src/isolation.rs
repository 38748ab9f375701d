//! Keeps a user's command away from the user's own cluster.
//!
//! Clients look for a cluster in three places: `KUBECONFIG`, `~/.kube/config`, and the service
//! account of the Pod that they run in. The first two lead to the lab's, and the third is hidden.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use host::{
    files::{entries, private_folder},
    process::Group,
};
use tokio::process::Command;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Go and cargo would compile every dependency again if the path of its source changed.
const CACHES: [(&str, &str); 3] =
    [("GOPATH", "go"), ("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")];

/// A command for `program` with `variables`, our `PATH`, and none of our other variables. `folder`
/// holds the lab's `kubeconfig`, and must be the command's own.
pub fn user_command(
    program: impl AsRef<OsStr>,
    folder: &Path,
    variables: &BTreeMap<String, String>,
) -> Result<Command> {
    let mut command = launcher(program);
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    let users = variables.get("HOME").map(PathBuf::from).or(env::var_os("HOME").map(PathBuf::from));
    let home = home_in(folder)?;
    if let Some(users) = users.filter(|it| it.is_dir()).map(std::path::absolute).transpose()? {
        for entry in entries(&users)? {
            if let Some(name) = entry.file_name().filter(|name| *name != ".kube") {
                symlink(&entry, home.join(name))?;
            }
        }
        let caches = CACHES.map(|(variable, name)| (variable, users.join(name)));
        command.envs(caches.into_iter().filter(|(_, path)| path.exists()));
    }
    command.envs(variables).env("HOME", home).env("KUBECONFIG", folder.join("kubeconfig"));
    Ok(command)
}

/// Makes a home folder whose `.kube/config` is the `kubeconfig` in `folder`.
pub(crate) fn home_in(folder: &Path) -> Result<PathBuf> {
    let home = folder.join("home");
    private_folder(&home.join(".kube"))?;
    symlink(folder.join("kubeconfig"), home.join(".kube/config"))?;
    Ok(home)
}

fn is_in_a_pod() -> bool {
    Path::new(SERVICE_ACCOUNT).join("token").exists()
}

/// In a Pod, `program` gets a mount namespace in which the service account's folder is empty. No
/// variable would do, because some clients have that path and the server's name built in.
fn launcher(program: impl AsRef<OsStr>) -> Command {
    if !is_in_a_pod() {
        return Command::new(program);
    }
    let mut command = Command::new("unshare");
    let script = r#"mount -t tmpfs none "$0" && exec "$@""#;
    command.args(["--map-root-user", "--mount", "/bin/sh", "-c", script, SERVICE_ACCOUNT]);
    command.arg(program);
    command
}

/// Fails in a Pod whose service account cannot be hidden.
pub async fn check_isolation() -> Result<()> {
    let hide = async {
        let output = Group::new()?.output(&mut launcher("true")).await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(())
    };
    if !is_in_a_pod() {
        return Ok(());
    }
    hide.await.with_context(|| {
        format!(
            "your command could reach this Pod's own cluster through {SERVICE_ACCOUNT}. Set \
             automountServiceAccountToken: false on the Pod, or allow user namespaces. It could \
             not be hidden"
        )
    })
}
