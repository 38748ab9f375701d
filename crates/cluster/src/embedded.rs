//! The embedded control plane: etcd, kube-apiserver and kube-controller-manager as children.

use std::{
    fs::File,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use tokio::process::{Child, Command};

use crate::{
    Access, Credentials, last_lines,
    process::Group,
    secret, shell_quote,
    tls::Identity,
    tools::{ETCD, Package, SERVER, Tools},
};

const TIME_TO_START: Duration = Duration::from_secs(90);

/// etcd reads `host:port` as the name of a socket file in its working folder. A relative name
/// also keeps clear of the limit on the length of a socket's path.
const ETCD_SOCKET: &str = "etcd.sock:0";

const ETCD_FLAGS: &[&str] = &[
    "--data-dir=etcd",
    "--unsafe-no-fsync",
    "--logger=zap",
    "--listen-client-urls=unix://etcd.sock:0",
    "--advertise-client-urls=unix://etcd.sock:0",
    "--listen-peer-urls=unix://peer.sock:0",
    "--initial-advertise-peer-urls=unix://peer.sock:0",
    "--initial-cluster=default=unix://peer.sock:0",
    // A lone member still waits for an election before it serves.
    "--heartbeat-interval=20",
    "--election-timeout=100",
];

const SERVER_FLAGS: &[&str] = &[
    "--etcd-servers=unix://etcd.sock:0",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/24",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=accounts.pub",
    "--service-account-signing-key-file=accounts.key",
    "--token-auth-file=tokens.csv",
    "--anonymous-auth=false",
    "--authorization-mode=RBAC",
    // The watch cache needs a newer etcd than conda-forge has: with it on, streaming lists fail.
    "--watch-cache=false",
    // Its queues would add waits that no drill asked for.
    "--enable-priority-and-fairness=false",
    "--profiling=false",
];

const CONTROLLER_FLAGS: &[&str] = &[
    "--kubeconfig=controllers.kubeconfig",
    "--controllers=garbagecollector,namespace,serviceaccount",
    "--leader-elect=false",
    "--secure-port=0",
];

/// The servers of one control plane, with their data and logs in one private folder.
pub struct Embedded {
    pub access: Access,
    pub group: Group,
    folder: PathBuf,
    tools: Tools,
}

struct Server {
    name: &'static str,
    child: Child,
}

impl Embedded {
    pub async fn start(tools: &Tools, folder: &Path, group: Group) -> Result<Self> {
        tools.fetch(&[ETCD, SERVER]).await?;
        let (identity, token) = (Identity::for_loopback()?, secret()?);
        let accounts = rcgen::KeyPair::generate()?;
        for (name, contents) in [
            ("server.crt", identity.certificate),
            ("server.key", identity.key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("tokens.csv", format!("{token},admin,admin,system:masters\n")),
        ] {
            std::fs::write(folder.join(name), contents)?;
        }
        let mut plane = Self {
            access: Access {
                server: String::new(),
                authority: identity.authority,
                credentials: Credentials::Token(token),
            },
            group,
            folder: folder.to_owned(),
            tools: tools.clone(),
        };

        let deadline = Instant::now() + TIME_TO_START;
        let mut etcd = plane.spawn(&ETCD, "etcd", ETCD_FLAGS)?;
        // If the server's first dial finds no socket, it waits a second before the next.
        while !folder.join(ETCD_SOCKET).exists() {
            plane.wait_a_moment(&mut etcd, deadline).await?;
        }
        // The server cannot be handed a socket, so another program may take the port first.
        loop {
            match plane.start_server(&mut etcd, deadline).await {
                Err(_) if plane.lost_its_port() && Instant::now() < deadline => {}
                outcome => return outcome.map(|()| plane),
            }
        }
    }

    async fn start_server(&mut self, etcd: &mut Server, deadline: Instant) -> Result<()> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        self.access.server = format!("https://127.0.0.1:{port}");
        let port = format!("--secure-port={port}");
        let mut server =
            self.spawn(&SERVER, "kube-apiserver", &[SERVER_FLAGS, &[&port]].concat())?;
        while !self.access.is_ready().await {
            self.wait_a_moment(&mut server, deadline).await?;
            self.wait_a_moment(etcd, deadline).await?;
        }
        Ok(())
    }

    /// Starts the garbage collector, and the controllers for namespaces and service accounts.
    pub async fn start_controllers(&self) -> Result<()> {
        self.access.write_kubeconfig(&self.folder.join("controllers.kubeconfig"), "default")?;
        let mut manager = self.spawn(&SERVER, "kube-controller-manager", CONTROLLER_FLAGS)?;
        let accounts = kube::Api::<k8s_openapi::api::core::v1::ServiceAccount>::default_namespaced(
            self.access.client("default")?,
        );
        let deadline = Instant::now() + TIME_TO_START;
        while accounts.get_opt("default").await?.is_none() {
            self.wait_a_moment(&mut manager, deadline).await?;
        }
        Ok(())
    }

    fn spawn(&self, package: &Package, name: &'static str, flags: &[&str]) -> Result<Server> {
        let log = File::create(self.folder.join(format!("{name}.log")))?;
        let mut command = Command::new(self.tools.folder(package).join(name));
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
        let trouble = match server.child.try_wait()? {
            Some(status) => format!("would not start ({status})"),
            None if Instant::now() > deadline => format!("was not ready after {TIME_TO_START:?}"),
            None => {
                tokio::time::sleep(Duration::from_millis(25)).await;
                return Ok(());
            }
        };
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
