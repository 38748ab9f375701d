//! All that holds for Linux alone. On another system, each of these finds nothing and does nothing.

/// Whether conda-forge has etcd and the API server for this system.
pub const HAS_SERVERS: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

/// Shell that kills each process whose environment has the entry `$1`.
pub const KILL_BY_TAG: &str = if cfg!(target_os = "linux") {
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

/// Those limits, as `sysctl` takes them.
pub fn inotify_settings() -> String {
    INOTIFY_LIMITS.map(|(name, wanted)| format!("fs.inotify.{name}={wanted}")).join(" ")
}

/// The command that raises them.
pub fn raise_inotify() -> String {
    format!("sudo sysctl {}", inotify_settings())
}

pub fn available_megabytes() -> Option<u64> {
    let table = std::fs::read_to_string("/proc/meminfo").ok()?;
    let line = table.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
}

/// The process at the end of the line of only children that begins at `id`, as the program in a
/// sandbox is.
pub fn innermost(id: i32) -> i32 {
    let parent_of = |id: i32| {
        let status = std::fs::read(format!("/proc/{id}/status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse::<i32>().ok())
    };
    let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    match ids.filter(|other| parent_of(*other) == Some(id)).collect::<Vec<_>>()[..] {
        [only] => innermost(only),
        _ => id,
    }
}

/// The seconds of CPU and the peak megabytes of a living process, without its children's.
pub fn cost_of(id: u32) -> Option<(f64, f64)> {
    let read = |name| std::fs::read_to_string(format!("/proc/{id}/{name}")).ok();
    let (status, stat) = (read("status")?, read("stat")?);
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    // User and system time, in hundredths of a second, are the 12th and 13th fields after the name.
    let fields = stat.rsplit(')').next()?.split_whitespace();
    let ticks: f64 = fields.skip(11).take(2).map(|it| it.parse::<f64>().ok()).sum::<Option<_>>()?;
    Some((ticks / 100.0, peak.trim().parse::<f64>().ok()? / 1024.0))
}
