//! The `cluster exec` command, which the `./lab` script calls. It runs a command such as kubectl
//! against the cluster from `make cluster-up`, in an environment that cannot reach the user's other
//! clusters.

use std::{
    env,
    os::unix::{fs::symlink, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use cluster::Backend;
use course::{Course, Exit};
use host::{
    process::TempFolder,
    tools::{KIND, KUBECTL, Tools},
};

use crate::cli::Exec;

/// Proxy variables, which the command must not inherit. The kube crate sends even loopback requests
/// through `HTTPS_PROXY`. Other clients read the other two.
const PROXIES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];

/// Moves whatever the command has created in its substitute home folder to the real one. Everything
/// else there is a link.
const KEEP_NEW_FILES: &str =
    r#"find home -mindepth 1 -maxdepth 1 ! -type l ! -name .kube -exec mv -f {} "${HOME:?}/" \;"#;

/// Replaces this process with the command, so that pipes, signals and the exit code are the
/// command's own. It returns only with an error.
///
/// With `--member`, the command runs against one of the extra clusters of the multi-cluster
/// exercises, and not against the main (host) cluster.
pub async fn exec(course: &Course, options: &Exec) -> Result<Exit> {
    let (program, arguments) = options.command.split_first().context("no command was given")?;
    let host = course.cluster_store()?;
    let backend = host.choose(options.on.cluster);
    let store = options.member.as_ref().map_or_else(|| host.clone(), |name| host.member(name));
    ensure!(store.is_ready(backend).await, "{}", not_up_message(options));

    let (mut command, kubeconfig) = (Command::new(program), store.kubeconfig(backend));
    // Some programs ignore `KUBECONFIG`, and open `~/.kube/config`.
    let folder = TempFolder::with_cleanup_script(&env::temp_dir(), KEEP_NEW_FILES)?;
    symlink(&kubeconfig, folder.path().join("kubeconfig"))?;
    let given = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    command.envs(lab::isolating_variables(folder.path(), &given.collect())?);
    for (name, _) in env::vars_os().filter(|(name, _)| can_redirect_client(&name.to_string_lossy()))
    {
        command.env_remove(name);
    }
    // Name the real file and not the link, which a background process would outlive.
    let kubeconfig_variable = env::join_paths([&kubeconfig]).with_context(|| {
        format!("KUBECONFIG cannot name {}, because the path has a colon", kubeconfig.display())
    })?;
    command.env("KUBECONFIG", kubeconfig_variable);
    command.env("KUBECACHEDIR", kubeconfig.with_file_name("kubectl-cache"));
    // A kuberc file can give every kubectl command a `--server` or a `--context`.
    command.env("KUBERC", "off");
    command.env("PATH", env::join_paths(path_with(&course.tools()?))?);
    if program == "kind" {
        ensure!(
            backend == Backend::Kind,
            "the lab's cluster is the embedded one, which kind cannot act on. \
             Run `make cluster-down`, then `make cluster-up CLUSTER=kind`."
        );
        command.env("KIND_CLUSTER_NAME", store.kind_name()?);
    }
    folder.keep_across_exec()?;
    let error = command.args(arguments).exec();
    let advice = if program == "kubectl" { ", which `make cluster-up` fetches" } else { "" };
    Err(error).with_context(|| format!("cannot run {}{advice}", program.display()))
}

fn not_up_message(options: &Exec) -> String {
    let on = options.on.cluster.map(|backend| format!(" CLUSTER={backend}")).unwrap_or_default();
    match &options.member {
        Some(name) => format!("the member {name} is not up. Run `make cluster-up FLEET=1{on}`."),
        None => format!("the lab's cluster is not up. Run `make cluster-up{on}`."),
    }
}

/// Whether the variable `name` can lead a client to another server or account. `KUBE` covers
/// `KUBERNETES_SERVICE_HOST` and kube's `KUBE_RS_DEBUG_OVERRIDE_URL`, among others.
fn can_redirect_client(name: &str) -> bool {
    (name.starts_with("KUBE") && name != "KUBE_EDITOR")
        || name.starts_with("KIND_")
        || PROXIES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
}

/// The folders for `PATH`. The course's kubectl takes priority over the user's. The user's kind
/// takes priority over the course's, as it does when the cluster is created.
fn path_with(tools: &Tools) -> Vec<PathBuf> {
    let user_path = env::var_os("PATH").map(|path| env::split_paths(&path).collect());
    [vec![tools.folder(&KUBECTL)], user_path.unwrap_or_default(), vec![tools.folder(&KIND)]]
        .concat()
}
