//! A folder for generated files. It keeps a list of them, so that they can be deleted later without
//! touching files that a user put in the same folder.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use crate::files::{entries, read, replace};

/// The list of generated files: one relative path on each line. It is also the folder's lock file.
const FILE_LIST: &str = ".workbook-files";

/// A folder of generated files. Only one process at a time can have it open.
pub struct OutputFolder {
    path: PathBuf,
    list: File,
}

impl OutputFolder {
    pub fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let failed = || format!("cannot write into {}", path.display());
        fs::create_dir_all(&path).with_context(failed)?;
        let list = File::options().create(true).append(true).open(path.join(FILE_LIST));
        let list = list.with_context(failed)?;
        match list.try_lock() {
            Ok(()) => Ok(Self { path, list }),
            Err(TryLockError::WouldBlock) => {
                bail!("another workbook command is writing into {}", path.display())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(failed),
        }
    }

    /// The absolute path of the folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the file `name`, which may be in a subfolder, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(&name);
        let listed = writeln!(&self.list, "{}", name.as_ref().display());
        listed.with_context(|| format!("cannot write {}", path.display()))?;
        replace(&path, contents).map(|()| path)
    }
}

/// Removes the generated files at or below `folder`, and each folder that is then empty.
pub fn remove_generated(folder: &Path) -> Result<()> {
    if folder.is_symlink() || !folder.is_dir() {
        return Ok(());
    }
    if folder.join(FILE_LIST).exists() {
        let _lock = OutputFolder::open(folder)?;
        for name in read(&folder.join(FILE_LIST))?.lines().chain([FILE_LIST]) {
            let file = folder.join(name);
            if file.is_file() {
                fs::remove_file(&file)
                    .with_context(|| format!("cannot remove {}", file.display()))?;
            }
        }
    }
    entries(folder)?.iter().try_for_each(|inner| remove_generated(inner))?;
    if entries(folder)?.is_empty() {
        fs::remove_dir(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
