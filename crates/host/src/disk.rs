//! How much room there is.

use std::{fs, path::Path};

const MEGABYTE: u64 = 1 << 20;

/// Whether a complaint, ours or another program's, is about a full disk.
pub fn is_the_cause(complaint: &str) -> bool {
    let complaint = complaint.to_lowercase();
    ["no space left", "disk quota exceeded"].iter().any(|words| complaint.contains(words))
}

/// The folder itself, or the nearest above it that exists.
pub fn existing(folder: &Path) -> &Path {
    folder.ancestors().find(|it| it.exists()).unwrap_or(folder)
}

pub fn megabytes_free(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(existing(folder)).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize) / MEGABYTE)
}

/// Rounded up. Links are not followed.
pub fn megabytes_in(path: &Path) -> u64 {
    fn bytes(path: &Path) -> u64 {
        match path.symlink_metadata() {
            Ok(it) if it.is_dir() => {
                fs::read_dir(path).into_iter().flatten().flatten().map(|it| bytes(&it.path())).sum()
            }
            found => found.map_or(0, |it| it.len()),
        }
    }
    bytes(path).div_ceil(MEGABYTE)
}
