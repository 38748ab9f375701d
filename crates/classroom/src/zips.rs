//! Writes zip files, and refuses to overwrite a file that this program did not write.

use std::{
    fs::File,
    io::{Cursor, Write},
    path::Path,
};

use anyhow::{Result, ensure};
use editions::FileTree;
use zip::{DateTime, ZipArchive, write::SimpleFileOptions};

/// The bytes of a zip of `files`. Every entry is dated 1 January 1980, which is how
/// [`ensure_replaceable`] recognises the zip later.
pub fn zip_of(files: &FileTree) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, file) in &files.0 {
        let mode = if file.is_executable { 0o755 } else { 0o644 };
        let options = SimpleFileOptions::default().last_modified_time(DateTime::default());
        zip.start_file(path, options.unix_permissions(mode))?;
        zip.write_all(&file.bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}

pub fn write_zip(out: &Path, files: &FileTree) -> Result<()> {
    ensure_replaceable(out)?;
    host::files::replace(out, zip_of(files)?)
}

/// Fails if `out` exists, unless it is a zip that this program wrote and nobody has added to.
pub fn ensure_replaceable(out: &Path) -> Result<()> {
    let is_ours = || {
        let mut zip = ZipArchive::new(File::open(out).ok()?).ok()?;
        let mut dates = (0..zip.len()).map(|at| zip.by_index_raw(at).ok()?.last_modified());
        Some(dates.all(|date| date == Some(DateTime::default())))
    };
    ensure_ours_or_absent(out, is_ours() == Some(true))
}

pub fn ensure_ours_or_absent(path: &Path, is_ours: bool) -> Result<()> {
    ensure!(
        is_ours || path.symlink_metadata().is_err(),
        "{} would be replaced, and this command did not write it. Move it, or choose another --out.",
        course::report::display_path(path)
    );
    Ok(())
}
