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

const KEPT: [&str; 3] = [".cache", ".config", ".local"];

/// Go and cargo would compile every dependency again if the path of its source changed.
const CACHES: [(&str, &str); 3] =
    [("GOPATH", "go"), ("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")];

/// The variables to set after the user's `given` ones. `folder` holds the lab's `kubeconfig`, and
/// must be the command's own.
pub fn isolating_variables(
    folder: &Path,
    given: &BTreeMap<String, String>,
) -> Result<Vec<(String, String)>> {
    let home = home_in(folder)?;
    let mut paths = vec![("HOME", home.clone()), ("KUBECONFIG", folder.join("kubeconfig"))];
    let users = given.get("HOME").map(PathBuf::from).or(env::var_os("HOME").map(PathBuf::from));
    if let Some(users) = users.filter(|it| it.is_dir()).map(std::path::absolute).transpose()? {
        // What a tool keeps in these must outlast one command. The home folder may be read-only.
        KEPT.iter().for_each(|name| _ = private_folder(&users.join(name)));
        for entry in entries(&users)? {
            if let Some(name) = entry.file_name().filter(|name| *name != ".kube") {
                symlink(&entry, home.join(name))?;
            }
        }
        let caches = CACHES.map(|(variable, name)| (variable, users.join(name)));
        paths.extend(caches.into_iter().filter(|(name, _)| !given.contains_key(*name)));
    }
    let (theirs, ours) = (usual_kubeconfig(), folder.join("kubeconfig").display().to_string());
    let redirected = given.iter().filter(|(_, value)| value.contains(&theirs));
    let redirected = redirected.map(|(name, value)| (name.clone(), value.replace(&theirs, &ours)));
    let paths = paths.into_iter().map(|(name, path)| (name.into(), path.display().to_string()));
    Ok(redirected.chain(paths).collect())
}

/// The path `$HOME/.kube/config`. In a variable for a user's command, the lab's takes its place.
pub fn usual_kubeconfig() -> String {
    format!("{}/.kube/config", env::var_os("HOME").unwrap_or_default().display())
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

/// A command with none of our variables but `PATH`. In a Pod, it gets a mount namespace in which the
/// service account's folder is empty. No variable would do, because some clients have that path and
/// the server's name built in.
pub fn isolated_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(&program);
    if is_in_a_pod() {
        let script = r#"mount -t tmpfs none "$0" && exec "$@""#;
        command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "/bin/sh", "-c", script, SERVICE_ACCOUNT]);
        command.arg(program);
    }
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// Fails in a Pod whose service account cannot be hidden.
pub async fn check_isolation() -> Result<()> {
    let hide = async {
        let output = Group::new()?.output(&mut isolated_command("true")).await?;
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
