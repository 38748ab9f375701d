//! Helpers for files that may be missing.

use std::{path::Path, time::SystemTime};

use anyhow::Result;

/// The text of a file, or `None` if there is no such file. Any other failure is an error.
pub fn read_if_exists(path: &Path) -> Result<Option<String>> {
    path.exists().then(|| host::files::read(path)).transpose()
}

/// When a file was last modified, or `None` if it is missing.
pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
