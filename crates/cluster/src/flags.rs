//! Command-line flags for the processes of the embedded cluster (etcd and the Kubernetes control
//! plane, run as child processes). Each runs in the cluster's folder, so paths are relative.

use std::path::PathBuf;

/// How much of a control plane to run.
#[derive(Clone)]
pub enum Profile {
    /// Only what the course's exercises need, so that the cluster starts fast.
    Minimal,
    /// The control plane as kubeadm configures it in kind, without the kubelet: client
    /// certificates, the watch cache, the scheduler and every controller. It is for testing the
    /// exercises where kind cannot run. Streaming lists from the watch cache need `etcd` to be
    /// 3.5.13 or later.
    Full { etcd: PathBuf },
}

/// etcd treats `unix://host:port` as the name of a socket file in its working folder. A relative
/// name also avoids the length limit on socket paths.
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
    // Even a single etcd member waits for an election before it serves, so make that short.
    "--heartbeat-interval=20",
    "--election-timeout=100",
];

const API_SERVER: &[&str] = &[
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

/// The flags that kube-controller-manager and kube-scheduler share.
pub const COMMON_CONTROLLER_FLAGS: &[&str] =
    &["--kubeconfig=controllers.kubeconfig", "--leader-elect=false", "--secure-port=0"];

impl Profile {
    pub fn api_server_flags(&self) -> Vec<&'static str> {
        let specific: &[&str] = match self {
            Self::Minimal => &[
                "--token-auth-file=tokens.csv",
                // With conda-forge's etcd and the watch cache, streaming lists fail.
                "--watch-cache=false",
                // Priority and fairness queues requests, which would add delays that no test
                // planned.
                "--enable-priority-and-fairness=false",
            ],
            Self::Full { .. } => &["--client-ca-file=authority.crt"],
        };
        [API_SERVER, specific].concat()
    }

    pub fn controller_manager_flags(&self) -> Vec<&'static str> {
        let specific: &[&str] = match self {
            // A caller can enable more with another `--controllers` flag.
            Self::Minimal => &["--controllers=garbagecollector,namespace,serviceaccount"],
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
        [COMMON_CONTROLLER_FLAGS, specific].concat()
    }
}
