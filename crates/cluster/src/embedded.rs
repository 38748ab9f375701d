//! The embedded control plane: etcd, kube-apiserver and kube-controller-manager as children.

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
    process::Group,
    secret, shell_quote,
    tools::{ETCD, SERVER, Tools},
};
use tokio::{
    process::{Child, Command},
    sync::Mutex,
};

use crate::{
    Access, Credentials,
    access::{Prepare, is_ready},
    flags::{self, Profile},
    tls::{Authority, new_key},
};

const TIME_TO_START: Duration = Duration::from_secs(90);

/// The servers of one control plane, with their data and logs in one private folder.
pub struct Embedded {
    pub access: Access,
    pub group: Group,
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
    pub async fn start(
        tools: &Tools,
        folder: &Path,
        group: Group,
        profile: Profile,
        prepare: impl Prepare,
    ) -> Result<Self> {
        tools.fetch(&[ETCD, SERVER]).await?;
        let (authority, token) = (Authority::new()?, secret()?);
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
            Profile::Lean => (Credentials::Token(token), tools.folder(&ETCD).join("etcd")),
            Profile::Full { etcd } => {
                ((&authority.for_admin()?).into(), std::path::absolute(etcd)?)
            }
        };
        let access = Access { server: String::new(), authority: server.authority, credentials };
        let mut plane = Self {
            access,
            group,
            folder: folder.to_owned(),
            tools: tools.clone(),
            profile,
            controllers: Mutex::default(),
        };

        let deadline = Instant::now() + TIME_TO_START;
        let mut etcd = plane.spawn_program(&etcd, "etcd", flags::ETCD)?;
        // If the server's first dial finds no socket, it waits a second before the next.
        while !folder.join(flags::ETCD_SOCKET).exists() {
            plane.wait_a_moment(&mut etcd, deadline).await?;
        }
        // The server cannot be handed a socket, so another program may take the port first.
        let mut server = loop {
            match plane.start_server(&mut etcd, deadline).await {
                Err(_) if plane.lost_its_port() && Instant::now() < deadline => {}
                started => break started?,
            }
        };
        // Half of the server's start goes on writing its built-in roles, one after another. The
        // administrator needs none of them.
        let ready = plane.wait_until_ready(&[], &mut server, &mut etcd, deadline);
        tokio::try_join!(ready, prepare(&plane.access))?;
        Ok(plane)
    }

    async fn start_server(&mut self, etcd: &mut Server, deadline: Instant) -> Result<Server> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        self.access.server = format!("https://127.0.0.1:{port}");
        let port = format!("--secure-port={port}");
        let mut server =
            self.spawn("kube-apiserver", &[self.profile.server(), vec![&port]].concat())?;
        let roles = ["poststarthook/rbac/bootstrap-roles"];
        self.wait_until_ready(&roles, &mut server, etcd, deadline).await?;
        Ok(server)
    }

    async fn wait_until_ready(
        &self,
        but_for: &[&str],
        server: &mut Server,
        etcd: &mut Server,
        deadline: Instant,
    ) -> Result<()> {
        let client = self.access.client("default")?;
        while !is_ready(&client, but_for).await {
            self.wait_a_moment(server, deadline).await?;
            self.is_well(etcd, deadline)?;
        }
        Ok(())
    }

    /// Starts the profile's controllers, of which the garbage collector is always one. `more` are
    /// flags for their manager. If a call is dropped, the next waits for the same processes.
    pub async fn start_controllers(&self, more: &[&str]) -> Result<()> {
        let mut servers = self.controllers.lock().await;
        if servers.is_empty() {
            self.access.write_kubeconfig(&self.folder.join("controllers.kubeconfig"), "default")?;
            let own = [&self.profile.controllers(), more].concat();
            servers.push(self.spawn("kube-controller-manager", &own)?);
            if let Profile::Full { .. } = self.profile {
                servers.push(self.spawn("kube-scheduler", flags::CLIENT)?);
            }
        }
        let accounts = kube::Api::<k8s_openapi::api::core::v1::ServiceAccount>::default_namespaced(
            self.access.client("default")?,
        );
        let deadline = Instant::now() + TIME_TO_START;
        while accounts.get_opt("default").await?.is_none() {
            for server in servers.iter_mut() {
                self.wait_a_moment(server, deadline).await?;
            }
        }
        Ok(())
    }

    fn spawn(&self, name: &'static str, flags: &[&str]) -> Result<Server> {
        self.spawn_program(&self.tools.folder(&SERVER).join(name), name, flags)
    }

    fn spawn_program(&self, program: &Path, name: &'static str, flags: &[&str]) -> Result<Server> {
        let log = self.folder.join(format!("{name}.log"));
        let log = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = Command::new(program);
        // etcd takes settings from the environment, and Go's clients would obey `HTTPS_PROXY`.
        command.args(flags).current_dir(&self.folder).env_clear();
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        match self.group.spawn(&mut command) {
            Ok(child) => Ok(Server { name, child }),
            Err(error) => bail!("{error:#}.\n{}", self.cure()),
        }
    }

    /// Sleeps briefly, unless `server` has died or the time is up.
    async fn wait_a_moment(&self, server: &mut Server, deadline: Instant) -> Result<()> {
        self.is_well(server, deadline)?;
        tokio::time::sleep(Duration::from_millis(25)).await;
        Ok(())
    }

    fn is_well(&self, server: &mut Server, deadline: Instant) -> Result<()> {
        let trouble = match server.child.try_wait()? {
            Some(status) => format!("would not start ({status})"),
            None if Instant::now() > deadline => format!("was not ready after {TIME_TO_START:?}"),
            None => return Ok(()),
        };
        let is_full = host::disk::megabytes_free(&self.folder) == Some(0);
        if is_full
            || ["etcd", server.name].iter().any(|name| host::disk::is_the_cause(&self.log(name)))
        {
            bail!("{} has no space left in {}.", server.name, shell_quote(&self.folder));
        }
        let last = last_lines(&self.log(server.name), 8);
        bail!("{} {trouble}. Its last lines:\n{last}\n{}", server.name, self.cure())
    }

    fn cure(&self) -> String {
        let [etcd, server] = [ETCD, SERVER].map(|package| shell_quote(self.tools.folder(&package)));
        format!(
            "If the download is damaged, this makes the next run fetch it again:\n    rm -r {etcd} {server}"
        )
    }

    fn lost_its_port(&self) -> bool {
        self.log("kube-apiserver").contains("address already in use")
    }

    fn log(&self, name: &str) -> String {
        let bytes = std::fs::read(self.folder.join(format!("{name}.log")));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}
