//! Unpacks conda's two package formats: a compressed tar, or a zip that holds one.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};

pub fn unpack(name: &str, file: File, prefix: &Path) -> Result<()> {
    match name.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = zip::ZipArchive::new(file)?;
            let contents = zip.by_name(&format!("pkg-{stem}.tar.zst"))?;
            tar::Archive::new(zstd::Decoder::new(contents)?).unpack(prefix)
        }
        None => tar::Archive::new(bzip2::read::MultiBzDecoder::new(file)).unpack(prefix),
    }
    .with_context(|| format!("cannot unpack {name}"))
}
