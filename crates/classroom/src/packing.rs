//! Files on their way into a folder or a zip.

use std::{
    fs,
    io::{Cursor, Write},
    path::Path,
};

use anyhow::{Context, Result};

pub struct Packed {
    pub path: String,
    pub bytes: Vec<u8>,
    pub runs: bool,
}

impl Packed {
    pub fn text(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), bytes: text.into().into_bytes(), runs: false }
    }
}

pub fn write_zip(out: &Path, files: &[Packed]) -> Result<()> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for file in files {
        let mode = if file.runs { 0o755 } else { 0o644 };
        zip.start_file(
            &file.path,
            zip::write::SimpleFileOptions::default().unix_permissions(mode),
        )?;
        zip.write_all(&file.bytes)?;
    }
    fs::write(out, zip.finish()?.into_inner())
        .with_context(|| format!("cannot write {}", out.display()))
}
