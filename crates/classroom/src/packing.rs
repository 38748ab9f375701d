//! Files on their way into a zip.

use std::{
    io::{Cursor, Write},
    path::Path,
};

use anyhow::Result;
use editions::Tree;

pub fn write_zip(out: &Path, files: &Tree) -> Result<()> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, file) in &files.0 {
        let mode = if file.runs { 0o755 } else { 0o644 };
        zip.start_file(path, zip::write::SimpleFileOptions::default().unix_permissions(mode))?;
        zip.write_all(&file.bytes)?;
    }
    host::files::replace(out, zip.finish()?.into_inner())
}
