//! The operating systems and processors for which the course knows where to get its tools.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    LinuxX86,
    LinuxArm,
    MacArm,
    /// Such as an Intel Mac, for which nobody publishes kube-controller-manager.
    Other,
}

impl Platform {
    pub const CURRENT: Self = cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => Self::LinuxX86,
        all(target_os = "linux", target_arch = "aarch64") => Self::LinuxArm,
        all(target_os = "macos", target_arch = "aarch64") => Self::MacArm,
        _ => Self::Other,
    };
}

/// Whether this system can run the embedded cluster: etcd and the Kubernetes servers, as child
/// processes.
pub const HAS_EMBEDDED_CLUSTER: bool = !matches!(Platform::CURRENT, Platform::Other);
