//! Files on their way into a zip.

use std::{
    fs::File,
    io::{Cursor, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use editions::Tree;
use zip::{DateTime, ZipArchive, write::SimpleFileOptions};

/// Every entry is dated 1 January 1980, by which [`ensure_replaceable`] knows the zip again.
pub fn zip_of(files: &Tree) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, file) in &files.0 {
        let mode = if file.runs { 0o755 } else { 0o644 };
        let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
        zip.start_file(path, options.unix_permissions(mode))?;
        zip.write_all(&file.bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}

pub fn write_zip(out: &Path, files: &Tree) -> Result<()> {
    ensure_replaceable(out)?;
    host::files::replace(out, zip_of(files)?)
}

/// Refuses any file but a zip that this program wrote, and that nobody has added to.
pub fn ensure_replaceable(out: &Path) -> Result<()> {
    let is_ours = || {
        let mut zip = ZipArchive::new(File::open(out).ok()?).ok()?;
        let mut dates = (0..zip.len()).map(|at| zip.by_index_raw(at).ok()?.last_modified());
        Some(dates.all(|date| date == Some(DateTime::default())))
    };
    ensure_not_the_users(out, is_ours() == Some(true))
}

pub fn ensure_not_the_users(path: &Path, is_ours: bool) -> Result<()> {
    ensure!(
        is_ours || path.symlink_metadata().is_err(),
        "{} would be replaced, and this command did not write it. Move it, or choose another --out.",
        course::report::shown(path)
    );
    Ok(())
}
