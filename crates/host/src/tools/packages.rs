//! The conda-forge packages that the course downloads, with their pinned versions and checksums.

/// One package, and the programs that are taken from it.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub programs: &'static [&'static str],
    /// For Linux on x86-64. Other systems take the latest build of the version.
    pub pin: Pin,
}

/// The exact build of a package, and the extension and checksum of its archive.
#[derive(Clone, Copy, Debug)]
pub struct Pin {
    pub build: &'static str,
    pub extension: &'static str,
    pub sha256: &'static str,
}

pub const ETCD: Package = Package {
    name: "etcd",
    version: "3.4.16",
    programs: &["etcd"],
    pin: Pin {
        build: "ha8f183a_0",
        extension: "tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    },
};

pub const KUBERNETES_SERVER: Package = Package {
    name: "kubernetes-server",
    version: "1.34.3",
    programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    pin: Pin {
        build: "h6950dcc_0",
        extension: "conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    },
};

/// An old kube-controller-manager, with the bug in the ReplicaSet controller that chapter 19 of the
/// book describes.
pub const OLD_CONTROLLERS: Package = Package {
    name: "kubernetes-server",
    version: "1.18.2",
    programs: &["kube-controller-manager"],
    pin: Pin {
        build: "haa36a5b_0",
        extension: "tar.bz2",
        sha256: "22072e0e80ed1020c367b979c984a899468e2810783146003816b02ff025d370",
    },
};

/// An old kube-controller-manager with a known bug in the Job controller. It tests that the `hunt`
/// command, which searches controllers for bugs by injecting faults, finds a real one.
pub const OLD_JOB_CONTROLLER: Package = Package {
    name: "kubernetes-server",
    version: "1.32.2",
    programs: &["kube-controller-manager"],
    pin: Pin {
        build: "h6d84b8b_0",
        extension: "conda",
        sha256: "bbed8b69ea99bac5f6c0319de9db88ba70c9de3bfecae2224e2b1b0c4ee24c43",
    },
};

pub const KUBECTL: Package = Package {
    name: "kubernetes-client",
    version: "1.34.3",
    programs: &["kubectl"],
    pin: Pin {
        build: "h6950dcc_0",
        extension: "conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    },
};

pub const KIND: Package = Package {
    name: "kubernetes-kind",
    version: "0.31.0",
    programs: &["kind"],
    pin: Pin {
        build: "ha770c72_0",
        extension: "conda",
        sha256: "141b8dc353e84caa5e2d5bcf7ab82f72b984c0f2cd71cb7ba153376843b9a914",
    },
};

pub const MDBOOK: Package = Package {
    name: "mdbook",
    version: "0.5.2",
    programs: &["mdbook"],
    pin: Pin {
        build: "hb17b654_0",
        extension: "conda",
        sha256: "2657d098213214b835a905e8fadb4e07420e74743462e3fa8951c5b7cc6e1947",
    },
};

/// The sandbox in which students' code is graded. It needs the system's libcap.
pub const BUBBLEWRAP: Package = Package {
    name: "bubblewrap",
    version: "0.11.1",
    programs: &["bwrap"],
    pin: Pin {
        build: "h008f793_0",
        extension: "conda",
        sha256: "63cba44b69dc6c5685d393b9a9354c775519f9dc5cbf3429e1c5a31350479133",
    },
};

/// The packages that the exercises and the book need on this system.
pub const REQUIRED: &[Package] = match crate::linux::HAS_EMBEDDED_CLUSTER {
    true => &[ETCD, KUBERNETES_SERVER, MDBOOK],
    false => &[KIND, MDBOOK],
};
