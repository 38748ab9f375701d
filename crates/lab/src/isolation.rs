//! Stops a shell command under test, which a user supplies, from reaching that user's own cluster.
//!
//! Kubernetes clients look for a cluster in three places: `KUBECONFIG`, `~/.kube/config`, and the
//! service account of the Pod that they run in. The first two are redirected to the test cluster,
//! and the third is hidden.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use host::{
    files::{create_private_folder, entries},
    process::ProcessGroup,
};
use tokio::process::Command;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Folders in the real home folder in which tools keep state between commands.
const STATE_FOLDERS: [&str; 3] = [".cache", ".config", ".local"];

/// Variables that keep these caches at their real paths. Go and cargo would recompile every
/// dependency if the path of its source changed.
const CACHES: [(&str, &str); 3] =
    [("GOPATH", "go"), ("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")];

/// Creates a substitute home folder in `folder`, with links to everything in the real one except
/// `.kube`. Returns the environment variables to set after the user's `given` ones. `folder` must
/// hold the test cluster's `kubeconfig`, and be used for only one command.
pub fn isolating_variables(
    folder: &Path,
    given: &BTreeMap<String, String>,
) -> Result<Vec<(String, String)>> {
    let home = create_home(folder)?;
    let mut paths = vec![("HOME", home.clone()), ("KUBECONFIG", folder.join("kubeconfig"))];
    let real_home = given.get("HOME").map(PathBuf::from).or(env::var_os("HOME").map(PathBuf::from));
    if let Some(real_home) =
        real_home.filter(|it| it.is_dir()).map(std::path::absolute).transpose()?
    {
        // Create these first so that they get links. This may fail, since the home folder may be
        // read-only.
        STATE_FOLDERS.iter().for_each(|name| _ = create_private_folder(&real_home.join(name)));
        for entry in entries(&real_home)? {
            if let Some(name) = entry.file_name().filter(|name| *name != ".kube") {
                symlink(&entry, home.join(name))?;
            }
        }
        let caches = CACHES.map(|(variable, name)| (variable, real_home.join(name)));
        paths.extend(caches.into_iter().filter(|(name, _)| !given.contains_key(*name)));
    }
    let (usual, substitute) = (usual_kubeconfig(), folder.join("kubeconfig").display().to_string());
    let redirected = given.iter().filter(|(_, value)| value.contains(&usual));
    let redirected =
        redirected.map(|(name, value)| (name.clone(), value.replace(&usual, &substitute)));
    let paths = paths.into_iter().map(|(name, path)| (name.into(), path.display().to_string()));
    Ok(redirected.chain(paths).collect())
}

/// The path `$HOME/.kube/config`. Where it occurs in a variable for a user's command, it is
/// replaced by the test cluster's kubeconfig.
pub fn usual_kubeconfig() -> String {
    format!("{}/.kube/config", env::var_os("HOME").unwrap_or_default().display())
}

/// Makes a home folder whose `.kube/config` is the `kubeconfig` in `folder`.
pub(crate) fn create_home(folder: &Path) -> Result<PathBuf> {
    let home = folder.join("home");
    create_private_folder(&home.join(".kube"))?;
    symlink(folder.join("kubeconfig"), home.join(".kube/config"))?;
    Ok(home)
}

fn is_in_a_pod() -> bool {
    Path::new(SERVICE_ACCOUNT).join("token").exists()
}

/// A command that inherits no environment variable except `PATH`. In a Pod, it also gets a mount
/// namespace in which the service account's folder is empty. Variables are not enough for that,
/// because some clients have the path and the server's name built in.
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
        let output = ProcessGroup::new()?.output(&mut isolated_command("true")).await?;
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
