//! The packages that the course downloads on each platform, with their pinned versions and
//! checksums.

use super::platform::Platform::{self, LinuxArm, LinuxX86, MacArm};

/// One package, and the programs that are taken from it.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub programs: &'static [&'static str],
    pub source: Source,
}

/// Where a package's archive comes from.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// One build on conda-forge.
    Conda { build: &'static str, extension: &'static str, sha256: &'static str },
    /// The latest build of the version on conda-forge. The channel's index gives its checksum.
    CondaIndex,
    /// A release by the program's makers, whose programs are in `folder`.
    Release { url: &'static str, folder: &'static str, sha512: &'static str },
}

impl Package {
    /// The path of one of its programs within its archive.
    pub(super) fn path_of(&self, program: &str) -> String {
        match self.source {
            Source::Release { folder, .. } => format!("{folder}/{program}"),
            Source::Conda { .. } | Source::CondaIndex => format!("bin/{program}"),
        }
    }
}

/// The given build for Linux on x86-64, and the latest build for any other platform.
const fn conda(
    platform: Platform,
    build: &'static str,
    extension: &'static str,
    sha256: &'static str,
) -> Source {
    match platform {
        LinuxX86 => Source::Conda { build, extension, sha256 },
        _ => Source::CondaIndex,
    }
}

/// On Arm this is the etcd in envtest's archive. The checksums are from
/// <https://github.com/kubernetes-sigs/controller-tools/blob/434758187dddcaf646276fbe2c2ba40ff4e859d5/envtest-releases.yaml>.
pub(super) const fn etcd(platform: Platform) -> Package {
    let folder = "controller-tools/envtest";
    let (version, source) = match platform {
        LinuxArm => {
            let url = "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1/envtest-v1.34.1-linux-arm64.tar.gz";
            let sha512 = "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903";
            ("3.6.4", Source::Release { url, folder, sha512 })
        }
        MacArm => {
            let url = "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1/envtest-v1.34.1-darwin-arm64.tar.gz";
            let sha512 = "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809";
            ("3.6.4", Source::Release { url, folder, sha512 })
        }
        _ => {
            let sha256 = "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4";
            ("3.4.16", conda(platform, "ha8f183a_0", "tar.bz2", sha256))
        }
    };
    Package { name: "etcd", version, programs: &["etcd"], source }
}

/// conda-forge builds no Kubernetes for Linux on Arm, and Kubernetes releases no servers for macOS.
/// The checksums of its releases, here and for kubectl, are from
/// <https://github.com/kubernetes/kubernetes/blob/898b9f800267a757615ecfb71fc377d04d996c6b/CHANGELOG/CHANGELOG-1.34.md#downloads-for-v1343>.
pub(super) const fn kubernetes_server(platform: Platform) -> Package {
    let source = match platform {
        LinuxArm => Source::Release {
            url: "https://dl.k8s.io/v1.34.3/kubernetes-server-linux-arm64.tar.gz",
            folder: "kubernetes/server/bin",
            sha512: "788e89509219b22e08ec436bc4ba39ccf47237b78253bdb26b1d2287c22d2edabacb8f2102d657fd259e3c7d2d2b671ba33ca60383beabd480873bcc30773d7b",
        },
        _ => {
            let sha256 = "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907";
            conda(platform, "h6950dcc_0", "conda", sha256)
        }
    };
    let programs = &["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
    Package { name: "kubernetes-server", version: "1.34.3", programs, source }
}

pub(super) const fn kubectl(platform: Platform) -> Package {
    let folder = "kubernetes/client/bin";
    let source = match platform {
        LinuxArm => Source::Release {
            url: "https://dl.k8s.io/v1.34.3/kubernetes-client-linux-arm64.tar.gz",
            folder,
            sha512: "02ebf150cfa3d69e0143e6efbe131c84c514de55c5baf3e0422fd6b24b9a8289f9fb1c1d409852ccca3105fcbb481a4717289535e95904449268a99773d2ead5",
        },
        MacArm => Source::Release {
            url: "https://dl.k8s.io/v1.34.3/kubernetes-client-darwin-arm64.tar.gz",
            folder,
            sha512: "43ff65398af0a3c0e195b194aadc8dbd39722105948084c8238d7d5014f3e85acf4c3e03f8770242a1844352eb67724752f08b47e98efd320db98b187a9e859f",
        },
        _ => {
            let sha256 = "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e";
            conda(platform, "h6950dcc_0", "conda", sha256)
        }
    };
    Package { name: "kubernetes-client", version: "1.34.3", programs: &["kubectl"], source }
}

pub const ETCD: Package = etcd(Platform::CURRENT);
pub const KUBERNETES_SERVER: Package = kubernetes_server(Platform::CURRENT);
pub const KUBECTL: Package = kubectl(Platform::CURRENT);

/// An old kube-controller-manager, with the bug in the ReplicaSet controller that chapter 19 of the
/// book describes.
pub const OLD_CONTROLLERS: Package = Package {
    name: "kubernetes-server",
    version: "1.18.2",
    programs: &["kube-controller-manager"],
    source: conda(
        Platform::CURRENT,
        "haa36a5b_0",
        "tar.bz2",
        "22072e0e80ed1020c367b979c984a899468e2810783146003816b02ff025d370",
    ),
};

/// An old kube-controller-manager with a known bug in the Job controller. It tests that the `hunt`
/// command, which searches controllers for bugs by injecting faults, finds a real one.
pub const OLD_JOB_CONTROLLER: Package = Package {
    name: "kubernetes-server",
    version: "1.32.2",
    programs: &["kube-controller-manager"],
    source: conda(
        Platform::CURRENT,
        "h6d84b8b_0",
        "conda",
        "bbed8b69ea99bac5f6c0319de9db88ba70c9de3bfecae2224e2b1b0c4ee24c43",
    ),
};

pub const KIND: Package = Package {
    name: "kubernetes-kind",
    version: "0.31.0",
    programs: &["kind"],
    source: conda(
        Platform::CURRENT,
        "ha770c72_0",
        "conda",
        "141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914",
    ),
};

pub const MDBOOK: Package = Package {
    name: "mdbook",
    version: "0.5.2",
    programs: &["mdbook"],
    source: conda(
        Platform::CURRENT,
        "hb17b654_0",
        "conda",
        "2657d098213214b835a905e8fadb4e07420e74743462e3fa8951c5b7cc6e1947",
    ),
};

/// The sandbox in which students' code is graded. It needs the system's libcap.
pub const BUBBLEWRAP: Package = Package {
    name: "bubblewrap",
    version: "0.11.1",
    programs: &["bwrap"],
    source: conda(
        Platform::CURRENT,
        "h008f793_0",
        "conda",
        "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133",
    ),
};

/// The packages that the exercises and the book need on this system.
pub const REQUIRED: &[Package] = match super::HAS_EMBEDDED_CLUSTER {
    true => &[ETCD, KUBERNETES_SERVER, MDBOOK],
    false => &[KIND, MDBOOK],
};
