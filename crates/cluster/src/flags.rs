//! How the embedded servers are set up. Each runs in the cluster's folder, so paths are relative.

use std::path::PathBuf;

#[derive(Clone)]
pub enum Profile {
    /// The least that the drills need, so that it starts fast.
    Lean,
    /// As kubeadm sets up kind's control plane, less the kubelet: client certificates, the watch
    /// cache, the scheduler and every controller. It is for testing the drills where kind cannot
    /// run. Streaming lists from the watch cache need this `etcd` to be 3.5.13 or later.
    Full { etcd: PathBuf },
}

/// etcd reads `host:port` as the name of a socket file in its working folder. A relative name
/// also keeps clear of the limit on the length of a socket's path.
pub const ETCD_SOCKET: &str = "etcd.sock:0";

pub const ETCD: &[&str] = &[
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

const SERVER: &[&str] = &[
    "--etcd-servers=unix://etcd.sock:0",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--service-account-key-file=accounts.pub",
    "--service-account-signing-key-file=accounts.key",
    "--anonymous-auth=false",
    "--profiling=false",
    // These decide what the server accepts, and have the values that kubeadm gives them in kind.
    "--allow-privileged=true",
    "--authorization-mode=Node,RBAC",
    "--enable-admission-plugins=NodeRestriction",
    "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
];

/// For the controller manager and the scheduler alike.
pub const CLIENT: &[&str] =
    &["--kubeconfig=controllers.kubeconfig", "--leader-elect=false", "--secure-port=0"];

impl Profile {
    pub fn server(&self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Lean => &[
                "--token-auth-file=tokens.csv",
                // With conda-forge's etcd and the watch cache, streaming lists fail.
                "--watch-cache=false",
                // Its queues would add waits that no drill asked for.
                "--enable-priority-and-fairness=false",
            ],
            Self::Full { .. } => &["--client-ca-file=authority.crt"],
        };
        [SERVER, own].concat()
    }

    pub fn controllers(&self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            // Each further `--controllers` adds to these.
            Self::Lean => &["--controllers=garbagecollector,namespace,serviceaccount"],
            Self::Full { .. } => &[
                "--controllers=*,bootstrapsigner,tokencleaner",
                "--use-service-account-credentials",
                "--service-account-private-key-file=accounts.key",
                "--root-ca-file=authority.crt",
                "--allocate-node-cidrs",
                "--cluster-cidr=10.244.0.0/16",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--flex-volume-plugin-dir=volume-plugins",
            ],
        };
        [CLIENT, own].concat()
    }
}
