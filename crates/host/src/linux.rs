//! Everything that is specific to Linux, mostly reading `/proc`. On other systems, the functions
//! that read `/proc` find nothing.

use std::{
    fs::{File, Metadata},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

/// A shell script that kills every process whose environment contains the `NAME=value` entry in
/// `$1`.
pub const KILL_BY_ENV_ENTRY: &str = if cfg!(target_os = "linux") {
    r#"for found in $(grep -lsxz "$1" /proc/[0-9]*/environ); do
        found=${found#/proc/}
        kill -s KILL "${found%/environ}"
    done"#
} else {
    ""
};

/// The inotify limits that kind's documentation asks for.
const INOTIFY_LIMITS: [(&str, u64); 2] =
    [("max_user_watches", 524_288), ("max_user_instances", 512)];

pub fn inotify_is_low() -> bool {
    INOTIFY_LIMITS.iter().any(|(name, wanted)| {
        let set = std::fs::read_to_string(format!("/proc/sys/fs/inotify/{name}"));
        set.is_ok_and(|set| set.trim().parse().is_ok_and(|set: u64| set < *wanted))
    })
}

/// The recommended inotify limits, as arguments for `sysctl`.
pub fn inotify_settings() -> String {
    INOTIFY_LIMITS.map(|(name, wanted)| format!("fs.inotify.{name}={wanted}")).join(" ")
}

/// The shell command that raises the inotify limits.
pub fn raise_inotify_command() -> String {
    format!("sudo sysctl {}", inotify_settings())
}

/// The memory that is available for new processes.
pub fn available_megabytes() -> Option<u64> {
    let table = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = table.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

fn children_of(id: i32) -> Vec<i32> {
    let parent_of = |id: i32| {
        let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse::<i32>().ok())
    };
    let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|other| parent_of(*other) == Some(id)).collect()
}

/// The process `id`, and all below it.
pub fn descendants(id: i32) -> Vec<i32> {
    [id].into_iter().chain(children_of(id).into_iter().flat_map(descendants)).collect()
}

/// The process `id`, its only child, that one's only child, and so on. The last is the real program
/// below wrappers such as a shell or a sandbox.
pub fn chain_of_descendants(id: i32) -> Vec<i32> {
    match children_of(id)[..] {
        [only] => [vec![id], chain_of_descendants(only)].concat(),
        _ => vec![id],
    }
}

fn entries_of(id: i32, folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(format!("/proc/{id}/{folder}")).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Whether the process `id` has `file` open.
pub fn has_open(id: i32, file: &File) -> bool {
    let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
    let Ok(wanted) = file.metadata().map(identity) else { return false };
    entries_of(id, "fd").any(|link| link.metadata().is_ok_and(|it| identity(it) == wanted))
}

/// Whether a thread of the process `id` is running, is waiting for a CPU, or is waiting for a disk.
pub fn is_at_work(id: i32) -> bool {
    entries_of(id, "task").filter_map(|task| std::fs::read(task.join("stat")).ok()).any(|stat| {
        // The state follows the thread's name, which is in parentheses.
        let after_name = stat.rsplit(|byte| *byte == b')').next();
        matches!(after_name, Some([b' ', b'R' | b'D', ..]))
    })
}

/// What one process has used so far, not counting its children.
pub struct ResourceUsage {
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

/// Returns `None` once the process has exited.
pub fn resource_usage(id: u32) -> Option<ResourceUsage> {
    let read = |name| std::fs::read_to_string(format!("/proc/{id}/{name}")).ok();
    let (status, stat) = (read("status")?, read("stat")?);
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    // User and system time, in hundredths of a second, are the 12th and 13th fields after the name.
    let fields = stat.rsplit(')').next()?.split_whitespace();
    let ticks: f64 = fields.skip(11).take(2).map(|it| it.parse::<f64>().ok()).sum::<Option<_>>()?;
    let peak_megabytes = peak.trim().parse::<f64>().ok()? / 1024.0;
    Some(ResourceUsage { cpu_seconds: ticks / 100.0, peak_megabytes })
}
