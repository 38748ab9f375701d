//! Unpacks a compressed tar, or conda's newer format, which is a zip that holds one.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, Result};

/// Unpacks the `wanted` paths of the archive `file`, whose format its `name` tells.
pub fn unpack(name: &str, file: File, wanted: &[&str], prefix: &Path) -> Result<()> {
    if let Some(stem) = name.strip_suffix(".conda") {
        let mut zip = zip::ZipArchive::new(file)?;
        let contents = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
        unpack_tar(zstd::Decoder::new(contents)?, wanted, prefix)
    } else if name.ends_with(".tar.gz") {
        unpack_tar(flate2::read::MultiGzDecoder::new(file), wanted, prefix)
    } else {
        unpack_tar(bzip2::read::MultiBzDecoder::new(file), wanted, prefix)
    }
    .with_context(|| format!("cannot unpack {name}"))
}

fn unpack_tar(tar: impl Read, wanted: &[&str], prefix: &Path) -> Result<()> {
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        if wanted.iter().any(|it| path.ends_with(it)) {
            entry.unpack_in(prefix)?;
        }
    }
    Ok(())
}
