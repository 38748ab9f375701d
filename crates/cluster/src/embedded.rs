//! The embedded cluster: etcd, kube-apiserver and optionally the controllers, run as child
//! processes with no container and no kubelet.

use std::{
    fs::File,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use host::{
    last_lines,
    logging::CLUSTER_TARGET,
    process::ProcessGroup,
    random_token, shell_quote,
    tools::{ETCD, KUBERNETES_SERVER, Tools},
};
use tokio::{
    process::{Child, Command},
    sync::Mutex,
};
use tracing::debug;

use crate::{
    Access, Credentials,
    access::{Prepare, is_ready},
    flags::{self, Profile},
    tls::{Authority, new_key},
};

const START_TIMEOUT: Duration = Duration::from_secs(90);

/// The processes of one control plane, with their data and logs in one private folder.
pub struct Embedded {
    pub access: Access,
    pub group: ProcessGroup,
    folder: PathBuf,
    tools: Tools,
    profile: Profile,
    controllers: Mutex<Vec<Server>>,
}

struct Server {
    name: &'static str,
    child: Child,
}

impl Embedded {
    /// Starts etcd and the API server, and runs `prepare` on the new cluster.
    pub async fn start(
        tools: &Tools,
        folder: &Path,
        group: ProcessGroup,
        profile: Profile,
        prepare: impl Prepare,
    ) -> Result<Self> {
        tools.fetch(&[ETCD, KUBERNETES_SERVER]).await?;
        let (authority, token) = (Authority::new()?, random_token()?);
        // `accounts` is the key that signs service account tokens.
        let (server, accounts) = (authority.for_loopback()?, new_key()?);
        for (name, contents) in [
            ("authority.crt", server.authority.clone()),
            ("server.crt", server.certificate),
            ("server.key", server.key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("tokens.csv", format!("{token},admin,admin,system:masters\n")),
        ] {
            host::files::write(&folder.join(name), &contents)?;
        }
        let (credentials, etcd) = match &profile {
            Profile::Minimal => (Credentials::Token(token), tools.folder(&ETCD).join("etcd")),
            Profile::Full { etcd } => {
                ((&authority.for_admin()?).into(), std::path::absolute(etcd)?)
            }
        };
        let access = Access { server: String::new(), authority: server.authority, credentials };
        let mut control_plane = Self {
            access,
            group,
            folder: folder.to_owned(),
            tools: tools.clone(),
            profile,
            controllers: Mutex::default(),
        };

        let deadline = Instant::now() + START_TIMEOUT;
        let mut etcd = control_plane.spawn_program(&etcd, "etcd", flags::ETCD)?;
        // Wait for etcd's socket. If the API server finds none, it sleeps for a second before it
        // retries.
        while !folder.join(flags::ETCD_SOCKET).exists() {
            control_plane.pause(&mut etcd, deadline).await?;
        }
        // The API server cannot inherit an open socket, so another program may take the chosen port
        // first. In that case, try another.
        let mut server = loop {
            match control_plane.start_server(&mut etcd, deadline).await {
                Err(_) if control_plane.port_was_taken() && Instant::now() < deadline => {}
                started => break started?,
            }
        };
        // The API server spends half of its startup time writing the built-in RBAC roles. `prepare`
        // runs as the administrator and needs none of them, so it can run meanwhile.
        let ready = control_plane.wait_until_ready(&[], &mut server, &mut etcd, deadline);
        tokio::try_join!(ready, prepare(&control_plane.access))?;
        debug!(target: CLUSTER_TARGET, "the API server is ready");
        Ok(control_plane)
    }

    async fn start_server(&mut self, etcd: &mut Server, deadline: Instant) -> Result<Server> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        self.access.server = format!("https://127.0.0.1:{port}");
        let port = format!("--secure-port={port}");
        let mut server =
            self.spawn("kube-apiserver", &[self.profile.api_server_flags(), vec![&port]].concat())?;
        let roles = ["poststarthook/rbac/bootstrap-roles"];
        self.wait_until_ready(&roles, &mut server, etcd, deadline).await?;
        Ok(server)
    }

    async fn wait_until_ready(
        &self,
        excluded_checks: &[&str],
        server: &mut Server,
        etcd: &mut Server,
        deadline: Instant,
    ) -> Result<()> {
        let client = self.access.client("default")?;
        while !is_ready(&client, excluded_checks).await {
            self.pause(server, deadline).await?;
            self.ensure_still_starting(etcd, deadline)?;
        }
        Ok(())
    }

    /// Starts the profile's controllers, which always include the garbage collector. `extra_flags`
    /// go to kube-controller-manager. If this future is dropped, the next call waits for the same
    /// processes.
    pub async fn start_controllers(&self, extra_flags: &[&str]) -> Result<()> {
        let mut servers = self.controllers.lock().await;
        if servers.is_empty() {
            self.access.write_kubeconfig(&self.folder.join("controllers.kubeconfig"), "default")?;
            let all_flags = [&self.profile.controller_manager_flags(), extra_flags].concat();
            servers.push(self.spawn("kube-controller-manager", &all_flags)?);
            if let Profile::Full { .. } = self.profile {
                servers.push(self.spawn("kube-scheduler", flags::COMMON_CONTROLLER_FLAGS)?);
            }
        }
        // The controllers are running once they have created the default service account.
        let accounts = kube::Api::<k8s_openapi::api::core::v1::ServiceAccount>::default_namespaced(
            self.access.client("default")?,
        );
        let deadline = Instant::now() + START_TIMEOUT;
        while accounts.get_opt("default").await?.is_none() {
            for server in servers.iter_mut() {
                self.pause(server, deadline).await?;
            }
        }
        debug!(target: CLUSTER_TARGET, "the controllers are ready");
        Ok(())
    }
    fn spawn(&self, name: &'static str, flags: &[&str]) -> Result<Server> {
        self.spawn_program(&self.tools.folder(&KUBERNETES_SERVER).join(name), name, flags)
    }

    fn spawn_program(&self, program: &Path, name: &'static str, flags: &[&str]) -> Result<Server> {
        debug!(target: CLUSTER_TARGET, "starting {name}, and waiting up to {START_TIMEOUT:?}");
        let log = self.folder.join(format!("{name}.log"));
        let log = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = Command::new(program);
        // Clear the environment: etcd reads settings from it, and Go clients obey `HTTPS_PROXY`.
        command.args(flags).current_dir(&self.folder).env_clear();
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        match self.group.spawn(&mut command) {
            Ok(child) => Ok(Server { name, child }),
            Err(error) => bail!("{error:#}.\n{}", self.redownload_advice()),
        }
    }

    /// Sleeps between two polls. Fails if `server` has exited or the deadline has passed.
    async fn pause(&self, server: &mut Server, deadline: Instant) -> Result<()> {
        self.ensure_still_starting(server, deadline)?;
        tokio::time::sleep(Duration::from_millis(25)).await;
        Ok(())
    }

    fn ensure_still_starting(&self, server: &mut Server, deadline: Instant) -> Result<()> {
        let problem = match server.child.try_wait()? {
            Some(status) => format!("would not start ({status})"),
            None if Instant::now() > deadline => format!("was not ready after {START_TIMEOUT:?}"),
            None => return Ok(()),
        };
        let is_full = host::disk::megabytes_free(&self.folder) == Some(0);
        if is_full
            || ["etcd", server.name]
                .iter()
                .any(|name| host::disk::mentions_full_disk(&self.log(name)))
        {
            bail!("{} has no space left in {}.", server.name, shell_quote(&self.folder));
        }
        let last = last_lines(&self.log(server.name), 8);
        bail!("{} {problem}. Its last lines:\n{last}\n{}", server.name, self.redownload_advice())
    }

    fn redownload_advice(&self) -> String {
        let [etcd, server] =
            [ETCD, KUBERNETES_SERVER].map(|package| shell_quote(self.tools.folder(&package)));
        format!(
            "If the download is damaged, this makes the next run fetch it again:\n    rm -r {etcd} {server}"
        )
    }

    fn port_was_taken(&self) -> bool {
        self.log("kube-apiserver").contains("address already in use")
    }

    fn log(&self, name: &str) -> String {
        let bytes = std::fs::read(self.folder.join(format!("{name}.log")));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}
