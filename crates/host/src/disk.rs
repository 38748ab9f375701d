//! Measures free and used disk space, and recognises errors that a full disk caused.

use std::{fs, path::Path};

const MEGABYTE: u64 = 1 << 20;

/// Whether an error message, from this program or another, says that a disk is full.
pub fn mentions_full_disk(message: &str) -> bool {
    let message = message.to_lowercase();
    ["no space left", "disk quota exceeded"].iter().any(|words| message.contains(words))
}

/// Returns `folder` if it exists, and otherwise its nearest ancestor that does.
pub fn nearest_existing(folder: &Path) -> &Path {
    folder.ancestors().find(|it| it.exists()).unwrap_or(folder)
}

pub fn megabytes_free(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(nearest_existing(folder)).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize) / MEGABYTE)
}

/// The size of a file or a folder tree, rounded up. Symbolic links are not followed, and unreadable
/// entries count as empty.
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
